-- +goose Up
-- No reference to users: the row outlives its account, until the machine is confirmed gone.
CREATE TABLE sandboxes (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    name TEXT NOT NULL UNIQUE,
    provider TEXT NOT NULL,
    mode TEXT NOT NULL,
    status TEXT NOT NULL,
    runtime TEXT NOT NULL,
    agent_id TEXT REFERENCES agents (id) ON DELETE SET NULL,
    environment_id TEXT REFERENCES environments (id) ON DELETE SET NULL,
    vault_id TEXT REFERENCES vaults (id) ON DELETE SET NULL,
    -- A JSON list of the environments whose network policies all apply, deleted ones included.
    network_environment_ids TEXT NOT NULL,
    -- A JSON list of the launch's own repositories, or empty.
    repositories TEXT NOT NULL DEFAULT '',
    -- The machine has yet to be stopped or, if the status is final, destroyed.
    cleanup_due BOOLEAN NOT NULL DEFAULT false,
    -- It waits for room under the caps, and does not count against them yet.
    queued_at BIGINT,
    -- The sandbox whose owner has yet to copy its disk for this one.
    fork_of TEXT,
    -- The node that owns it, or empty. Another with the same site, unless that is empty, may take it in a higher epoch.
    node_id TEXT NOT NULL DEFAULT '',
    site TEXT NOT NULL DEFAULT '',
    epoch BIGINT NOT NULL DEFAULT 0,
    claimed_at BIGINT,
    unreachable_at BIGINT,
    last_resumed_at BIGINT,
    last_active_at BIGINT NOT NULL,
    inserted_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX sandboxes_by_user ON sandboxes (user_id, inserted_at);
CREATE INDEX sandboxes_awake ON sandboxes (user_id) WHERE status IN ('pending', 'starting', 'ready') AND queued_at IS NULL;
CREATE INDEX sandboxes_queued ON sandboxes (user_id, queued_at) WHERE queued_at IS NOT NULL;
CREATE INDEX sandboxes_to_copy ON sandboxes (fork_of) WHERE fork_of IS NOT NULL;
CREATE INDEX sandboxes_parked ON sandboxes (updated_at) WHERE status = 'suspended';
CREATE INDEX sandboxes_to_clean_up ON sandboxes (id) WHERE cleanup_due;
CREATE INDEX sandboxes_by_agent ON sandboxes (agent_id, user_id, mode);
CREATE INDEX sandboxes_by_environment ON sandboxes (environment_id) WHERE environment_id IS NOT NULL;
CREATE INDEX sandboxes_by_vault ON sandboxes (vault_id) WHERE vault_id IS NOT NULL;

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    agent_id TEXT REFERENCES agents (id) ON DELETE SET NULL,
    environment_id TEXT REFERENCES environments (id) ON DELETE SET NULL,
    vault_id TEXT REFERENCES vaults (id) ON DELETE SET NULL,
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id),
    sandbox_mode TEXT NOT NULL,
    status TEXT NOT NULL,
    runtime TEXT NOT NULL,
    title TEXT,
    source TEXT NOT NULL,
    channel_id TEXT,
    api_access BOOLEAN NOT NULL,
    permission_policy TEXT,
    -- JSON lists of what binds besides the agent's own: its ancestors' permission
    -- policies, and the network policies of their environments and of its override.
    inherited_policies TEXT NOT NULL,
    network_environment_ids TEXT NOT NULL,
    overrides_environment BOOLEAN NOT NULL,
    -- As in sandboxes, for a sandbox that is built again.
    repositories TEXT NOT NULL DEFAULT '',
    cwd TEXT NOT NULL DEFAULT '',
    parent_id TEXT REFERENCES conversations (id) ON DELETE SET NULL,
    root_id TEXT NOT NULL,
    -- The ids from the root down to itself, joined by slashes. It outlives an ancestor's deletion.
    lineage TEXT NOT NULL,
    forked_from TEXT,
    -- A JSON object, or empty. conversation_labels has the same, to filter by.
    labels TEXT NOT NULL DEFAULT '',
    -- It or one of its ancestors has a budget.
    budgeted BOOLEAN NOT NULL DEFAULT false,
    terminate_when_done BOOLEAN NOT NULL DEFAULT false,
    -- Whether its agent takes text in mid-turn; null until it has said.
    can_steer BOOLEAN,
    -- Some of its waiting turns are text for the running one, not yet passed on.
    steers_due BOOLEAN NOT NULL DEFAULT false,
    runtime_session_id TEXT,
    -- The sandbox whose disk holds that session.
    session_sandbox_id TEXT,
    -- Anthropic refused the account's OAuth token, so the API key is used.
    oauth_refused BOOLEAN NOT NULL DEFAULT false,
    turn_count BIGINT NOT NULL DEFAULT 0,
    running_turn_id TEXT,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    last_active_at BIGINT NOT NULL,
    last_read_at BIGINT,
    inserted_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX conversations_by_user ON conversations (user_id, updated_at, id);
