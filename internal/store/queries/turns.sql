-- name: InsertTurn :one
INSERT INTO turns (id, user_id, conversation_id, status, origin, queued, steers, prompt, image_count, after_event_id, inserted_at)
VALUES (@id, @user_id, @conversation_id, 'pending', @origin, @queued, @steers, @prompt, @image_count, @after_event_id, @inserted_at)
RETURNING *;

-- name: GetTurn :one
SELECT * FROM turns WHERE id = @id AND conversation_id = @conversation_id AND user_id = @user_id;

-- name: ListTurns :many
SELECT * FROM turns WHERE conversation_id = @conversation_id AND user_id = @user_id AND turn_number IS NOT NULL ORDER BY turn_number;

-- name: ListPendingTurns :many
SELECT * FROM turns WHERE conversation_id = @conversation_id AND user_id = @user_id AND turn_number IS NULL ORDER BY inserted_at, id;

-- name: SaveTurn :exec
UPDATE turns
SET turn_number = @turn_number, status = @status, exit_code = @exit_code, started_at = @started_at, ended_at = @ended_at,
    failure = @failure, reply = @reply, input_tokens = @input_tokens, output_tokens = @output_tokens,
    cache_read_tokens = @cache_read_tokens, cache_write_tokens = @cache_write_tokens, steers = @steers, metered_tokens = @metered_tokens
WHERE id = @id AND user_id = @user_id;

-- name: InsertTurnImage :exec
INSERT INTO turn_images (turn_id, position, media_type, data) VALUES (@turn_id, @position, @media_type, @data);

-- name: GetTurnImage :one
SELECT i.media_type, i.data FROM turn_images i JOIN turns t ON t.id = i.turn_id
WHERE i.turn_id = @turn_id AND i.position = @position AND t.conversation_id = @conversation_id AND t.user_id = @user_id;

-- name: GetLastTurn :one
SELECT * FROM turns WHERE conversation_id = @conversation_id AND user_id = @user_id AND turn_number IS NOT NULL ORDER BY turn_number DESC LIMIT 1;

-- name: DeletePendingTurn :execrows
DELETE FROM turns WHERE id = @id AND conversation_id = @conversation_id AND user_id = @user_id AND turn_number IS NULL;
