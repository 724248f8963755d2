-- name: InsertSupportReport :one
INSERT INTO support_reports (id, user_id, category, message, context, client, screenshot_media_type, inserted_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING *;

-- name: InsertSupportScreenshot :exec
INSERT INTO support_screenshots (report_id, image) VALUES ($1, $2);

-- name: GetSupportScreenshot :one
SELECT s.image FROM support_screenshots s JOIN support_reports r ON r.id = s.report_id WHERE r.user_id = $1 AND r.id = $2;

-- name: GetSupportReport :one
SELECT * FROM support_reports WHERE user_id = $1 AND id = $2;

-- name: ListSupportReports :many
SELECT * FROM support_reports WHERE user_id = $1 ORDER BY inserted_at DESC;

-- name: SaveSupportForwarding :exec
UPDATE support_reports SET external_url = $3, forward_error = $4, mailed_at = $5, forwarded_at = $6 WHERE user_id = $1 AND id = $2;
