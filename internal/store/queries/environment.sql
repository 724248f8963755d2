-- name: PutEnvironment :exec
INSERT INTO environments (id, user_id, name, settings, inserted_at, updated_at)
VALUES (@id, @user_id, @name, @settings, @updated_at, @updated_at)
ON CONFLICT (id) DO UPDATE SET name = excluded.name, settings = excluded.settings, updated_at = excluded.updated_at;

-- name: GetEnvironment :one
SELECT sqlc.embed(e),
       (SELECT count(*) FROM secrets s WHERE s.user_id = e.user_id AND s.owner_id = e.id) AS secret_count,
       (SELECT count(*) FROM agents a WHERE a.environment_id = e.id) AS agent_count
FROM environments e WHERE e.user_id = $1 AND e.id = $2;

-- name: ListEnvironments :many
SELECT sqlc.embed(e),
       (SELECT count(*) FROM secrets s WHERE s.user_id = e.user_id AND s.owner_id = e.id) AS secret_count,
       (SELECT count(*) FROM agents a WHERE a.environment_id = e.id) AS agent_count
FROM environments e WHERE e.user_id = $1 ORDER BY e.inserted_at DESC;

-- name: FindEnvironmentByName :one
SELECT id FROM environments WHERE user_id = $1 AND name = $2;

-- name: DeleteEnvironment :exec
DELETE FROM environments WHERE user_id = $1 AND id = $2;

-- name: RememberOpenEnvironment :exec
INSERT INTO deleted_open_environments (user_id, id) VALUES ($1, $2);

-- name: WasOpenEnvironment :one
SELECT EXISTS (SELECT 1 FROM deleted_open_environments WHERE user_id = $1 AND id = $2);