-- These carry the tenant so that a planner without statistics prefers them to the tenant's own index.
CREATE INDEX conversations_by_sandbox ON conversations (sandbox_id, user_id);
CREATE INDEX conversations_by_agent ON conversations (agent_id, user_id);
CREATE INDEX conversations_by_root ON conversations (root_id, user_id);
CREATE INDEX conversations_by_channel ON conversations (user_id, channel_id, agent_id) WHERE channel_id IS NOT NULL;
CREATE INDEX conversations_by_parent ON conversations (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX conversations_by_environment ON conversations (environment_id) WHERE environment_id IS NOT NULL;
CREATE INDEX conversations_by_vault ON conversations (vault_id) WHERE vault_id IS NOT NULL;

CREATE TABLE conversation_labels (
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    user_id TEXT NOT NULL,
    -- The key, a colon and the value.
    label TEXT NOT NULL,
    PRIMARY KEY (conversation_id, label)
);
CREATE INDEX conversation_labels_by_label ON conversation_labels (user_id, label);

-- A prompt is stored as a pending turn, which gets its number when it starts.
CREATE TABLE turns (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    turn_number BIGINT,
    status TEXT NOT NULL,
    origin TEXT NOT NULL,
    -- It waits for room rather than fail at a cap.
    queued BOOLEAN NOT NULL DEFAULT false,
    -- The running turn that its text is for. If that ends first, it is a turn like any other.
    steers TEXT,
    -- A fork's copy of a turn that ran elsewhere.
    copied BOOLEAN NOT NULL DEFAULT false,
    -- The tokens that budgets were charged while it ran.
    metered_tokens BIGINT NOT NULL DEFAULT 0,
    image_count BIGINT NOT NULL,
    exit_code BIGINT,
    input_tokens BIGINT,
    output_tokens BIGINT,
    cache_read_tokens BIGINT,
    cache_write_tokens BIGINT,
    -- Every event of the turn has a greater id.
    after_event_id BIGINT NOT NULL,
    started_at BIGINT,
    ended_at BIGINT,
    inserted_at BIGINT NOT NULL,
    failure TEXT,
    prompt TEXT NOT NULL,
    reply TEXT
);
CREATE UNIQUE INDEX turns_by_number ON turns (conversation_id, turn_number);

CREATE TABLE turn_images (
    turn_id TEXT NOT NULL REFERENCES turns (id) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    media_type TEXT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (turn_id, position)
);

-- No references: a long transcript is deleted a part at a time, after its conversation.
CREATE TABLE events (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    turn_id TEXT NOT NULL,
    stream TEXT NOT NULL,
    stage TEXT NOT NULL,
    state TEXT NOT NULL,
    duration_ms BIGINT,
    inserted_at BIGINT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX events_by_conversation ON events (conversation_id, id);
CREATE INDEX events_by_user ON events (user_id, id);

-- A conversation's agent process, and how much of its output is stored. The state is sealed.
CREATE TABLE adapters (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations (id) ON DELETE CASCADE,
    user_id TEXT NOT NULL,
    process_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    state BYTEA NOT NULL
);

-- The start of an unfinished line that is too long to rewrite with each piece of output.
CREATE TABLE adapter_line_parts (
    conversation_id TEXT NOT NULL REFERENCES adapters (conversation_id) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    part BYTEA NOT NULL,
    PRIMARY KEY (conversation_id, position)
);

-- Every secret that a conversation's processes were given, sealed, so that a rotated one is still redacted.
CREATE TABLE conversation_secrets (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations (id) ON DELETE CASCADE,
    user_id TEXT NOT NULL,
    secrets BYTEA NOT NULL
);

-- A row is deleted once its answer is on its way to the agent.
CREATE TABLE permission_requests (
    conversation_id TEXT NOT NULL REFERENCES adapters (conversation_id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    turn_id TEXT NOT NULL,
    rpc_id TEXT NOT NULL,
    options TEXT NOT NULL,
    resolved BOOLEAN NOT NULL DEFAULT false,
    option_id TEXT,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (conversation_id, id)
);
