-- name: InsertConversation :one
INSERT INTO conversations (id, user_id, agent_id, environment_id, vault_id, sandbox_id, sandbox_mode, status, runtime,
    title, source, channel_id, api_access, permission_policy, inherited_policies, network_environment_ids,
    overrides_environment, repositories, cwd, parent_id, root_id, lineage, forked_from, budgeted, terminate_when_done,
    last_active_at, inserted_at, updated_at)
VALUES (@id, @user_id, @agent_id, @environment_id, @vault_id, @sandbox_id, @sandbox_mode, 'pending', @runtime,
    @title, @source, @channel_id, @api_access, @permission_policy, @inherited_policies, @network_environment_ids,
    @overrides_environment, @repositories, @cwd, @parent_id, @root_id, @lineage, @forked_from, @budgeted, @terminate_when_done,
    @last_active_at, @last_active_at, @last_active_at)
RETURNING *;

-- name: GetConversation :one
SELECT * FROM conversations WHERE id = @id AND user_id = @user_id;

-- name: ShowConversation :one
SELECT sqlc.embed(c), s.name AS sandbox_name, s.status AS sandbox_status, s.provider, s.mode,
    s.agent_id AS sandbox_agent_id, s.environment_id AS sandbox_environment_id, s.vault_id AS sandbox_vault_id,
    t.prompt AS first_prompt
FROM conversations c
JOIN sandboxes s ON s.id = c.sandbox_id
LEFT JOIN turns t ON t.conversation_id = c.id AND t.turn_number = 1
WHERE c.id = @id AND c.user_id = @user_id;

-- name: ListConversations :many
SELECT sqlc.embed(c), s.name AS sandbox_name, s.status AS sandbox_status, s.provider, s.mode,
    s.agent_id AS sandbox_agent_id, s.environment_id AS sandbox_environment_id, s.vault_id AS sandbox_vault_id,
    t.prompt AS first_prompt
FROM conversations c
JOIN sandboxes s ON s.id = c.sandbox_id
LEFT JOIN turns t ON t.conversation_id = c.id AND t.turn_number = 1
WHERE c.user_id = @user_id
    AND (c.agent_id = sqlc.narg(agent_id) OR sqlc.narg(agent_id) IS NULL)
    AND (c.channel_id = sqlc.narg(channel_id) OR sqlc.narg(channel_id) IS NULL)
    AND (c.parent_id IS NULL OR NOT CAST(@roots_only AS BOOLEAN))
    AND c.status IN (SELECT value FROM json_each(CAST(@statuses AS TEXT)))
    AND c.updated_at <= @before_at AND (c.updated_at < @before_at OR c.id < CAST(@before_id AS TEXT))
ORDER BY c.updated_at DESC, c.id DESC LIMIT CAST(@most AS BIGINT);

-- The same, starting from a label's index so that a rare one costs little.
-- name: ListLabelledConversations :many
SELECT sqlc.embed(c), s.name AS sandbox_name, s.status AS sandbox_status, s.provider, s.mode,
    s.agent_id AS sandbox_agent_id, s.environment_id AS sandbox_environment_id, s.vault_id AS sandbox_vault_id,
    t.prompt AS first_prompt
FROM conversation_labels l
CROSS JOIN conversations c
JOIN sandboxes s ON s.id = c.sandbox_id
LEFT JOIN turns t ON t.conversation_id = c.id AND t.turn_number = 1
WHERE l.user_id = @user_id AND l.label = @label AND c.id = l.conversation_id
    AND NOT EXISTS (
        SELECT 1 FROM json_each(CAST(@labels AS TEXT)) wanted
        WHERE NOT EXISTS (SELECT 1 FROM conversation_labels has WHERE has.conversation_id = c.id AND has.label = wanted.value)
    )
    AND (c.agent_id = sqlc.narg(agent_id) OR sqlc.narg(agent_id) IS NULL)
    AND (c.channel_id = sqlc.narg(channel_id) OR sqlc.narg(channel_id) IS NULL)
    AND (c.parent_id IS NULL OR NOT CAST(@roots_only AS BOOLEAN))
    AND c.status IN (SELECT value FROM json_each(CAST(@statuses AS TEXT)))
    AND c.updated_at <= @before_at AND (c.updated_at < @before_at OR c.id < CAST(@before_id AS TEXT))
ORDER BY c.updated_at DESC, c.id DESC LIMIT CAST(@most AS BIGINT);

-- name: SaveConversation :exec
UPDATE conversations
SET status = @status, title = @title, runtime_session_id = @runtime_session_id, session_sandbox_id = @session_sandbox_id,
    oauth_refused = @oauth_refused, turn_count = @turn_count, running_turn_id = @running_turn_id,
    input_tokens = @input_tokens, output_tokens = @output_tokens, last_active_at = @last_active_at,
    labels = @labels, can_steer = @can_steer, steers_due = @steers_due, last_read_at = @last_read_at, updated_at = @updated_at
WHERE id = @id AND user_id = @user_id;

-- name: MoveConversation :exec
UPDATE conversations SET sandbox_id = @sandbox_id WHERE id = @id AND user_id = @user_id;

-- name: LeaveChannel :exec
UPDATE conversations SET channel_id = NULL WHERE id = @id AND user_id = @user_id;

-- name: DeleteConversation :exec
DELETE FROM conversations WHERE id = @id AND user_id = @user_id;

-- name: CountAgentConversation :exec
UPDATE agents SET conversation_count = conversation_count + CAST(@change AS BIGINT) WHERE id = @id AND user_id = @user_id;

-- name: FindChannelConversation :one
SELECT c.* FROM conversations c JOIN sandboxes s ON s.id = c.sandbox_id
WHERE c.user_id = @user_id AND c.channel_id = @channel_id AND c.agent_id = @agent_id
    AND coalesce(c.environment_id, '') = CAST(@environment_id AS TEXT) AND coalesce(c.vault_id, '') = CAST(@vault_id AS TEXT)
    AND c.status NOT IN ('terminated', 'failed') AND s.status NOT IN ('terminated', 'failed')
ORDER BY c.inserted_at DESC LIMIT 1;

-- name: ListLiveConversationsOn :many
SELECT * FROM conversations
WHERE sandbox_id = @sandbox_id AND user_id || '' = @user_id AND status NOT IN ('terminated', 'failed')
ORDER BY updated_at;

-- name: ListConversationsOnSandboxes :many
SELECT id, sandbox_id, title, status, runtime, lineage, inserted_at FROM conversations
WHERE user_id = @user_id AND sandbox_id IN (SELECT value FROM json_each(CAST(@sandbox_ids AS TEXT)))
ORDER BY inserted_at;

-- name: ListConversationTree :many
SELECT id, parent_id, agent_id, title, source, status, sandbox_id, lineage FROM conversations
WHERE root_id = @root_id AND user_id = @user_id ORDER BY inserted_at;

-- name: ListConversationIDs :many
SELECT id FROM conversations WHERE user_id = @user_id LIMIT CAST(@most AS BIGINT);

-- name: DeleteConversationLabels :exec
DELETE FROM conversation_labels WHERE conversation_id = @conversation_id AND user_id || '' = CAST(@user_id AS TEXT);

-- name: InsertConversationLabel :exec
INSERT INTO conversation_labels (conversation_id, user_id, label) VALUES (@conversation_id, @user_id, @label);
