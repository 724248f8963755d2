package client

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// The statuses of a conversation.
const (
	StatusPending    = "pending"
	StatusRunning    = "running"
	StatusIdle       = "idle"
	StatusFailed     = "failed"
	StatusTerminated = "terminated"
)

// Conversation is one run of an agent, over any number of turns.
type Conversation struct {
	ID                   string            `json:"id"`
	Status               string            `json:"status" enum:"pending,running,idle,failed,terminated"`
	Runtime              string            `json:"runtime"`
	ACP                  bool              `json:"acp"`
	Title                *string           `json:"title"`
	FirstPrompt          *string           `json:"first_prompt"`
	AgentID              *string           `json:"agent_id"`
	VaultID              *string           `json:"vault_id"`
	EnvironmentID        *string           `json:"environment_id" doc:"The launch's override, if it had one."`
	Repositories         []Repository      `json:"repositories" doc:"The launch's own."`
	Cwd                  *string           `json:"cwd" doc:"The launch's working directory, if it named one."`
	SandboxID            string            `json:"sandbox_id"`
	Sandbox              SandboxSummary    `json:"sandbox"`
	SandboxAPIAccess     string            `json:"sandbox_api_access" enum:"owner,none"`
	PermissionPolicy     map[string]string `json:"permission_policy" nullable:"true" doc:"The launch's override, if it had one."`
	RuntimeSessionID     *string           `json:"runtime_session_id"`
	ChannelID            *string           `json:"channel_id"`
	ParentConversationID *string           `json:"parent_conversation_id"`
	Depth                int               `json:"depth"`
	Source               string            `json:"source" enum:"api,agent,ui"`
	TurnCount            int64             `json:"turn_count"`
	LastActiveAt         time.Time         `json:"last_active_at" doc:"The time of its newest output, or of its creation."`
	LastReadAt           *time.Time        `json:"last_read_at"`
	Unread               bool              `json:"unread"`
	UsageTotal           UsageTotal        `json:"usage_total"`
	InsertedAt           time.Time         `json:"inserted_at"`
	UpdatedAt            time.Time         `json:"updated_at"`
}

// UsageTotal is the tokens of many turns.
type UsageTotal struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

// Image is a picture in a prompt.
type Image struct {
	Data      string `json:"data" required:"false" doc:"In base64; at most 10 MiB once decoded."`
	MediaType string `json:"media_type" required:"false" doc:"image/png, image/jpeg, image/gif or image/webp."`
}

// Prompt is what a turn starts from.
type Prompt struct {
	Prompt string  `json:"prompt,omitempty" text:"any" doc:"At most 1 MiB."`
	Images []Image `json:"images,omitempty"`
}

// Launch starts a conversation. Without a prompt, it only prepares the sandbox.
type Launch struct {
	AgentID          string            `json:"agent_id"`
	Prompt           string            `json:"prompt,omitempty" text:"any" doc:"At most 1 MiB."`
	Images           []Image           `json:"images,omitempty"`
	Title            string            `json:"title,omitempty"`
	VaultID          string            `json:"vault_id,omitempty"`
	EnvironmentID    string            `json:"environment_id,omitempty" doc:"Replaces the agent's environment."`
	Repositories     []Repository      `json:"repositories,omitempty" doc:"Cloned beside the environment's. One replaces the environment's at the same mount_path."`
	Cwd              string            `json:"cwd,omitempty" doc:"The absolute path where the agent works; by default, its home. It is made if it is missing."`
	PermissionPolicy map[string]string `json:"permission_policy,omitempty" doc:"May only tighten the agent's."`
	ChannelID        string            `json:"channel_id,omitempty" doc:"Resumes the live conversation on this channel, if there is one."`
	Fresh            bool              `json:"fresh,omitempty" doc:"Takes the channel from its conversation and starts a new one."`
	SandboxID        string            `json:"sandbox_id,omitempty" doc:"Shares a sandbox built for the same agent, environment and vault."`
	SandboxMode      string            `json:"sandbox_mode,omitempty" doc:"ephemeral or persistent; replaces the agent's."`
	SandboxAPIAccess string            `json:"sandbox_api_access,omitempty" doc:"owner (the default), or none for a sandbox with no token."`
}

