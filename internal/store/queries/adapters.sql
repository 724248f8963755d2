-- name: InsertAdapter :exec
INSERT INTO adapters (conversation_id, user_id, process_id, position, state) VALUES (@conversation_id, @user_id, @process_id, 0, @state);

-- name: GetAdapter :one
SELECT * FROM adapters WHERE conversation_id = @conversation_id AND user_id = @user_id;

-- name: SaveAdapter :execrows
UPDATE adapters SET position = @position, state = @state
WHERE conversation_id = @conversation_id AND user_id = @user_id AND process_id = @process_id;

-- name: DeleteAdapter :execrows
DELETE FROM adapters WHERE conversation_id = @conversation_id AND user_id = @user_id;

-- name: ListConversationsToDrive :many
SELECT c.id FROM conversations c
WHERE c.sandbox_id = @sandbox_id AND c.user_id = @user_id
    AND (c.running_turn_id IS NOT NULL OR EXISTS (SELECT 1 FROM adapters a WHERE a.conversation_id = c.id));

-- name: InsertLinePart :exec
INSERT INTO adapter_line_parts (conversation_id, position, part) VALUES (@conversation_id, @position, @part);

-- name: ListLineParts :many
SELECT p.part FROM adapter_line_parts p JOIN adapters a ON a.conversation_id = p.conversation_id
WHERE p.conversation_id = @conversation_id AND a.user_id = @user_id ORDER BY p.position;

-- name: DeleteLineParts :exec
DELETE FROM adapter_line_parts WHERE conversation_id = @conversation_id;

-- name: GetConversationSecrets :one
SELECT secrets FROM conversation_secrets WHERE conversation_id = @conversation_id AND user_id = @user_id;

-- name: SaveConversationSecrets :exec
INSERT INTO conversation_secrets (conversation_id, user_id, secrets) VALUES (@conversation_id, @user_id, @secrets)
ON CONFLICT (conversation_id) DO UPDATE SET secrets = excluded.secrets;

-- name: DeleteConversationSecrets :exec
DELETE FROM conversation_secrets WHERE conversation_id = @conversation_id AND user_id = @user_id;

-- name: InsertPermissionRequest :exec
INSERT INTO permission_requests (conversation_id, id, user_id, turn_id, rpc_id, options, expires_at)
VALUES (@conversation_id, @id, @user_id, @turn_id, @rpc_id, @options, @expires_at);

-- name: ListPermissionRequests :many
SELECT * FROM permission_requests WHERE conversation_id = @conversation_id AND user_id = @user_id ORDER BY expires_at;

-- name: ResolvePermissionRequest :exec
UPDATE permission_requests SET resolved = true, option_id = @option_id
WHERE conversation_id = @conversation_id AND id = @id AND user_id = @user_id;

-- name: DeleteResolvedPermissionRequests :many
DELETE FROM permission_requests WHERE conversation_id = @conversation_id AND user_id = @user_id AND resolved RETURNING id, rpc_id, option_id;
