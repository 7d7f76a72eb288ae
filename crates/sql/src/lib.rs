//! Classifies Postgres statements, and rehearses or commits them.
