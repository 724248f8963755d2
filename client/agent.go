package client

import (
	"context"
	"net/http"
	"time"
)

// Agent is a runtime, a model and the instructions that it works under.
type Agent struct {
	ID string `json:"id"`
	AgentSettings
	EnvironmentID     *string   `json:"environment_id"`
	ACP               bool      `json:"acp" doc:"Whether it speaks the Agent Client Protocol. Every runtime does."`
	ConversationCount int64     `json:"conversation_count"`
	AvatarMediaType   *string   `json:"avatar_media_type"`
	InsertedAt        time.Time `json:"inserted_at"`
	UpdatedAt         time.Time `json:"updated_at"`
}

// AgentSettings is the part of an agent that its owner writes.
type AgentSettings struct {
	Name                  string               `json:"name"`
	Description           string               `json:"description"`
	System                string               `json:"system"`
	Runtime               string               `json:"runtime"`
	RuntimeCommand        string               `json:"runtime_command"`
	Model                 string               `json:"model"`
	ModelEndpointID       *string              `json:"model_endpoint_id"`
	SandboxProvider       *string              `json:"sandbox_provider"`
	SandboxMode           string               `json:"sandbox_mode"`
	Skills                []Skill              `json:"skills"`
	MCPServers            map[string]MCPServer `json:"mcp_servers"`
	AllowedVaultIDs       []string             `json:"allowed_vault_ids" nullable:"true"`
	AllowedEnvironmentIDs []string             `json:"allowed_environment_ids" nullable:"true"`
	SpawnVaultIDs         []string             `json:"spawn_vault_ids"`
	PermissionPolicy      map[string]string    `json:"permission_policy"`
	Budget                *Budget              `json:"budget"`
	CheckScript           string               `json:"check_script"`
	Metadata              Metadata             `json:"metadata"`
}

// AgentInput creates an agent, or changes the fields that are present.
type AgentInput struct {
	Name                  Optional[string]               `json:"name,omitzero" doc:"Required at creation; unique among your agents."`
	Description           Optional[string]               `json:"description,omitzero"`
	System                Optional[string]               `json:"system,omitzero" doc:"The system prompt."`
	Runtime               Optional[string]               `json:"runtime,omitzero" doc:"Required at creation; one of the catalog's runtimes."`
	RuntimeCommand        Optional[string]               `json:"runtime_command,omitzero" doc:"The adapter's shell command, for the acp runtime."`
	Model                 Optional[string]               `json:"model,omitzero" doc:"provider/model. Required unless the runtime is acp or shell."`
	ModelEndpointID       Optional[*string]              `json:"model_endpoint_id,omitzero" doc:"A model endpoint that serves the model. Null is the vendor."`
	EnvironmentID         Optional[*string]              `json:"environment_id,omitzero"`
	SandboxProvider       Optional[*string]              `json:"sandbox_provider,omitzero" doc:"Null is the server's default."`
	SandboxMode           Optional[string]               `json:"sandbox_mode,omitzero" doc:"ephemeral (the default) or persistent."`
	Skills                Optional[[]Skill]              `json:"skills,omitzero"`
	MCPServers            Optional[map[string]MCPServer] `json:"mcp_servers,omitzero"`
	AllowedVaultIDs       Optional[[]string]             `json:"allowed_vault_ids,omitzero" nullable:"true" doc:"The vaults that a launch may attach. Null allows any."`
	AllowedEnvironmentIDs Optional[[]string]             `json:"allowed_environment_ids,omitzero" nullable:"true" doc:"The environments that a launch may choose. Null allows any."`
	SpawnVaultIDs         Optional[[]string]             `json:"spawn_vault_ids,omitzero" doc:"The vaults, besides its own, that this agent may give to its children."`
	PermissionPolicy      Optional[map[string]string]    `json:"permission_policy,omitzero" doc:"Maps a tool's title, its kind or default to auto_allow, ask or auto_deny."`
	Budget                Optional[*Budget]              `json:"budget,omitzero" doc:"Binds each of its conversations, with their descendants."`
	CheckScript           Optional[string]               `json:"check_script,omitzero" doc:"Runs after each turn, and fails the turn if it fails."`
	Metadata              Optional[Metadata]             `json:"metadata,omitzero"`
}

// Skill is either inline (Name and Content) or from GitHub (Source, and perhaps Ref and Name).
type Skill struct {
	Name    string `json:"name,omitempty"`
	Content string `json:"content,omitempty" doc:"The text of SKILL.md."`
	Source  string `json:"source,omitempty" doc:"owner/repo on GitHub."`
	Ref     string `json:"ref,omitempty"`
}

// MCPServer is either a command in the sandbox or a URL. ${VAR} in any value
// is replaced at launch.
type MCPServer struct {
	Type    string            `json:"type,omitempty" doc:"stdio, http or sse."`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitzero"`
}

// AgentFilter narrows a list of agents. Empty fields match everything.
type AgentFilter struct {
	Search        string `query:"search" doc:"Part of the name, in any case."`
	Runtime       string `query:"runtime" doc:"A comma list."`
	EnvironmentID string `query:"environment_id" doc:"A comma list; none matches agents with no environment."`
	HasSkills     string `query:"has_skills" enum:"true,false,1,0"`
	HasMCP        string `query:"has_mcp" enum:"true,false,1,0"`
}

// Agents lists agents, newest first.
func (c *Client) Agents(ctx context.Context, filter AgentFilter) ([]Agent, error) {
	path := withQuery("/api/agents", "search", filter.Search, "runtime", filter.Runtime,
		"environment_id", filter.EnvironmentID, "has_skills", filter.HasSkills, "has_mcp", filter.HasMCP)
	return data[[]Agent](ctx, c, http.MethodGet, path, nil)
}

// Agent reads one agent.
func (c *Client) Agent(ctx context.Context, id string) (Agent, error) {
	return data[Agent](ctx, c, http.MethodGet, apiPath("agents", id), nil)
}

// CreateAgent makes an agent.
func (c *Client) CreateAgent(ctx context.Context, input AgentInput) (Agent, error) {
	return data[Agent](ctx, c, http.MethodPost, "/api/agents", input)
}

// UpdateAgent changes the fields that are present in input.
func (c *Client) UpdateAgent(ctx context.Context, id string, input AgentInput) (Agent, error) {
	return data[Agent](ctx, c, http.MethodPatch, apiPath("agents", id), input)
}

// DeleteAgent removes an agent and keeps its conversations.
func (c *Client) DeleteAgent(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("agents", id), nil, nil)
}
