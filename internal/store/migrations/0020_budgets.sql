-- +goose Up
-- A conversation's budget binds its descendants, so it outlives the conversation's deletion.
CREATE TABLE budgets (
    conversation_id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    root_id TEXT NOT NULL,
    -- Zero is no limit.
    max_tokens BIGINT NOT NULL,
    max_seconds BIGINT NOT NULL,
    max_conversations BIGINT NOT NULL,
    tokens BIGINT NOT NULL DEFAULT 0,
    conversations BIGINT NOT NULL DEFAULT 0,
    -- The time of all turns until counted_at, since when `running` more have been under way.
    microseconds BIGINT NOT NULL DEFAULT 0,
    running BIGINT NOT NULL DEFAULT 0,
    counted_at BIGINT NOT NULL,
    -- The limit for which its conversations were stopped.
    stopped_for TEXT,
    -- It may need stopping, now or with time.
    watched BOOLEAN NOT NULL DEFAULT false
);
CREATE INDEX budgets_by_root ON budgets (user_id, root_id);
CREATE INDEX budgets_watched ON budgets (conversation_id) WHERE watched;

-- The answer to a request that carried an Idempotency-Key.
CREATE TABLE idempotent_answers (
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    request_hash BYTEA NOT NULL,
    answer TEXT NOT NULL,
    inserted_at BIGINT NOT NULL,
    PRIMARY KEY (user_id, key)
);
CREATE INDEX idempotent_answers_by_age ON idempotent_answers (inserted_at);
