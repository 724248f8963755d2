package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
)

// The statuses of a turn. A pending one is stored but has not started.
const (
	TurnPending     = "pending"
	TurnRunning     = "running"
	TurnCompleted   = "completed"
	TurnFailed      = "failed"
	TurnInterrupted = "interrupted"
)

// Turn is one prompt and the agent's work on it.
type Turn struct {
	ID         string     `json:"id"`
	TurnNumber int64      `json:"turn_number"`
	Prompt     string     `json:"prompt"`
	Status     string     `json:"status" enum:"pending,running,completed,failed,interrupted"`
	Origin     string     `json:"origin" enum:"user,autonomous"`
	Copied     bool       `json:"copied" doc:"It ran in the conversation that this one was forked from."`
	Reply      *string    `json:"reply" doc:"The agent's text, once the turn has ended."`
	Failure    *string    `json:"failure" doc:"Why the turn failed."`
	ExitCode   *int64     `json:"exit_code"`
	ImageCount int64      `json:"image_count"`
	Usage      *Usage     `json:"usage"`
	StartedAt  *time.Time `json:"started_at"`
	EndedAt    *time.Time `json:"ended_at"`
	InsertedAt time.Time  `json:"inserted_at"`
}

// Usage is the tokens that the runtime reported for a turn.
type Usage struct {
	Input      int64  `json:"input"`
	Output     int64  `json:"output"`
	CacheRead  *int64 `json:"cache_read,omitempty"`
	CacheWrite *int64 `json:"cache_write,omitempty"`
}

// Turns lists the turns of a conversation that have started, in order.
func (c *Client) Turns(ctx context.Context, id string) ([]Turn, error) {
	return data[[]Turn](ctx, c, http.MethodGet, apiPath("conversations", id, "turns"), nil)
}

// Turn reads one turn, whether it has started or not.
func (c *Client) Turn(ctx context.Context, id, turnID string) (Turn, error) {
	return data[Turn](ctx, c, http.MethodGet, apiPath("conversations", id, "turns", turnID), nil)
}

// Queue lists the prompts that wait for their turn, in order.
func (c *Client) Queue(ctx context.Context, id string) ([]Turn, error) {
	return data[[]Turn](ctx, c, http.MethodGet, apiPath("conversations", id, "queue"), nil)
}

// Withdraw removes a prompt from the queue.
func (c *Client) Withdraw(ctx context.Context, id, turnID string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("conversations", id, "queue", turnID), nil, nil)
}

// TurnImage returns a picture of a turn's prompt, counting from zero. The caller closes it.
func (c *Client) TurnImage(ctx context.Context, id, turnID string, position int) (io.ReadCloser, error) {
	return c.download(ctx, apiPath("conversations", id, "turns", turnID, "images", strconv.Itoa(position)))
}

// CancelTurn stops an accepted prompt. One that still waits is withdrawn, so that the turn ahead of it goes on.
func (c *Client) CancelTurn(ctx context.Context, id string, turn Accepted) error {
	if turn.SteerID != "" {
		_ = c.Withdraw(ctx, id, turn.SteerID) // fails once the agent has taken the text
	}
	err := c.Withdraw(ctx, id, turn.TurnID)
	if IsCode(err, "turn_started") {
		err = c.Interrupt(ctx, id)
	}
	if IsCode(err, "no_turn_running") || errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
