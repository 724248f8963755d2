-- +goose Up
CREATE TABLE webhook_endpoints (
    id                   TEXT PRIMARY KEY,
    user_id              TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    url                  TEXT NOT NULL,
    description          TEXT,
    event_types          TEXT NOT NULL, -- separated by spaces
    sealed_secret        BYTEA NOT NULL,
    consecutive_failures BIGINT NOT NULL,
    disabled_at          BIGINT,
    disabled_reason      TEXT,
    inserted_at          BIGINT NOT NULL,
    updated_at           BIGINT NOT NULL
);
CREATE INDEX webhook_endpoints_by_user ON webhook_endpoints (user_id, inserted_at);

-- The events that an endpoint has yet to accept.
CREATE TABLE webhook_messages (
    id          BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id     TEXT NOT NULL,
    endpoint_id TEXT NOT NULL REFERENCES webhook_endpoints (id) ON DELETE CASCADE,
    event_id    TEXT NOT NULL,
    event_type  TEXT NOT NULL,
    payload     TEXT NOT NULL,
    requested   BOOLEAN NOT NULL, -- a test or a redelivery, which is tried even while the endpoint is disabled
    attempts    BIGINT NOT NULL,
    due_at      BIGINT NOT NULL
);
CREATE INDEX webhook_messages_by_endpoint ON webhook_messages (endpoint_id, due_at);

CREATE TABLE webhook_deliveries (
    id            TEXT PRIMARY KEY,
    user_id       TEXT NOT NULL,
    endpoint_id   TEXT NOT NULL REFERENCES webhook_endpoints (id) ON DELETE CASCADE,
    event_id      TEXT NOT NULL,
    event_type    TEXT NOT NULL,
    payload       TEXT NOT NULL,
    attempt       BIGINT NOT NULL,
    status_code   BIGINT,
    duration_ms   BIGINT NOT NULL,
    error         TEXT,
    response_body TEXT,
    inserted_at   BIGINT NOT NULL
);
CREATE INDEX webhook_deliveries_by_endpoint ON webhook_deliveries (endpoint_id, inserted_at);
CREATE INDEX webhook_deliveries_by_age ON webhook_deliveries (inserted_at);
CREATE INDEX webhook_deliveries_by_user ON webhook_deliveries (user_id);
