-- name: InsertSearchBacklog :exec
INSERT INTO search_backlog (user_id, conversation_id, turn_id, kind) VALUES ($1, $2, $3, $4);

-- name: BacklogCopiedTurns :exec
INSERT INTO search_backlog (user_id, conversation_id, turn_id, kind)
SELECT t.user_id, t.conversation_id, t.id, texts.kind
FROM turns t CROSS JOIN (SELECT 'prompt' AS kind UNION ALL SELECT 'reply') texts
WHERE t.conversation_id = $1 AND t.user_id = $2 AND t.copied ORDER BY t.turn_number, texts.kind;

-- name: ListSearchBacklog :many
SELECT * FROM search_backlog WHERE user_id = $1 ORDER BY id LIMIT 100;

-- name: ListSearchBacklogTenants :many
SELECT DISTINCT user_id FROM search_backlog;

-- name: SearchBacklogIsDue :one
SELECT EXISTS (
    SELECT 1 FROM search_backlog b JOIN conversations c ON c.id = b.conversation_id WHERE b.user_id = $1 AND b.id = $2
);

-- name: DeleteSearchBacklog :exec
DELETE FROM search_backlog WHERE user_id = $1 AND id = $2;

-- name: InsertSearchDocument :one
INSERT INTO search_documents (user_id, conversation_id, turn_number, kind, part, turn_id, written_at, indexed_at, text)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING RETURNING id;

-- name: DeleteSearchTitle :exec
DELETE FROM search_documents WHERE user_id || '' = CAST(@user_id AS TEXT) AND conversation_id = @conversation_id AND turn_number = 0;

-- name: FirstSearchDocumentSince :one
SELECT id FROM search_documents WHERE user_id = $1 AND indexed_at >= $2 ORDER BY indexed_at, id LIMIT 1;

-- name: ListSearchDocuments :many
SELECT d.id, d.conversation_id, c.agent_id, d.turn_id, d.turn_number, d.kind, d.written_at, d.text
FROM search_documents d JOIN conversations c ON c.id = d.conversation_id
WHERE d.user_id || '' = CAST(@user_id AS TEXT) AND d.id IN (SELECT CAST(value AS BIGINT) FROM json_each(CAST(@ids AS TEXT)));
