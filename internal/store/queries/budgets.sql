-- name: InsertBudget :exec
INSERT INTO budgets (conversation_id, user_id, root_id, max_tokens, max_seconds, max_conversations, counted_at)
VALUES (@conversation_id, @user_id, @root_id, @max_tokens, @max_seconds, @max_conversations, @counted_at);

-- name: ListBudgets :many
SELECT * FROM budgets
WHERE conversation_id IN (SELECT value FROM json_each(CAST(@conversation_ids AS TEXT))) AND user_id || '' = CAST(@user_id AS TEXT);

-- name: SaveBudget :exec
UPDATE budgets
SET tokens = @tokens, conversations = @conversations, microseconds = @microseconds, running = @running,
    counted_at = @counted_at, stopped_for = @stopped_for, watched = @watched
WHERE conversation_id = @conversation_id AND user_id = @user_id;

-- name: ListWatchedBudgets :many
SELECT conversation_id, user_id FROM budgets WHERE watched;

-- name: DeleteOrphanedBudgets :exec
DELETE FROM budgets WHERE budgets.user_id = @user_id AND budgets.root_id = @root_id
    AND NOT EXISTS (SELECT 1 FROM conversations c WHERE c.root_id = @root_id AND c.user_id = @user_id);
