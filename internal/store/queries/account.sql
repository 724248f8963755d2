-- name: InsertUser :execrows
INSERT INTO users (id, email, password_hash, role, inserted_at)
VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING;

-- name: GetUser :one
SELECT * FROM users WHERE id = $1 AND deleted_at IS NULL;

-- name: GetUserByEmail :one
SELECT * FROM users WHERE email = $1 AND deleted_at IS NULL;

-- name: GetFirstAdmin :one
SELECT * FROM users WHERE role = 'admin' AND deleted_at IS NULL ORDER BY inserted_at LIMIT 1;

-- name: AnyUserExists :one
SELECT EXISTS (SELECT 1 FROM users);

-- name: MarkEmailVerified :execrows
UPDATE users SET email_verified_at = $2 WHERE id = $1 AND email_verified_at IS NULL;

-- name: InsertAPIKey :exec
INSERT INTO api_keys (id, user_id, name, prefix, hash, conversation_id, sandbox_id, grant_kind, subject_id, created_at, expires_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: FindAPIKey :one
SELECT k.id, k.user_id, k.conversation_id, k.sandbox_id, k.grant_kind, k.subject_id, k.last_used_at, k.expires_at, k.revoked_at,
       u.role, u.email_verified_at, u.suspended_at
FROM api_keys k JOIN users u ON u.id = k.user_id
WHERE k.hash = $1 AND u.deleted_at IS NULL;

-- name: ListAPIKeys :many
SELECT * FROM api_keys WHERE user_id = $1 AND revoked_at IS NULL AND grant_kind = '' ORDER BY created_at DESC;

-- name: TouchAPIKey :exec
UPDATE api_keys SET last_used_at = $2 WHERE id = $1;

-- name: RevokeAPIKey :one
UPDATE api_keys SET revoked_at = $3 WHERE user_id = $1 AND id = $2 AND revoked_at IS NULL RETURNING name, prefix;

-- name: RevokeSandboxKeys :execrows
UPDATE api_keys SET revoked_at = $3
WHERE user_id = $1 AND conversation_id = $2 AND conversation_id <> '' AND revoked_at IS NULL;

-- name: PutInferenceCredential :exec
INSERT INTO inference_credentials (user_id, provider, sealed, updated_at) VALUES ($1, $2, $3, $4)
ON CONFLICT (user_id, provider) DO UPDATE SET sealed = excluded.sealed, updated_at = excluded.updated_at;

-- name: ListInferenceCredentials :many
SELECT provider, sealed FROM inference_credentials WHERE user_id = $1;

-- name: DeleteInferenceCredential :execrows
DELETE FROM inference_credentials WHERE user_id = $1 AND provider = $2;

-- name: CompleteOnboarding :exec
UPDATE users SET onboarding_completed_at = $2 WHERE id = $1 AND onboarding_completed_at IS NULL;

-- name: PruneAPIKeys :exec
DELETE FROM api_keys WHERE revoked_at < $1 OR expires_at < $1;
