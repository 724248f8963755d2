-- name: PutAgent :exec
INSERT INTO agents (id, user_id, name, settings, environment_id, network_environment_id, inserted_at, updated_at)
VALUES (@id, @user_id, @name, @settings, @environment_id, @network_environment_id, @updated_at, @updated_at)
ON CONFLICT (id) DO UPDATE
SET name = excluded.name, settings = excluded.settings, environment_id = excluded.environment_id,
    network_environment_id = excluded.network_environment_id, updated_at = excluded.updated_at;

-- name: GetAgent :one
SELECT * FROM agents WHERE user_id = $1 AND id = $2;

-- name: ListAgents :many
SELECT * FROM agents WHERE user_id = $1 ORDER BY inserted_at DESC;

-- name: FindAgentByName :one
SELECT id FROM agents WHERE user_id = $1 AND name = $2;

-- name: DeleteAgent :exec
DELETE FROM agents WHERE user_id = $1 AND id = $2;

-- name: SetAvatarMediaType :execrows
UPDATE agents SET avatar_media_type = $3, updated_at = $4 WHERE user_id = $1 AND id = $2;

-- name: PutAvatar :exec
INSERT INTO agent_avatars (agent_id, image) VALUES ($1, $2) ON CONFLICT (agent_id) DO UPDATE SET image = excluded.image;

-- name: GetAvatar :one
SELECT a.avatar_media_type, v.image FROM agents a JOIN agent_avatars v ON v.agent_id = a.id
WHERE a.user_id = $1 AND a.id = $2;

-- name: DeleteAvatar :exec
DELETE FROM agent_avatars WHERE agent_id = $1;
