-- +goose Up
-- The servers that share a PostgreSQL database. One that stops gracefully deletes its row.
CREATE TABLE nodes (
    id         TEXT PRIMARY KEY, -- of its data directory
    boot       TEXT NOT NULL,    -- of its process
    url        TEXT NOT NULL,
    shared     BOOLEAN NOT NULL, -- it knows that there are others
    expires_at BIGINT NOT NULL   -- by the database's clock
);

-- Background work that one node is doing. A lock lasts no longer than its process's lease.
CREATE TABLE node_locks (
    key  TEXT PRIMARY KEY,
    boot TEXT NOT NULL
);

CREATE TABLE runners (
    id           TEXT PRIMARY KEY,
    user_id      TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    name         TEXT NOT NULL,
    hostname     TEXT NOT NULL,
    os           TEXT NOT NULL,
    arch         TEXT NOT NULL,
    version      TEXT NOT NULL,
    root         TEXT NOT NULL,
    trusted      BOOLEAN NOT NULL,
    daemon       TEXT NOT NULL, -- the process that last connected
    node_id      TEXT NOT NULL, -- the node that holds its link; empty while it is offline
    connected_at BIGINT NOT NULL,
    last_seen_at BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    UNIQUE (user_id, name)
);
