-- name: InsertContact :one
INSERT INTO contacts (id, user_id, agent_id, ready, inbox_id, email, persona_id, number_id, phone, prompt_from_number, inserted_at)
VALUES (@id, @user_id, @agent_id, false, '', '', '', '', '', @prompt_from_number, @inserted_at) RETURNING *;

-- name: SaveContact :execrows
UPDATE contacts
SET ready = @ready, inbox_id = @inbox_id, email = @email, persona_id = @persona_id, number_id = @number_id, phone = @phone,
    prompt_from_number = @prompt_from_number, opted_out_at = @opted_out_at
WHERE id = @id AND user_id = @user_id;

-- name: GetContact :one
SELECT * FROM contacts WHERE agent_id = @agent_id AND user_id = @user_id;

-- name: ListContacts :many
SELECT * FROM contacts WHERE user_id = @user_id;

-- name: FindContactByPhone :one
SELECT * FROM contacts WHERE phone = @phone AND ready;

-- name: DeleteContact :exec
DELETE FROM contacts WHERE id = @id AND user_id = @user_id;

-- name: MarkTextSeen :execrows
INSERT INTO seen_texts (id, inserted_at) VALUES (@id, @inserted_at) ON CONFLICT (id) DO NOTHING;

-- name: PruneSeenTexts :exec
DELETE FROM seen_texts WHERE inserted_at < @inserted_at;
