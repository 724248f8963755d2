-- +goose Up
-- In the next three tables, settings is the JSON of everything that the owner
-- writes. Its name is repeated in a column, to be unique.
CREATE TABLE environments (
    id          TEXT PRIMARY KEY,
    user_id     TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    name        TEXT NOT NULL,
    settings    TEXT NOT NULL,
    inserted_at BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL,
    UNIQUE (user_id, name)
);

CREATE TABLE vaults (
    id          TEXT PRIMARY KEY,
    user_id     TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    name        TEXT NOT NULL,
    settings    TEXT NOT NULL,
    inserted_at BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL,
    UNIQUE (user_id, name)
);

CREATE TABLE agents (
    id                     TEXT PRIMARY KEY,
    user_id                TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    name                   TEXT NOT NULL,
    settings               TEXT NOT NULL,
    environment_id         TEXT REFERENCES environments (id) ON DELETE SET NULL,
    network_environment_id TEXT NOT NULL, -- environment_id, kept after that one is deleted
    conversation_count     BIGINT NOT NULL DEFAULT 0,
    avatar_media_type      TEXT,
    inserted_at            BIGINT NOT NULL,
    updated_at             BIGINT NOT NULL,
    UNIQUE (user_id, name)
);
CREATE INDEX agents_by_environment ON agents (environment_id);

CREATE TABLE agent_avatars (
    agent_id TEXT PRIMARY KEY REFERENCES agents (id) ON DELETE CASCADE,
    image    BYTEA NOT NULL
);

-- Whatever used a deleted environment has no network, unless it is listed here.
CREATE TABLE deleted_open_environments (
    id      TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE
);

CREATE TABLE secrets (
    id          TEXT PRIMARY KEY,
    user_id     TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    owner_id    TEXT NOT NULL, -- an environment or a vault
    key         TEXT NOT NULL,
    sealed      BYTEA NOT NULL,
    expires_at  BIGINT,
    notified_at BIGINT, -- the expiry that the owner was told about
    inserted_at BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL,
    UNIQUE (user_id, owner_id, key)
);
CREATE INDEX secrets_by_expiry ON secrets (expires_at) WHERE expires_at IS NOT NULL;
