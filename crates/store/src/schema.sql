-- Format 1. Times are microseconds since 1970; `project` is a path's bytes.
CREATE TABLE master_key (
    id TEXT NOT NULL,
    in_system_store INTEGER NOT NULL
) STRICT;

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    project BLOB NOT NULL,
    parent TEXT,
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    sealed_key BLOB NOT NULL,
    sealed_title BLOB NOT NULL,
    sealed_state BLOB
) STRICT;
CREATE INDEX conversations_by_project ON conversations (project, updated);

CREATE TABLE entries (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    turn TEXT,
    time INTEGER NOT NULL,
    sealed_body BLOB NOT NULL,
    UNIQUE (conversation, seq)
) STRICT;

-- Apart from `entries`, so that a search never reads tool output.
CREATE TABLE search_texts (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    sealed_text BLOB NOT NULL,
    UNIQUE (conversation, seq)
) STRICT;

CREATE TABLE turns (
    id TEXT PRIMARY KEY,
    conversation TEXT REFERENCES conversations ON DELETE CASCADE,
    project BLOB NOT NULL,
    state TEXT NOT NULL,
    created INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    sealed_summary BLOB NOT NULL,
    sealed_reason BLOB,
    sealed_details BLOB
) STRICT;
CREATE INDEX turns_by_change ON turns (project, changed);
CREATE INDEX turns_by_state ON turns (state, project, changed);
CREATE INDEX turns_by_conversation ON turns (conversation, changed);

CREATE TABLE media (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    path_mac BLOB NOT NULL,
    sealed_item BLOB NOT NULL,
    UNIQUE (conversation, path_mac)
) STRICT;

-- Secrets, trust, pins and grants.
CREATE TABLE vault (
    shelf_mac BLOB NOT NULL,
    name_mac BLOB NOT NULL,
    sealed_item BLOB NOT NULL,
    UNIQUE (shelf_mac, name_mac)
) STRICT;

CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    project BLOB,
    conversation TEXT,
    turn TEXT,
    kind TEXT NOT NULL,
    sealed_facts BLOB NOT NULL,
    sealed_detail BLOB,
    previous BLOB NOT NULL,
    link BLOB NOT NULL
) STRICT;
CREATE INDEX audit_deletions ON audit (conversation) WHERE kind = 'conversation_deleted';
