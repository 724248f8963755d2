-- name: InsertLayer :exec
INSERT INTO layers (id, user_id, environment_id, provider, node_id, kind, status, parent_id, key, commits, last_used_at, inserted_at)
VALUES (@id, @user_id, @environment_id, @provider, @node_id, @kind, 'building', @parent_id, @key, @commits, @inserted_at, @inserted_at);

-- name: InsertLayerSecret :exec
INSERT INTO layer_secrets (layer_id, secret_id, secret_updated_at) VALUES (@layer_id, @secret_id, @secret_updated_at);

-- name: FinishLayer :exec
UPDATE layers SET status = @status, size = @size, last_used_at = @last_used_at
WHERE user_id = @user_id AND id = @id AND status = 'building';

-- name: FindLayers :many
SELECT * FROM layers
WHERE user_id = @user_id AND key = @key AND status IN ('ready', 'uncacheable') AND inserted_at > @inserted_at
ORDER BY inserted_at DESC;

-- name: TouchLayer :exec
UPDATE layers SET last_used_at = @last_used_at WHERE user_id = @user_id AND id = @id;

-- name: ListLayers :many
SELECT * FROM layers
WHERE user_id = @user_id AND status <> 'retired' AND inserted_at > @inserted_at
    AND NOT EXISTS (SELECT 1 FROM outdated_layers o WHERE o.id = layers.id)
ORDER BY inserted_at;

-- name: ListEveryLayer :many
SELECT sqlc.embed(layers), EXISTS (SELECT 1 FROM outdated_layers o WHERE o.id = layers.id) AS outdated
FROM layers ORDER BY inserted_at;

-- name: RetireLayer :execrows
UPDATE layers SET status = 'retired' WHERE user_id = @user_id AND id = @id AND status = @status;

-- name: DeleteLayer :exec
DELETE FROM layers WHERE user_id = @user_id AND id = @id;
