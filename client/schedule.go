package client

import (
	"context"
	"net/http"
	"time"
)

// Schedule sends an agent a prompt at set times.
type Schedule struct {
	ID      string `json:"id"`
	AgentID string `json:"agent_id"`
	ScheduleSettings
	NextRunAt          *time.Time `json:"next_run_at"`
	LastRunAt          *time.Time `json:"last_run_at"`
	LastConversationID *string    `json:"last_conversation_id"`
	LastError          *string    `json:"last_error" doc:"Why the last run did not start, or how its turn failed."`
	InsertedAt         time.Time  `json:"inserted_at"`
	UpdatedAt          time.Time  `json:"updated_at"`
}

// ScheduleSettings is the part of a schedule that its owner writes.
type ScheduleSettings struct {
	Name              *string           `json:"name"`
	Cron              string            `json:"cron"`
	Timezone          string            `json:"timezone"`
	Prompt            string            `json:"prompt"`
	OneOff            bool              `json:"one_off"`
	Enabled           bool              `json:"enabled"`
	EnvironmentID     *string           `json:"environment_id,omitempty"`
	VaultID           *string           `json:"vault_id,omitempty"`
	Title             string            `json:"title,omitempty"`
	Repositories      []Repository      `json:"repositories,omitempty"`
	Cwd               string            `json:"cwd,omitempty"`
	PermissionPolicy  map[string]string `json:"permission_policy,omitempty"`
	Budget            *Budget           `json:"budget,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	TerminateWhenDone bool              `json:"terminate_when_done,omitempty"`
	SandboxAPIAccess  string            `json:"sandbox_api_access,omitempty"`
}

// ScheduleInput creates a schedule, or changes the fields that are present.
type ScheduleInput struct {
	Name              Optional[*string]           `json:"name,omitzero"`
	Cron              Optional[string]            `json:"cron,omitzero" doc:"Five fields, or a name such as @daily. Required at creation."`
	Timezone          Optional[string]            `json:"timezone,omitzero" doc:"An IANA name; UTC by default."`
	Prompt            Optional[string]            `json:"prompt,omitzero" doc:"Required at creation."`
	OneOff            Optional[bool]              `json:"one_off,omitzero" doc:"Runs in a new conversation each time, not in the thread."`
	Enabled           Optional[bool]              `json:"enabled,omitzero"`
	EnvironmentID     Optional[*string]           `json:"environment_id,omitzero" doc:"This and the rest are as on a launch, for one-off runs. The environment and the vault are by default the teammate's."`
	VaultID           Optional[*string]           `json:"vault_id,omitzero"`
	Title             Optional[string]            `json:"title,omitzero"`
	Repositories      Optional[[]Repository]      `json:"repositories,omitzero"`
	Cwd               Optional[string]            `json:"cwd,omitzero"`
	PermissionPolicy  Optional[map[string]string] `json:"permission_policy,omitzero"`
	Budget            Optional[*Budget]           `json:"budget,omitzero"`
	Labels            Optional[map[string]string] `json:"labels,omitzero"`
	TerminateWhenDone Optional[bool]              `json:"terminate_when_done,omitzero"`
	SandboxAPIAccess  Optional[string]            `json:"sandbox_api_access,omitzero"`
}

// Schedules lists an agent's schedules, or with "" everyone's, the soonest first.
func (c *Client) Schedules(ctx context.Context, agentID string) ([]Schedule, error) {
	if agentID == "" {
		return data[[]Schedule](ctx, c, http.MethodGet, apiPath("team", "schedules"), nil)
	}
	return data[[]Schedule](ctx, c, http.MethodGet, apiPath("team", agentID, "schedules"), nil)
}

// Schedule reads one schedule.
func (c *Client) Schedule(ctx context.Context, agentID, id string) (Schedule, error) {
	return data[Schedule](ctx, c, http.MethodGet, apiPath("team", agentID, "schedules", id), nil)
}

// CreateSchedule makes a schedule.
func (c *Client) CreateSchedule(ctx context.Context, agentID string, input ScheduleInput) (Schedule, error) {
	return data[Schedule](ctx, c, http.MethodPost, apiPath("team", agentID, "schedules"), input)
}

// UpdateSchedule changes the fields that are present in input.
func (c *Client) UpdateSchedule(ctx context.Context, agentID, id string, input ScheduleInput) (Schedule, error) {
	return data[Schedule](ctx, c, http.MethodPatch, apiPath("team", agentID, "schedules", id), input)
}

// DeleteSchedule removes a schedule.
func (c *Client) DeleteSchedule(ctx context.Context, agentID, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("team", agentID, "schedules", id), nil, nil)
}

// RunSchedule runs a schedule now, apart from its times.
func (c *Client) RunSchedule(ctx context.Context, agentID, id string) (TeamMessage, error) {
	return bare[TeamMessage](ctx, c, http.MethodPost, apiPath("team", agentID, "schedules", id, "run"), nil)
}
