package client

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// SandboxSummary is a sandbox as a conversation shows it.
type SandboxSummary struct {
	ID            string         `json:"id"`
	SpriteName    string         `json:"sprite_name" doc:"The machine's name at its provider."`
	Status        string         `json:"status" enum:"pending,starting,ready,suspended,terminated,failed"`
	Provider      string         `json:"provider"`
	Mode          string         `json:"mode" enum:"ephemeral,persistent"`
	URL           *string        `json:"url"`
	AgentID       *string        `json:"agent_id"`
	EnvironmentID *string        `json:"environment_id"`
	VaultID       *string        `json:"vault_id"`
	Runner        *SandboxRunner `json:"runner" doc:"Null unless the sandbox is on a runner."`
	Checkpoint    any            `json:"checkpoint" doc:"Always null: a parked sandbox keeps its disk."`
}

// Sandbox is the machine that conversations run on.
type Sandbox struct {
	SandboxSummary
	Conversations []SandboxConversation `json:"conversations"`
	LastResumedAt *time.Time            `json:"last_resumed_at"`
	InsertedAt    time.Time             `json:"inserted_at"`
}

// SandboxConversation is a conversation as its sandbox shows it.
type SandboxConversation struct {
	ID         string    `json:"id"`
	Title      *string   `json:"title"`
	Status     string    `json:"status"`
	Runtime    string    `json:"runtime"`
	MidTurn    bool      `json:"mid_turn"`
	InsertedAt time.Time `json:"inserted_at"`
}

// Sandboxes lists sandboxes, newest first; with no statuses, dead ones too.
func (c *Client) Sandboxes(ctx context.Context, statuses ...string) ([]Sandbox, error) {
	return data[[]Sandbox](ctx, c, http.MethodGet, withQuery(apiPath("sandboxes"), "status", strings.Join(statuses, ",")), nil)
}

// Sandbox reads one sandbox.
func (c *Client) Sandbox(ctx context.Context, id string) (Sandbox, error) {
	return data[Sandbox](ctx, c, http.MethodGet, apiPath("sandboxes", id), nil)
}

// ResetSandbox destroys a persistent sandbox. Its conversations get a new one at their next prompt.
func (c *Client) ResetSandbox(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("sandboxes", id), nil, nil)
}
