-- A copied turn's id is the original's with its start replaced by a prefix of
-- 13 characters, so that three statements copy a transcript of any length.

-- name: CopyTurns :exec
INSERT INTO turns (id, user_id, conversation_id, turn_number, status, origin, copied, image_count, exit_code,
    after_event_id, started_at, ended_at, inserted_at, failure, prompt, reply)
SELECT CAST(@prefix AS TEXT) || substr(t.id, 14), t.user_id, CAST(@fork_id AS TEXT), t.turn_number, t.status, t.origin, true, t.image_count, t.exit_code,
    0, t.started_at, t.ended_at, t.inserted_at, t.failure, t.prompt, t.reply
FROM turns t WHERE t.conversation_id = @conversation_id AND t.user_id = @user_id;

-- name: CopyTurnImages :exec
INSERT INTO turn_images (turn_id, position, media_type, data)
SELECT CAST(@prefix AS TEXT) || substr(t.id, 14), i.position, i.media_type, i.data
FROM turns t JOIN turn_images i ON i.turn_id = t.id WHERE t.conversation_id = @conversation_id AND t.user_id = @user_id;

-- name: CopyEvents :exec
INSERT INTO events (user_id, conversation_id, turn_id, stream, stage, state, duration_ms, inserted_at, data)
SELECT e.user_id, CAST(@fork_id AS TEXT), CAST(@prefix AS TEXT) || substr(e.turn_id, 14), e.stream, e.stage, e.state, e.duration_ms, e.inserted_at,
    CASE WHEN e.stream = 'stage' THEN replace(e.data, e.turn_id, CAST(@prefix AS TEXT) || substr(e.turn_id, 14)) ELSE e.data END
FROM events e WHERE e.conversation_id = @conversation_id AND e.user_id || '' = CAST(@user_id AS TEXT) AND e.turn_id <> ''
ORDER BY e.id;

-- name: ListForksToCopy :many
SELECT * FROM sandboxes WHERE fork_of = @fork_of AND user_id || '' = CAST(@user_id AS TEXT);
