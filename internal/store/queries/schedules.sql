-- name: PutSchedule :exec
INSERT INTO schedules (id, user_id, agent_id, settings, next_run_at, due_at, last_run_at, last_conversation_id, last_error, failures, inserted_at, updated_at)
VALUES (@id, @user_id, @agent_id, @settings, @next_run_at, @due_at, @last_run_at, @last_conversation_id, @last_error, @failures, @inserted_at, @updated_at)
ON CONFLICT (id) DO UPDATE
SET settings = excluded.settings, next_run_at = excluded.next_run_at, due_at = excluded.due_at, last_run_at = excluded.last_run_at,
    last_conversation_id = excluded.last_conversation_id, last_error = excluded.last_error, failures = excluded.failures, updated_at = excluded.updated_at;

-- name: GetSchedule :one
SELECT * FROM schedules WHERE id = @id AND user_id = @user_id;

-- name: ListSchedules :many
SELECT * FROM schedules WHERE user_id = @user_id ORDER BY next_run_at IS NULL, next_run_at, inserted_at;

-- name: CountSchedules :one
SELECT count(*) FROM schedules WHERE user_id = @user_id;

-- name: DeleteSchedule :exec
DELETE FROM schedules WHERE id = @id AND user_id = @user_id;

-- name: ListDueSchedules :many
SELECT id, user_id FROM schedules WHERE due_at IS NOT NULL AND due_at <= @due_at ORDER BY due_at;

-- name: FirstDueSchedule :one
SELECT due_at FROM schedules WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1;

-- name: InsertScheduleRun :exec
INSERT INTO schedule_runs (turn_id, schedule_id) VALUES (@turn_id, @schedule_id);

-- name: TakeScheduleRun :one
DELETE FROM schedule_runs WHERE turn_id = @turn_id RETURNING schedule_id;

-- name: ScheduleHasWaitingRun :one
SELECT EXISTS (SELECT 1 FROM schedule_runs r JOIN turns t ON t.id = r.turn_id WHERE r.schedule_id = @schedule_id AND t.turn_number IS NULL);
