package client

import (
	"context"
	"net/http"
	"time"
)

// Runner is a machine of the account's own that serves sandboxes.
type Runner struct {
	ID          string     `json:"id"`
	Name        string     `json:"name"`
	Hostname    *string    `json:"hostname"`
	OS          *string    `json:"os"`
	Arch        *string    `json:"arch"`
	Version     *string    `json:"version"`
	Root        *string    `json:"root"`
	Trusted     bool       `json:"trusted" doc:"Its sandboxes are not isolated."`
	Online      bool       `json:"online"`
	ConnectedAt *time.Time `json:"connected_at"`
	LastSeenAt  *time.Time `json:"last_seen_at"`
	CreatedAt   time.Time  `json:"created_at"`
}

// SandboxRunner is a runner as its sandbox shows it. A deleted one has only Online.
type SandboxRunner struct {
	ID       *string `json:"id"`
	Name     *string `json:"name"`
	Hostname *string `json:"hostname"`
	Online   bool    `json:"online"`
	Path     *string `json:"path" doc:"Where the runner keeps the sandbox."`
}

// Runners lists runners, the most recently connected first.
func (c *Client) Runners(ctx context.Context) ([]Runner, error) {
	return data[[]Runner](ctx, c, http.MethodGet, apiPath("runners"), nil)
}

// DeleteRunner forgets a runner, and with it the sandboxes on it.
func (c *Client) DeleteRunner(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("runners", id), nil, nil)
}
