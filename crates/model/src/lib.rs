//! Provider wire formats in, typed events and a verdict out.
