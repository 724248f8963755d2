-- name: GetIdempotentAnswer :one
SELECT request_hash, answer FROM idempotent_answers WHERE user_id = @user_id AND key = @key;

-- name: InsertIdempotentAnswer :exec
INSERT INTO idempotent_answers (user_id, key, request_hash, answer, inserted_at) VALUES (@user_id, @key, @request_hash, @answer, @inserted_at);

-- name: PruneIdempotentAnswers :execrows
DELETE FROM idempotent_answers WHERE (user_id, key) IN (
    SELECT old.user_id, old.key FROM idempotent_answers old WHERE old.inserted_at < @inserted_at LIMIT 1000
);
