-- name: InsertToken :exec
INSERT INTO tokens (hash, purpose, user_id, session_version, payload, expires_at) VALUES ($1, $2, $3, $4, $5, $6);

-- name: FindToken :one
SELECT t.payload, t.expires_at, sqlc.embed(u)
FROM tokens t JOIN users u ON u.id = t.user_id AND u.session_version = t.session_version
WHERE t.hash = $1 AND t.purpose = $2 AND u.deleted_at IS NULL;

-- name: DeleteToken :exec
DELETE FROM tokens WHERE hash = $1;

-- name: PruneTokens :exec
DELETE FROM tokens WHERE expires_at < $1;

-- name: SetPassword :exec
UPDATE users SET password_hash = $2, session_version = session_version + 1 WHERE id = $1;

-- name: SetEmail :execrows
UPDATE users SET email = $2, session_version = session_version + 1
WHERE users.id = $1 AND NOT EXISTS (SELECT 1 FROM users other WHERE other.email = $2);

-- name: GetUserByGitHubID :one
SELECT * FROM users WHERE github_id = $1 AND deleted_at IS NULL;

-- name: SetGitHubID :exec
UPDATE users SET github_id = $2 WHERE id = $1;

-- name: PutRefusedRegistration :exec
INSERT INTO refused_registrations (user_id, password_hash) VALUES ($1, $2)
ON CONFLICT (user_id) DO UPDATE SET password_hash = excluded.password_hash;

-- name: GetRefusedRegistration :one
SELECT password_hash FROM refused_registrations WHERE user_id = $1;

-- name: InsertDeviceGrant :exec
INSERT INTO device_grants (hash, user_code, expires_at) VALUES ($1, $2, $3);

-- name: GetDeviceGrant :one
SELECT * FROM device_grants WHERE hash = $1;

-- name: MarkDeviceGrantPolled :exec
UPDATE device_grants SET polled_at = $2 WHERE hash = $1;

-- name: DecideDeviceGrant :execrows
UPDATE device_grants SET user_id = $2, approved = $3 WHERE user_code = $1 AND user_id IS NULL AND expires_at > $4;

-- name: DeleteDeviceGrant :execrows
DELETE FROM device_grants WHERE hash = $1;

-- name: PruneDeviceGrants :exec
DELETE FROM device_grants WHERE expires_at < $1;
