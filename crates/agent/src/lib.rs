//! The turn loop, tools and policy, behind one command-and-event API.
