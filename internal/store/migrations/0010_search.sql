-- +goose Up
-- The texts that have yet to be indexed. It is short, so it has no index of its own.
CREATE TABLE search_backlog (
    id              BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id         TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    conversation_id TEXT NOT NULL,
    turn_id         TEXT NOT NULL, -- empty for a title
    kind            TEXT NOT NULL
);

-- A title, a prompt or a reply, or one part of a long one. Each has a row in search_index.
CREATE TABLE search_documents (
    id              BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id         TEXT NOT NULL,
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    turn_number     BIGINT NOT NULL, -- 0 for a title
    kind            TEXT NOT NULL,
    part            BIGINT NOT NULL,
    turn_id         TEXT NOT NULL,
    written_at      BIGINT NOT NULL,
    indexed_at      BIGINT NOT NULL,
    text            TEXT NOT NULL,
    UNIQUE (conversation_id, turn_number, kind, part)
);
CREATE INDEX search_documents_by_time ON search_documents (user_id, indexed_at, id);
