-- name: GetBrokerAuthority :one
SELECT certificate, sealed_key FROM broker_authority;

-- name: InsertBrokerAuthority :exec
INSERT INTO broker_authority (id, certificate, sealed_key) VALUES (1, $1, $2) ON CONFLICT DO NOTHING;

-- name: LatestAuditID :one
SELECT id FROM audit_events WHERE user_id = $1 ORDER BY id DESC LIMIT 1;

-- name: ListSecretBindings :many
SELECT * FROM secret_bindings WHERE user_id = $1;

-- name: PutSecretBinding :one
INSERT INTO secret_bindings (id, user_id, key, host, settings, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, sqlc.arg(updated_at), sqlc.arg(updated_at))
ON CONFLICT (id) DO UPDATE SET key = excluded.key, host = excluded.host, settings = excluded.settings, updated_at = excluded.updated_at
RETURNING *;

-- name: DeleteSecretBinding :one
DELETE FROM secret_bindings WHERE user_id = $1 AND id = $2 RETURNING *;

-- name: ListModelEndpoints :many
SELECT * FROM model_endpoints WHERE user_id = $1 ORDER BY inserted_at DESC;

-- name: GetModelEndpoint :one
SELECT * FROM model_endpoints WHERE user_id = $1 AND id = $2;

-- name: FindModelEndpointByName :one
SELECT id FROM model_endpoints WHERE user_id = $1 AND name = $2;

-- name: PutModelEndpoint :one
INSERT INTO model_endpoints (id, user_id, name, base_url, protocol, sealed, inserted_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, sqlc.arg(updated_at), sqlc.arg(updated_at))
ON CONFLICT (id) DO UPDATE SET name = excluded.name, base_url = excluded.base_url, sealed = excluded.sealed, updated_at = excluded.updated_at
RETURNING *;

-- name: DeleteModelEndpoint :one
DELETE FROM model_endpoints WHERE user_id = $1 AND id = $2 RETURNING name;

-- name: InsertEgressRow :exec
INSERT INTO egress_log (user_id, conversation_id, method, host, path, service, credential_keys, status, latency_ms, error, started_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: ListEgressRows :many
SELECT * FROM egress_log
WHERE user_id = $1 AND conversation_id = $2 AND id < sqlc.arg(before)
ORDER BY id DESC LIMIT sqlc.arg(row_limit);

-- name: CountEgressRows :many
SELECT user_id, conversation_id, count(*) AS total FROM egress_log GROUP BY user_id, conversation_id;

-- name: DeleteOldestEgressRows :exec
DELETE FROM egress_log WHERE id IN (
    SELECT oldest.id FROM egress_log oldest
    WHERE oldest.user_id = $1 AND oldest.conversation_id = $2
    ORDER BY oldest.id LIMIT sqlc.arg(row_limit)
);

-- name: ListEgressOwners :many
SELECT id, status FROM conversations WHERE user_id || '' = @user_id AND sandbox_id = @sandbox_id ORDER BY updated_at DESC LIMIT 32;

-- name: GetEgressOwner :one
SELECT status, updated_at FROM conversations WHERE user_id = $1 AND id = $2;
