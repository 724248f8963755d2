-- +goose Up
CREATE TABLE support_reports (
    id                    TEXT PRIMARY KEY,
    user_id               TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    category              TEXT NOT NULL,
    message               TEXT NOT NULL,
    context               TEXT NOT NULL,
    client                TEXT,
    screenshot_media_type TEXT,
    external_url          TEXT,
    forward_error         TEXT,
    mailed_at             BIGINT,
    forwarded_at          BIGINT,
    inserted_at           BIGINT NOT NULL
);
CREATE INDEX support_reports_by_user ON support_reports (user_id, inserted_at);

CREATE TABLE support_screenshots (
    report_id TEXT PRIMARY KEY REFERENCES support_reports (id) ON DELETE CASCADE,
    image     BYTEA NOT NULL
);
