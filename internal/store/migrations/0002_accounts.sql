-- +goose Up
CREATE TABLE users (
    id                      TEXT PRIMARY KEY,
    email                   TEXT NOT NULL UNIQUE,
    password_hash           TEXT NOT NULL, -- empty when the account has no password
    role                    TEXT NOT NULL,
    session_version         BIGINT NOT NULL DEFAULT 0,
    github_id               BIGINT UNIQUE,
    comped                  BOOLEAN NOT NULL DEFAULT FALSE,
    sandbox_limit           BIGINT, -- an admin's override
    email_verified_at       BIGINT,
    onboarding_completed_at BIGINT,
    suspended_at            BIGINT,
    deleted_at              BIGINT, -- set while its rows are being removed
    inserted_at             BIGINT NOT NULL
);

-- Each tenant's encryption key, sealed by the master key.
CREATE TABLE tenant_keys (
    user_id TEXT PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    wrapped BYTEA NOT NULL
);

CREATE TABLE api_keys (
    id              TEXT PRIMARY KEY,
    user_id         TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    name            TEXT NOT NULL,
    prefix          TEXT NOT NULL,
    hash            BYTEA NOT NULL UNIQUE,
    conversation_id TEXT NOT NULL, -- these two are empty unless it is a sandbox's token
    sandbox_id      TEXT NOT NULL,
    grant_kind      TEXT NOT NULL, -- these two are empty unless it reaches one thing only
    subject_id      TEXT NOT NULL,
    created_at      BIGINT NOT NULL,
    last_used_at    BIGINT,
    expires_at      BIGINT,
    revoked_at      BIGINT
);
CREATE INDEX api_keys_by_user ON api_keys (user_id, revoked_at, conversation_id);

CREATE TABLE inference_credentials (
    user_id    TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    provider   TEXT NOT NULL,
    sealed     BYTEA NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (user_id, provider)
);

-- No foreign key: the row that records an account's deletion outlives it.
CREATE TABLE audit_events (
    id            BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id       TEXT NOT NULL,
    actor         TEXT NOT NULL,
    action        TEXT NOT NULL,
    resource_type TEXT NOT NULL,
    resource_id   TEXT NOT NULL,
    metadata      TEXT NOT NULL,
    request_ip    TEXT NOT NULL,
    inserted_at   BIGINT NOT NULL
);
CREATE INDEX audit_events_by_user ON audit_events (user_id, inserted_at, id);
CREATE INDEX audit_events_by_id ON audit_events (user_id, id);
-- A query that repeats the concatenation can use only this index. SQLite would choose another.
CREATE INDEX audit_events_by_action ON audit_events ((user_id || ''), action, inserted_at, id);
