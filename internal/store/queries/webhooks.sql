-- name: PutWebhookEndpoint :exec
INSERT INTO webhook_endpoints (id, user_id, url, description, event_types, sealed_secret, consecutive_failures,
    disabled_at, disabled_reason, inserted_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
ON CONFLICT (id) DO UPDATE
SET url = excluded.url, description = excluded.description, event_types = excluded.event_types,
    sealed_secret = excluded.sealed_secret, consecutive_failures = excluded.consecutive_failures,
    disabled_at = excluded.disabled_at, disabled_reason = excluded.disabled_reason, updated_at = excluded.updated_at;

-- name: GetWebhookEndpoint :one
SELECT * FROM webhook_endpoints WHERE user_id = $1 AND id = $2;

-- name: ListWebhookEndpoints :many
SELECT * FROM webhook_endpoints WHERE user_id = $1 ORDER BY inserted_at DESC;

-- name: ListWebhookEndpointsWithMessages :many
SELECT id, user_id FROM webhook_endpoints e WHERE EXISTS (SELECT 1 FROM webhook_messages m WHERE m.endpoint_id = e.id);

-- name: DeleteWebhookEndpoint :exec
DELETE FROM webhook_endpoints WHERE user_id = $1 AND id = $2;

-- name: InsertWebhookMessage :exec
INSERT INTO webhook_messages (user_id, endpoint_id, event_id, event_type, payload, requested, attempts, due_at)
VALUES ($1, $2, $3, $4, $5, $6, 0, $7);

-- name: NextWebhookMessages :many
SELECT * FROM webhook_messages WHERE user_id = $1 AND endpoint_id = $2 ORDER BY due_at LIMIT $3;

-- name: PostponeWebhookMessage :exec
UPDATE webhook_messages SET attempts = attempts + 1, due_at = $3 WHERE user_id = $1 AND id = $2;

-- name: DeleteWebhookMessage :exec
DELETE FROM webhook_messages WHERE user_id = $1 AND id = $2;

-- name: InsertWebhookDelivery :exec
INSERT INTO webhook_deliveries (id, user_id, endpoint_id, event_id, event_type, payload, attempt, status_code,
    duration_ms, error, response_body, inserted_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12);

-- name: GetWebhookDelivery :one
SELECT * FROM webhook_deliveries WHERE user_id = $1 AND endpoint_id = $2 AND id = $3;

-- name: ListWebhookDeliveries :many
SELECT * FROM webhook_deliveries
WHERE user_id || '' = CAST(@user_id AS TEXT) AND endpoint_id = @endpoint_id
    AND inserted_at <= @before_at AND (inserted_at < @before_at OR id < @before_id)
ORDER BY inserted_at DESC, id DESC LIMIT @row_limit;

-- name: PruneWebhookDeliveries :execrows
DELETE FROM webhook_deliveries WHERE id IN (SELECT old.id FROM webhook_deliveries old WHERE old.inserted_at < $1 LIMIT 500);
