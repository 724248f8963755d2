package client

import (
	"context"
	"net/http"
	"strconv"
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
	ForkedFrom           *string           `json:"forked_from" doc:"The conversation that it began as a copy of."`
	Labels               map[string]string `json:"labels"`
	TerminateWhenDone    bool              `json:"terminate_when_done"`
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
	Queue  bool    `json:"queue,omitempty" doc:"Waits behind the running turn, and for room under the sandbox cap, instead of being refused."`
	Steer  bool    `json:"steer,omitempty" doc:"Hands the text to the running turn. With none running, it starts one."`
}

// Launch starts a conversation. Without a prompt, it only prepares the sandbox.
type Launch struct {
	AgentID           string            `json:"agent_id"`
	Prompt            string            `json:"prompt,omitempty" text:"any" doc:"At most 1 MiB."`
	Images            []Image           `json:"images,omitempty"`
	Title             string            `json:"title,omitempty"`
	VaultID           string            `json:"vault_id,omitempty"`
	EnvironmentID     string            `json:"environment_id,omitempty" doc:"Replaces the agent's environment."`
	Repositories      []Repository      `json:"repositories,omitempty" doc:"Cloned beside the environment's. One replaces the environment's at the same mount_path."`
	Cwd               string            `json:"cwd,omitempty" doc:"The absolute path where the agent works; by default, its home. It is made if it is missing."`
	PermissionPolicy  map[string]string `json:"permission_policy,omitempty" doc:"May only tighten the agent's."`
	ChannelID         string            `json:"channel_id,omitempty" doc:"Resumes the live conversation on this channel, if there is one."`
	Fresh             bool              `json:"fresh,omitempty" doc:"Takes the channel from its conversation and starts a new one."`
	SandboxID         string            `json:"sandbox_id,omitempty" doc:"Shares a sandbox built for the same agent, environment and vault."`
	SandboxMode       string            `json:"sandbox_mode,omitempty" doc:"ephemeral or persistent; replaces the agent's."`
	SandboxAPIAccess  string            `json:"sandbox_api_access,omitempty" doc:"owner (the default), or none for a sandbox with no token."`
	Queue             bool              `json:"queue,omitempty" doc:"Waits for room under the sandbox cap instead of being refused."`
	Budget            *Budget           `json:"budget,omitempty" doc:"Binds it and its descendants, besides the agent's own."`
	TerminateWhenDone bool              `json:"terminate_when_done,omitempty" doc:"Terminates it once a turn ends and none is waiting."`
	Labels            map[string]string `json:"labels,omitempty" doc:"At most 32; a key has up to 64 bytes and no colon, a value up to 256."`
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
	Status  string `json:"status" enum:"queued,steering"`
	TurnID  string `json:"turn_id" doc:"The turn that it will start, or the running one that it steers."`
	SteerID string `json:"steer_id,omitempty" doc:"The turn that steering text becomes if the running one ends before taking it."`
	Cursor  int64  `json:"cursor" doc:"Every event of the turn comes after this id."`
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
	// Labels are key:value pairs, all of which must match.
	Labels []string
	// Limit is the size of a page, or 0 for the whole list. Cursor is from the page before.
	Limit  int
	Cursor string
}

// ConversationPage is a list of conversations, or part of one.
type ConversationPage struct {
	Data []Conversation       `json:"data"`
	Meta ConversationPageMeta `json:"meta"`
}

// ConversationPageMeta tells how to read on.
type ConversationPageMeta struct {
	HasMore    bool    `json:"has_more"`
	NextCursor *string `json:"next_cursor"`
}

// Launch starts a conversation, or resumes the one on its channel.
func (c *Client) Launch(ctx context.Context, launch Launch) (Launched, error) {
	return bare[Launched](ctx, c, http.MethodPost, apiPath("conversations"), launch)
}

// Conversations lists conversations, the last updated first.
func (c *Client) Conversations(ctx context.Context, filter ConversationFilter) ([]Conversation, error) {
	page, err := c.ConversationPage(ctx, filter)
	return page.Data, err
}

// ConversationPage is Conversations, with the cursor of the next page.
func (c *Client) ConversationPage(ctx context.Context, filter ConversationFilter) (ConversationPage, error) {
	pairs := []string{
		"agent_id", filter.AgentID, "channel_id", filter.ChannelID, "status", strings.Join(filter.Statuses, ","),
		"roots_only", flag(filter.RootsOnly), "limit", positive(int64(filter.Limit)), "cursor", filter.Cursor,
	}
	for _, label := range filter.Labels {
		pairs = append(pairs, "label", label)
	}
	return bare[ConversationPage](ctx, c, http.MethodGet, withQuery(apiPath("conversations"), pairs...), nil)
}

// positive is a number for withQuery, which leaves it out unless it is above zero.
func positive(n int64) string {
	if n <= 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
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

// TerminateTree ends a conversation and all that descend from it.
func (c *Client) TerminateTree(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodPost, apiPath("conversations", id, "terminate")+"?tree=true", nil, nil)
}

// Fork starts a conversation from a copy of an idle one.
type Fork struct {
	Prompt string  `json:"prompt,omitempty" text:"any" doc:"Without one, the fork stays parked until it is prompted."`
	Images []Image `json:"images,omitempty"`
	Title  string  `json:"title,omitempty" doc:"By default, the original's."`
	Queue  bool    `json:"queue,omitempty" doc:"Has the prompt wait for room under the sandbox cap instead of being refused."`
}

// Fork copies an idle conversation: its disk, its agent's memory and its transcript.
func (c *Client) Fork(ctx context.Context, id string, fork Fork) (Launched, error) {
	return bare[Launched](ctx, c, http.MethodPost, apiPath("conversations", id, "fork"), fork)
}

// LabelChange sets labels, and removes those whose value is nil.
type LabelChange struct {
	Labels map[string]*string `json:"labels" doc:"Merged into the conversation's. Null removes one."`
}

// Relabel changes a conversation's labels.
func (c *Client) Relabel(ctx context.Context, id string, change LabelChange) (Conversation, error) {
	return data[Conversation](ctx, c, http.MethodPatch, apiPath("conversations", id, "labels"), change)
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
