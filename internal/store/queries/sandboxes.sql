-- name: InsertSandbox :one
INSERT INTO sandboxes (id, user_id, name, provider, mode, status, runtime, agent_id, environment_id, vault_id,
    network_environment_ids, repositories, queued_at, fork_of, node_id, site, last_active_at, inserted_at, updated_at)
VALUES (@id, @user_id, @name, @provider, @mode, @status, @runtime, @agent_id, @environment_id, @vault_id,
    @network_environment_ids, @repositories, @queued_at, @fork_of, @node_id, @site, @last_active_at, @last_active_at, @last_active_at)
RETURNING *;

-- name: GetSandbox :one
SELECT * FROM sandboxes WHERE user_id = @user_id AND id = @id;

-- name: ListSandboxes :many
SELECT * FROM sandboxes
WHERE user_id = @user_id AND status IN (SELECT value FROM json_each(CAST(@statuses AS TEXT)))
ORDER BY inserted_at DESC;

-- name: SaveSandboxState :exec
UPDATE sandboxes
SET status = @status, cleanup_due = @cleanup_due, unreachable_at = @unreachable_at, queued_at = @queued_at, fork_of = @fork_of,
    last_resumed_at = @last_resumed_at, last_active_at = @last_active_at, updated_at = @updated_at
WHERE user_id = @user_id AND id = @id;

-- name: ClaimSandbox :exec
UPDATE sandboxes SET node_id = @node_id, epoch = epoch + 1, claimed_at = @claimed_at WHERE user_id = @user_id AND id = @id;

-- name: GetSandboxEpoch :one
SELECT epoch FROM sandboxes WHERE user_id = @user_id AND id = @id;

-- name: TouchSandbox :exec
UPDATE sandboxes SET last_active_at = @last_active_at WHERE user_id = @user_id AND id = @id;

-- name: FindHomeSandbox :one
SELECT * FROM sandboxes
WHERE user_id = @user_id AND agent_id = @agent_id AND mode = 'persistent' AND status NOT IN ('terminated', 'failed')
    AND coalesce(environment_id, '') = CAST(@environment_id AS TEXT) AND coalesce(vault_id, '') = CAST(@vault_id AS TEXT)
    AND network_environment_ids = @network_environment_ids AND repositories = @repositories;

-- name: ListLiveSandboxesBuiltOn :many
SELECT * FROM sandboxes
WHERE user_id = @user_id AND status NOT IN ('terminated', 'failed')
    AND (agent_id = CAST(@source_id AS TEXT) OR environment_id = CAST(@source_id AS TEXT) OR vault_id = CAST(@source_id AS TEXT));

-- name: CountAwakeSandboxes :one
SELECT count(*) FROM sandboxes WHERE user_id = @user_id AND status IN ('pending', 'starting', 'ready') AND queued_at IS NULL;

-- name: CountAwakeFleet :one
SELECT count(*) FROM sandboxes WHERE status IN ('pending', 'starting', 'ready') AND queued_at IS NULL;

-- name: CountQueuedSandboxes :one
SELECT count(*) FROM sandboxes WHERE user_id = @user_id AND queued_at IS NOT NULL;

-- name: ListQueuedTenants :many
SELECT user_id FROM sandboxes WHERE queued_at IS NOT NULL GROUP BY user_id ORDER BY min(queued_at);

-- name: FirstQueuedSandbox :one
SELECT * FROM sandboxes WHERE user_id = @user_id AND queued_at IS NOT NULL ORDER BY queued_at LIMIT 1;

-- name: ListSandboxesParkedBefore :many
SELECT id, user_id FROM sandboxes WHERE status = 'suspended' AND updated_at < @updated_at ORDER BY updated_at LIMIT 1000;

-- name: ListSandboxesNeedingOwners :many
SELECT id, user_id, node_id, provider FROM sandboxes WHERE status IN ('pending', 'starting', 'ready') AND queued_at IS NULL
UNION ALL
SELECT id, user_id, node_id, provider FROM sandboxes WHERE cleanup_due;

-- name: GetSandboxByName :one
SELECT * FROM sandboxes WHERE name = @name;

-- name: SandboxIsBusy :one
SELECT EXISTS (
    SELECT 1 FROM conversations c
    WHERE c.sandbox_id = @sandbox_id AND c.user_id = @user_id AND c.status IN ('pending', 'running')
        AND (c.running_turn_id IS NOT NULL OR EXISTS (SELECT 1 FROM turns t WHERE t.conversation_id = c.id AND t.turn_number IS NULL))
);
