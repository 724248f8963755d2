-- name: ListThreadsOf :many
SELECT * FROM conversations WHERE user_id = @user_id AND channel_id = @channel_id AND agent_id = @agent_id ORDER BY inserted_at DESC;

-- name: ListLastTurns :many
SELECT t.id, t.conversation_id, t.turn_number, t.status, t.prompt, t.inserted_at, t.input_tokens, t.output_tokens,
    CAST(coalesce(substr(t.reply, 1, 300), '') AS TEXT) AS reply_start
FROM json_each(CAST(@conversation_ids AS TEXT)) ids
CROSS JOIN conversations c
CROSS JOIN turns t
WHERE c.id = ids.value AND c.user_id || '' = CAST(@user_id AS TEXT) AND t.conversation_id = c.id AND t.turn_number = c.turn_count;

-- name: ListTurnsAfter :many
SELECT * FROM turns WHERE conversation_id = @conversation_id AND user_id = @user_id AND turn_number > @turn_number
ORDER BY turn_number LIMIT CAST(@most AS BIGINT);

-- name: InsertTeamWait :exec
INSERT INTO team_waits (id, user_id, waiter_id, turn_id, awaited_id, expires_at) VALUES (@id, @user_id, @waiter_id, @turn_id, @awaited_id, @expires_at);

-- name: ListTeamWaits :many
SELECT w.* FROM team_waits w JOIN conversations c ON c.id = w.waiter_id AND c.running_turn_id = w.turn_id
WHERE w.user_id = @user_id AND w.expires_at > @expires_at;

-- name: MarkTeamWaitDeadlocked :exec
UPDATE team_waits SET deadlocked = true WHERE id = @id AND user_id = @user_id;

-- name: DeleteTeamWaits :exec
DELETE FROM team_waits WHERE user_id = @user_id AND (id = @id OR expires_at < @expires_at);
