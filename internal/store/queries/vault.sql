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
