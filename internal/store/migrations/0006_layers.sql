-- +goose Up
-- No references: a row outlives its account and its environment, until its files are confirmed gone.
CREATE TABLE layers (
    id TEXT PRIMARY KEY, -- also the name of the layer, and of the machine that builds it
    user_id TEXT NOT NULL,
    environment_id TEXT NOT NULL, -- empty for a launch's repositories alone
    provider TEXT NOT NULL,
    node_id TEXT NOT NULL, -- the node that built it, and alone uses it
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    parent_id TEXT NOT NULL,
    -- A digest of all that went into it but the repositories' commits, which are in commits.
    key TEXT NOT NULL,
    commits TEXT NOT NULL,
    size BIGINT NOT NULL DEFAULT 0,
    last_used_at BIGINT NOT NULL,
    inserted_at BIGINT NOT NULL
);
CREATE INDEX layers_by_key ON layers (user_id, key);

-- The version of each secret that a layer's build was given.
CREATE TABLE layer_secrets (
    layer_id TEXT NOT NULL REFERENCES layers (id) ON DELETE CASCADE,
    secret_id TEXT NOT NULL,
    secret_updated_at BIGINT NOT NULL,
    PRIMARY KEY (layer_id, secret_id)
);

-- The layers whose account, environment or secrets are not as they were.
CREATE VIEW outdated_layers AS
SELECT l.id FROM layers l
WHERE NOT EXISTS (SELECT 1 FROM users u WHERE u.id = l.user_id)
    OR (l.environment_id <> '' AND NOT EXISTS (SELECT 1 FROM environments e WHERE e.id = l.environment_id))
    OR EXISTS (
        SELECT 1 FROM layer_secrets given
        WHERE given.layer_id = l.id
            AND NOT EXISTS (SELECT 1 FROM secrets s WHERE s.id = given.secret_id AND s.updated_at = given.secret_updated_at)
    );
