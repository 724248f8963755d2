-- name: FindUsers :many
SELECT u.id, u.email, u.inserted_at FROM users u
WHERE u.deleted_at IS NULL
    AND (CAST(@search AS TEXT) = '' OR replace(u.email, CAST(@search AS TEXT), '') <> u.email)
    AND (u.role = sqlc.narg(role) OR sqlc.narg(role) IS NULL)
    AND (u.comped = sqlc.narg(comped) OR sqlc.narg(comped) IS NULL)
    AND ((u.email_verified_at IS NOT NULL) = CAST(sqlc.narg(verified) AS BOOLEAN) OR CAST(sqlc.narg(verified) AS BOOLEAN) IS NULL);

-- name: GetLastActivity :one
SELECT inserted_at FROM audit_events WHERE user_id = $1 AND actor <> 'system' ORDER BY inserted_at DESC LIMIT 1;

-- name: SetUserStanding :exec
UPDATE users SET role = $2, comped = $3, sandbox_limit = $4, suspended_at = $5 WHERE id = $1;

-- name: MarkUserDeleted :exec
UPDATE users SET deleted_at = $2, email = id, password_hash = '', github_id = NULL WHERE id = $1;

-- name: ListUsersBeingDeleted :many
SELECT id FROM users WHERE deleted_at IS NOT NULL;

-- name: ListUnverifiedUsers :many
SELECT id FROM users WHERE email_verified_at IS NULL AND deleted_at IS NULL AND inserted_at < $1;

-- name: DeleteUser :execrows
DELETE FROM users WHERE id = $1 AND deleted_at IS NOT NULL;

-- name: ListLiveSandboxIDs :many
SELECT id, status FROM sandboxes WHERE user_id = $1 AND status NOT IN ('terminated', 'failed');

-- name: ListEveryLiveSandbox :many
SELECT s.id, s.name, s.provider, s.status, s.user_id, u.email, s.inserted_at, s.updated_at,
    (SELECT count(*) FROM conversations c WHERE c.sandbox_id = s.id) AS conversation_count
FROM sandboxes s LEFT JOIN users u ON u.id = s.user_id AND u.deleted_at IS NULL
WHERE s.status NOT IN ('terminated', 'failed') ORDER BY s.inserted_at DESC;

-- name: GetSandboxOwner :one
SELECT user_id FROM sandboxes WHERE id = $1;

-- name: InsertAdminEvent :exec
INSERT INTO admin_events (event_type, actor_user_id, target_user_id, metadata, inserted_at) VALUES ($1, $2, $3, $4, $5);

-- name: ListAdminEvents :many
SELECT * FROM admin_events ORDER BY id DESC LIMIT $1;

-- name: ListAdminEventsAbout :many
SELECT * FROM admin_events WHERE target_user_id = $1 ORDER BY id DESC LIMIT 50;
