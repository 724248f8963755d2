-- name: InsertAuditEvent :exec
INSERT INTO audit_events (user_id, actor, action, resource_type, resource_id, metadata, request_ip, inserted_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8);
