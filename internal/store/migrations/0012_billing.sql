-- +goose Up
-- Append-only. An account's rows add up to its balance.
CREATE TABLE credit_ledger (
    id              BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id         TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    kind            TEXT NOT NULL,
    cents           BIGINT NOT NULL,
    idempotency_key TEXT NOT NULL UNIQUE,
    inserted_at     BIGINT NOT NULL
);
CREATE INDEX credit_ledger_by_user ON credit_ledger (user_id, id);
CREATE INDEX credit_ledger_by_kind ON credit_ledger (user_id, kind, inserted_at);

-- That sum, and how much of it will expire or was bought.
CREATE TABLE credit_balances (
    user_id         TEXT PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    cents           BIGINT NOT NULL,
    expiring_cents  BIGINT NOT NULL,
    purchased_cents BIGINT NOT NULL,
    expires_at      BIGINT
);

-- All that Stripe has said of a payment. Its events come in any order, so the account may not be known yet.
CREATE TABLE stripe_payments (
    payment_intent TEXT PRIMARY KEY,
    user_id        TEXT REFERENCES users (id) ON DELETE CASCADE,
    paid_cents     BIGINT NOT NULL,
    refunded_cents BIGINT NOT NULL,
    disputed_cents BIGINT NOT NULL,
    dispute_won    BOOLEAN NOT NULL,
    -- What the ledger has taken back, and in how many rows.
    taken_cents    BIGINT NOT NULL,
    adjustments    BIGINT NOT NULL,
    inserted_at    BIGINT NOT NULL
);
CREATE INDEX stripe_payments_by_user ON stripe_payments (user_id);

-- The time for which a turn ran or a sandbox was awake. It outlives the conversation.
CREATE TABLE usage_spans (
    id         BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id    TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    kind       TEXT NOT NULL,
    subject_id TEXT NOT NULL, -- the turn's conversation, or the sandbox
    provider   TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at   BIGINT
);
CREATE INDEX usage_spans_by_user ON usage_spans (user_id, ended_at);
CREATE UNIQUE INDEX usage_spans_open ON usage_spans (subject_id) WHERE ended_at IS NULL;
