//! A copy-on-write view of a project, with journaled landing and undo.
