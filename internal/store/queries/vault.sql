-- name: PutVault :exec
INSERT INTO vaults (id, user_id, name, settings, inserted_at, updated_at)
VALUES (@id, @user_id, @name, @settings, @updated_at, @updated_at)
ON CONFLICT (id) DO UPDATE SET name = excluded.name, settings = excluded.settings, updated_at = excluded.updated_at;

-- name: GetVault :one
SELECT sqlc.embed(v), (SELECT count(*) FROM secrets s WHERE s.user_id = v.user_id AND s.owner_id = v.id) AS secret_count
FROM vaults v WHERE v.user_id = $1 AND v.id = $2;

-- name: ListVaults :many
SELECT sqlc.embed(v), (SELECT count(*) FROM secrets s WHERE s.user_id = v.user_id AND s.owner_id = v.id) AS secret_count
FROM vaults v WHERE v.user_id = $1 ORDER BY v.inserted_at DESC;

-- name: FindVaultByName :one
SELECT id FROM vaults WHERE user_id = $1 AND name = $2;

-- name: DeleteVault :exec
DELETE FROM vaults WHERE user_id = $1 AND id = $2;

-- name: ListExpiringSecrets :many
SELECT s.id, s.user_id, s.key, s.expires_at, v.name AS vault_name, u.email
FROM secrets s JOIN vaults v ON v.id = s.owner_id JOIN users u ON u.id = s.user_id
WHERE s.expires_at < $1 AND (s.notified_at IS NULL OR s.notified_at <> s.expires_at) AND u.deleted_at IS NULL;

-- name: MarkExpiryNotified :execrows
UPDATE secrets SET notified_at = expires_at
WHERE user_id = $1 AND id = $2 AND expires_at = $3 AND (notified_at IS NULL OR notified_at <> expires_at);