// Launched is the answer to a Launch.
type Launched struct {
	Data Conversation `json:"data"`
	Meta LaunchedMeta `json:"meta"`
}

// LaunchedMeta tells what a Launch did.
type LaunchedMeta struct {
	Resumed bool    `json:"resumed" doc:"The channel had a conversation, so the prompt was not sent."`
	TurnID  *string `json:"turn_id" doc:"The turn that the prompt will start."`
}

// Accepted is the answer to a prompt, which is stored by then.
type Accepted struct {
	Status string `json:"status" enum:"queued"`
	TurnID string `json:"turn_id"`
	Cursor int64  `json:"cursor" doc:"Every event of the turn comes after this id."`
}

// TreeNode is one conversation in a tree of agents that started agents.
type TreeNode struct {
	ID       string  `json:"id"`
	ParentID *string `json:"parent_id"`
	AgentID  *string `json:"agent_id"`
	Title    *string `json:"title"`
	Source   string  `json:"source"`
	Status   string  `json:"status"`
}

// ConversationFilter narrows a list of conversations.
type ConversationFilter struct {
	AgentID   string
	ChannelID string
	Statuses  []string
	RootsOnly bool
}

// Launch starts a conversation, or resumes the one on its channel.
func (c *Client) Launch(ctx context.Context, launch Launch) (Launched, error) {
	return bare[Launched](ctx, c, http.MethodPost, apiPath("conversations"), launch)
}

// Conversations lists conversations, the last updated first.
func (c *Client) Conversations(ctx context.Context, filter ConversationFilter) ([]Conversation, error) {
	path := withQuery(apiPath("conversations"), "agent_id", filter.AgentID, "channel_id", filter.ChannelID,
		"status", strings.Join(filter.Statuses, ","), "roots_only", flag(filter.RootsOnly))
	return data[[]Conversation](ctx, c, http.MethodGet, path, nil)
}

// flag is a boolean for withQuery, which leaves it out when false.
func flag(on bool) string {
	if on {
		return "true"
	}
	return ""
}

// Conversation reads one conversation.
func (c *Client) Conversation(ctx context.Context, id string) (Conversation, error) {
	return data[Conversation](ctx, c, http.MethodGet, apiPath("conversations", id), nil)
}

// Prompt starts a conversation's next turn.
func (c *Client) Prompt(ctx context.Context, id string, prompt Prompt) (Accepted, error) {
	return bare[Accepted](ctx, c, http.MethodPost, apiPath("conversations", id, "prompts"), prompt)
}

// Interrupt stops a conversation's turn.
func (c *Client) Interrupt(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodPost, apiPath("conversations", id, "interrupt"), nil, nil)
}

// Terminate ends a conversation and keeps its transcript.
func (c *Client) Terminate(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodPost, apiPath("conversations", id, "terminate"), nil, nil)
}

// DeleteConversation ends a conversation and deletes its transcript.
func (c *Client) DeleteConversation(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("conversations", id), nil, nil)
}

// MarkRead clears a conversation's unread mark.
func (c *Client) MarkRead(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodPost, apiPath("conversations", id, "read"), nil, nil)
}

// Tree lists the conversations that share a root with this one, oldest first.
func (c *Client) Tree(ctx context.Context, id string) ([]TreeNode, error) {
	return data[[]TreeNode](ctx, c, http.MethodGet, apiPath("conversations", id, "tree"), nil)
}

// PermissionAnswer picks one of the options of a permission request.
type PermissionAnswer struct {
	OptionID string `json:"option_id" required:"false"`
}

// Answer resolves a permission request.
func (c *Client) Answer(ctx context.Context, id, requestID, optionID string) error {
	return c.Do(ctx, http.MethodPost, apiPath("conversations", id, "requests", requestID), PermissionAnswer{optionID}, nil)
}
