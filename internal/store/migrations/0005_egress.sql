-- +goose Up
-- The one certificate authority with which the broker ends TLS. The master key seals its key.
CREATE TABLE broker_authority (
    id          BIGINT PRIMARY KEY CHECK (id = 1),
    certificate BYTEA NOT NULL,
    sealed_key  BYTEA NOT NULL
);

CREATE TABLE secret_bindings (
    id         TEXT PRIMARY KEY,
    user_id    TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    key        TEXT NOT NULL,
    host       TEXT NOT NULL,
    settings   TEXT NOT NULL, -- JSON; it repeats key and host
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (user_id, key, host)
);

CREATE TABLE model_endpoints (
    id          TEXT PRIMARY KEY,
    user_id     TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    name        TEXT NOT NULL,
    base_url    TEXT NOT NULL,
    protocol    TEXT NOT NULL,
    sealed      BYTEA NOT NULL, -- its key and headers
    inserted_at BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL,
    UNIQUE (user_id, name)
);

-- No reference to conversations: the retention job removes the rows of deleted ones.
CREATE TABLE egress_log (
    id              BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id         TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    conversation_id TEXT NOT NULL,
    method          TEXT NOT NULL,
    host            TEXT NOT NULL,
    path            TEXT NOT NULL,
    service         TEXT,
    credential_keys TEXT NOT NULL, -- separated by spaces
    status          BIGINT,
    latency_ms      BIGINT NOT NULL,
    error           TEXT,
    started_at      BIGINT NOT NULL
);
CREATE INDEX egress_log_by_conversation ON egress_log (user_id, conversation_id, id);
