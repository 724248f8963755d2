-- name: SaveRunner :one
INSERT INTO runners (id, user_id, name, hostname, os, arch, version, root, trusted, daemon, node_id, connected_at, last_seen_at, created_at)
VALUES (@id, @user_id, @name, @hostname, @os, @arch, @version, @root, @trusted, @daemon, @node_id, @connected_at, @connected_at, @connected_at)
ON CONFLICT (user_id, name) DO UPDATE
SET hostname = excluded.hostname, os = excluded.os, arch = excluded.arch, version = excluded.version, root = excluded.root,
    daemon = excluded.daemon, node_id = excluded.node_id, connected_at = excluded.connected_at, last_seen_at = excluded.last_seen_at
RETURNING *;

-- name: ListRunners :many
SELECT * FROM runners WHERE user_id = @user_id ORDER BY connected_at DESC;

-- name: GetRunner :one
SELECT * FROM runners WHERE user_id = @user_id AND id = @id;

-- name: SeeRunner :exec
UPDATE runners SET node_id = @node_id, last_seen_at = @last_seen_at WHERE user_id = @user_id AND id = @id;

-- name: DeleteRunner :exec
DELETE FROM runners WHERE user_id = @user_id AND id = @id;

-- name: ListOnlineRunners :many
SELECT * FROM runners WHERE node_id <> '';

-- name: RunnerExists :one
SELECT EXISTS (SELECT 1 FROM runners WHERE id = @id);

-- name: RunnerHasSandboxes :one
SELECT EXISTS (SELECT 1 FROM sandboxes WHERE user_id = @user_id AND name LIKE @pattern AND status NOT IN ('terminated', 'failed'));
