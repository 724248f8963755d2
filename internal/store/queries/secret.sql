-- name: InsertTenantKey :exec
INSERT INTO tenant_keys (user_id, wrapped) VALUES ($1, $2);

-- name: GetTenantKey :one
SELECT wrapped FROM tenant_keys WHERE user_id = $1;

-- name: AnyTenantKey :one
SELECT * FROM tenant_keys LIMIT 1;

-- name: PutSecret :one
INSERT INTO secrets (id, user_id, owner_id, key, sealed, expires_at, inserted_at, updated_at)
VALUES (@id, @user_id, @owner_id, @key, @sealed, @expires_at, @updated_at, @updated_at)
ON CONFLICT (user_id, owner_id, key) DO UPDATE
SET sealed = excluded.sealed, expires_at = excluded.expires_at, updated_at = excluded.updated_at
RETURNING *;

-- name: GetSecret :one
SELECT * FROM secrets WHERE user_id = $1 AND owner_id = $2 AND key = $3;

-- name: ListSecrets :many
SELECT * FROM secrets WHERE user_id = $1 AND owner_id = $2;

-- name: DeleteSecret :execrows
DELETE FROM secrets WHERE user_id = $1 AND owner_id = $2 AND key = $3;

-- name: DeleteSecretsOf :execrows
DELETE FROM secrets WHERE user_id = $1 AND owner_id = $2;
