-- name: ListOldestEvents :many
SELECT id, user_id, conversation_id, inserted_at FROM events ORDER BY id LIMIT 500;

-- name: FirstRunningTurnStart :one
SELECT t.inserted_at FROM conversations c JOIN turns t ON t.id = c.running_turn_id ORDER BY t.inserted_at LIMIT 1;

-- name: DeleteEventsThrough :exec
DELETE FROM events WHERE conversation_id = @conversation_id AND user_id || '' = CAST(@user_id AS TEXT) AND id <= @id;

-- name: MarkLogPruned :exec
INSERT INTO pruned_logs (conversation_id, user_id, last_event_id)
SELECT c.id, c.user_id, CAST(@last_event_id AS BIGINT) FROM conversations c WHERE c.id = @id AND c.user_id = @user_id
ON CONFLICT (conversation_id) DO UPDATE SET last_event_id = excluded.last_event_id;

-- name: LastPrunedEventOfConversation :one
SELECT last_event_id FROM pruned_logs WHERE user_id = $1 AND conversation_id = $2;

-- name: LastPrunedEventOfTenant :one
SELECT last_event_id FROM pruned_logs WHERE user_id = $1 ORDER BY last_event_id DESC LIMIT 1;
