-- name: InsertAuditEvent :exec
INSERT INTO audit_events (user_id, actor, action, resource_type, resource_id, metadata, request_ip, inserted_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8);

-- name: PageAuditEvents :many
SELECT * FROM audit_events
WHERE user_id = @user_id AND inserted_at >= @since_at AND inserted_at <= @until_at AND (inserted_at < @until_at OR id < @before_id)
ORDER BY inserted_at DESC, id DESC LIMIT @row_limit;

-- name: PageAuditEventsOfAction :many
SELECT * FROM audit_events
WHERE user_id || '' = @user_id AND action = @action
  AND inserted_at >= @since_at AND inserted_at <= @until_at AND (inserted_at < @until_at OR id < @before_id)
ORDER BY inserted_at DESC, id DESC LIMIT @row_limit;

-- name: GetAuditEventTime :one
SELECT inserted_at FROM audit_events WHERE id = $1 AND user_id = $2;

-- name: ListAllAuditEvents :many
SELECT * FROM audit_events ORDER BY id DESC LIMIT $1;

-- name: PruneAuditEvents :execrows
DELETE FROM audit_events
WHERE audit_events.inserted_at < $1 AND id IN (SELECT oldest.id FROM audit_events oldest ORDER BY oldest.id LIMIT 1000);
