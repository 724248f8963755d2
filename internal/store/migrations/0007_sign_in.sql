-- +goose Up
-- Browser sessions, mailed links and OAuth codes. Only their hashes are stored.
CREATE TABLE tokens (
    hash            BYTEA PRIMARY KEY,
    purpose         TEXT NOT NULL,
    user_id         TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    session_version BIGINT NOT NULL, -- the token dies when the account's moves on
    payload         TEXT NOT NULL,
    expires_at      BIGINT NOT NULL
);
CREATE INDEX tokens_by_user ON tokens (user_id);

-- The password of the latest attempt to register an address that was taken. It never signs in.
CREATE TABLE refused_registrations (
    user_id       TEXT PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    password_hash TEXT NOT NULL
);

CREATE TABLE device_grants (
    hash       BYTEA PRIMARY KEY,
    user_code  TEXT NOT NULL UNIQUE,
    user_id    TEXT REFERENCES users (id) ON DELETE CASCADE, -- set once someone has decided
    approved   BOOLEAN NOT NULL DEFAULT FALSE,
    polled_at  BIGINT,
    expires_at BIGINT NOT NULL
);
