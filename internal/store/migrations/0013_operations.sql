-- +goose Up
-- What admins did to whom. No references: it outlives both accounts, of which it holds only the ids.
CREATE TABLE admin_events (
    id             BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event_type     TEXT NOT NULL,
    actor_user_id  TEXT NOT NULL,
    target_user_id TEXT NOT NULL,
    metadata       TEXT NOT NULL,
    inserted_at    BIGINT NOT NULL
);
CREATE INDEX admin_events_by_target ON admin_events (target_user_id, id);

CREATE TABLE exports (
    user_id     TEXT PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    id          TEXT NOT NULL,
    status      TEXT NOT NULL,
    byte_size   BIGINT,
    expires_at  BIGINT,
    inserted_at BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL
);

-- An export's file, in sealed pieces. Those of a replaced export are deleted after it, a few at a time.
CREATE TABLE export_parts (
    id        BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id   TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    export_id TEXT NOT NULL,
    sealed    BYTEA NOT NULL
);
CREATE INDEX export_parts_by_user ON export_parts (user_id, export_id, id);

-- The newest event that retention has removed from each conversation's log.
CREATE TABLE pruned_logs (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations (id) ON DELETE CASCADE,
    user_id         TEXT NOT NULL,
    last_event_id   BIGINT NOT NULL
);
CREATE INDEX pruned_logs_by_user ON pruned_logs (user_id, last_event_id);

CREATE INDEX users_being_deleted ON users (id) WHERE deleted_at IS NOT NULL;
