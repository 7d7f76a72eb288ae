//! Encrypted conversations, turns, keys and the audit record.
