-- Events are inserted and read by the eventlog package itself: it writes many
-- rows in one statement, and stops reading when a page is full.

-- name: LastEventID :one
SELECT CAST(coalesce(max(id), 0) AS BIGINT) FROM events WHERE user_id = @user_id;

-- name: DeleteSomeEvents :execrows
DELETE FROM events WHERE id IN (
    SELECT e.id FROM events e WHERE e.conversation_id = @conversation_id AND e.user_id || '' = CAST(@user_id AS TEXT)
    ORDER BY e.id LIMIT CAST(@most AS BIGINT)
);
