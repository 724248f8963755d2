-- +goose Up
-- A teammate's call of wait_for_teammate, so that two which wait on each other can be told.
CREATE TABLE team_waits (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    waiter_id TEXT NOT NULL,
    -- The waiter's turn. A wait that a crash left behind counts no longer than that lasts.
    turn_id TEXT NOT NULL,
    awaited_id TEXT NOT NULL,
    deadlocked BOOLEAN NOT NULL DEFAULT false,
    expires_at BIGINT NOT NULL
);
CREATE INDEX team_waits_by_user ON team_waits (user_id);

CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    -- What its owner wrote, as JSON.
    settings TEXT NOT NULL,
    next_run_at BIGINT,
    -- When to try that run: then, or later if its teammate was busy.
    due_at BIGINT,
    last_run_at BIGINT,
    last_conversation_id TEXT,
    last_error TEXT,
    -- How many runs in a row have failed.
    failures BIGINT NOT NULL,
    inserted_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX schedules_by_user ON schedules (user_id);
CREATE INDEX schedules_by_agent ON schedules (agent_id);
CREATE INDEX schedules_due ON schedules (due_at) WHERE due_at IS NOT NULL;

-- The turns that schedules started and that have not ended.
CREATE TABLE schedule_runs (
    turn_id TEXT PRIMARY KEY REFERENCES turns (id) ON DELETE CASCADE,
    schedule_id TEXT NOT NULL REFERENCES schedules (id) ON DELETE CASCADE
);
CREATE INDEX schedule_runs_by_schedule ON schedule_runs (schedule_id);

-- A teammate's inbox and number. Until it is ready, the ids are those bought so far.
CREATE TABLE contacts (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    agent_id TEXT NOT NULL UNIQUE,
    ready BOOLEAN NOT NULL,
    inbox_id TEXT NOT NULL,
    email TEXT NOT NULL,
    persona_id TEXT NOT NULL,
    number_id TEXT NOT NULL,
    phone TEXT NOT NULL,
    prompt_from_number TEXT NOT NULL,
    opted_out_at BIGINT,
    inserted_at BIGINT NOT NULL
);
CREATE INDEX contacts_by_user ON contacts (user_id);
CREATE INDEX contacts_by_phone ON contacts (phone);

-- The texts that were acted on lately, by delivery and by message.
CREATE TABLE seen_texts (
    id TEXT PRIMARY KEY,
    inserted_at BIGINT NOT NULL
);
