-- name: PutExport :exec
INSERT INTO exports (user_id, id, status, byte_size, expires_at, inserted_at, updated_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (user_id) DO UPDATE
SET id = excluded.id, status = excluded.status, byte_size = excluded.byte_size, expires_at = excluded.expires_at,
    inserted_at = excluded.inserted_at, updated_at = excluded.updated_at;

-- name: GetExport :one
SELECT * FROM exports WHERE user_id = $1;

-- name: ListExportsNeedingWork :many
SELECT user_id FROM exports WHERE status = 'pending' OR expires_at <= $1;

-- name: DeleteExport :exec
DELETE FROM exports WHERE user_id = $1 AND id = $2;

-- name: InsertExportPart :exec
INSERT INTO export_parts (user_id, export_id, sealed) VALUES ($1, $2, $3);

-- name: NextExportPart :one
SELECT id, sealed FROM export_parts WHERE user_id = $1 AND export_id = $2 AND id > $3 ORDER BY id LIMIT 1;

-- name: DeleteSomeExportParts :execrows
DELETE FROM export_parts WHERE id IN (SELECT p.id FROM export_parts p WHERE p.user_id = $1 LIMIT 8);

-- name: ListConversationIDsByAge :many
SELECT id FROM conversations WHERE user_id = $1 ORDER BY inserted_at, id;

-- name: PageTurns :many
SELECT * FROM turns WHERE conversation_id = $1 AND user_id = $2 AND turn_number > $3 ORDER BY turn_number LIMIT 10;
