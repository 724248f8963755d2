package client

import (
	"context"
	"iter"
	"net/http"
	"time"
)

// TeamChannel is the channel of teammates' conversations.
const TeamChannel = "fountain:team"

// Teammate is an agent with a thread that lasts.
type Teammate struct {
	AgentID      string       `json:"agent_id"`
	Name         string       `json:"name"`
	Agent        Agent        `json:"agent"`
	Conversation Conversation `json:"conversation" doc:"Its current thread."`
	Presence     Presence     `json:"presence"`
	Unread       bool         `json:"unread"`
	UsageTotal   UsageTotal   `json:"usage_total" doc:"Over all of its threads."`
	LastTurn     *LastTurn    `json:"last_turn"`
	Preview      *Preview     `json:"preview"`
	Contact      *Contact     `json:"contact"`
}

// Presence is whether a teammate can take a message.
type Presence struct {
	State string `json:"state" enum:"working,starting,online,asleep,away,machine_offline,failed,offline"`
	Label string `json:"label"`
}

// LastTurn is a teammate's newest turn.
type LastTurn struct {
	ID         string    `json:"id"`
	TurnNumber int64     `json:"turn_number"`
	Prompt     string    `json:"prompt"`
	Status     string    `json:"status"`
	InsertedAt time.Time `json:"inserted_at"`
	Usage      *Usage    `json:"usage"`
}

// Preview is the start of the last thing that was said in a thread.
type Preview struct {
	Kind string  `json:"kind" enum:"you,them,typing"`
	Text *string `json:"text"`
}

// Contact is a teammate's own inbox and phone number.
type Contact struct {
	Email            string     `json:"email"`
	Phone            string     `json:"phone"`
	PromptFromNumber string     `json:"prompt_from_number"`
	PromptOptedOutAt *time.Time `json:"prompt_opted_out_at"`
	InsertedAt       time.Time  `json:"inserted_at"`
}

// NewTeammate puts an agent on the team.
type NewTeammate struct {
	AgentID       string `json:"agent_id"`
	Name          string `json:"name,omitempty" doc:"By default, the agent's."`
	EnvironmentID string `json:"environment_id,omitempty"`
	VaultID       string `json:"vault_id,omitempty"`
}

// TeammateName renames a teammate.
type TeammateName struct {
	Name *string `json:"name" required:"false" doc:"Null or blank is the agent's name."`
}

// TeamMessage is the answer to a message, which is stored by then.
type TeamMessage struct {
	Accepted
	ConversationID string `json:"conversation_id"`
}

// Thread is one of a teammate's conversations.
type Thread struct {
	Conversation
	Current bool `json:"current"`
}

// ContactInput names the phone whose texts are prompts.
type ContactInput struct {
	PromptFromNumber string `json:"prompt_from_number" required:"false" doc:"Your own number, in any common form."`
}

// CommsStatus tells whether teammates can be given email and phone.
type CommsStatus struct {
	Enabled    bool `json:"enabled"`
	Configured bool `json:"configured"`
}

// Team lists the teammates, the last active first.
func (c *Client) Team(ctx context.Context) ([]Teammate, error) {
	return data[[]Teammate](ctx, c, http.MethodGet, apiPath("team"), nil)
}

// Teammate reads one teammate.
func (c *Client) Teammate(ctx context.Context, agentID string) (Teammate, error) {
	return data[Teammate](ctx, c, http.MethodGet, apiPath("team", agentID), nil)
}

// AddTeammate puts an agent on the team, unless it is there.
func (c *Client) AddTeammate(ctx context.Context, mate NewTeammate) (Teammate, error) {
	return data[Teammate](ctx, c, http.MethodPost, apiPath("team"), mate)
}

// RenameTeammate gives a teammate a name, or with "" its agent's.
func (c *Client) RenameTeammate(ctx context.Context, agentID, name string) (Teammate, error) {
	return data[Teammate](ctx, c, http.MethodPatch, apiPath("team", agentID), TeammateName{&name})
}

// RemoveTeammate ends a teammate's thread, schedules and contact. Its transcripts stay.
func (c *Client) RemoveTeammate(ctx context.Context, agentID string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("team", agentID), nil, nil)
}

// MessageTeammate starts a turn in a teammate's thread.
func (c *Client) MessageTeammate(ctx context.Context, agentID string, prompt Prompt) (TeamMessage, error) {
	return bare[TeamMessage](ctx, c, http.MethodPost, apiPath("team", agentID, "messages"), prompt)
}

// Threads lists a teammate's conversations, newest first.
func (c *Client) Threads(ctx context.Context, agentID string) ([]Thread, error) {
	return data[[]Thread](ctx, c, http.MethodGet, apiPath("team", agentID, "conversations"), nil)
}

// StartOver gives a teammate a new thread on the same machine.
func (c *Client) StartOver(ctx context.Context, agentID string) (Teammate, error) {
	return data[Teammate](ctx, c, http.MethodPost, apiPath("team", agentID, "conversations"), nil)
}

// CommsStatus tells whether teammates can be given email and phone.
func (c *Client) CommsStatus(ctx context.Context) (CommsStatus, error) {
	return data[CommsStatus](ctx, c, http.MethodGet, apiPath("team", "comms"), nil)
}

// GiveContact buys a teammate an inbox and a number.
func (c *Client) GiveContact(ctx context.Context, agentID, promptFrom string) (Teammate, error) {
	return data[Teammate](ctx, c, http.MethodPost, apiPath("team", agentID, "contact"), ContactInput{promptFrom})
}

// ChangeContact changes the phone whose texts are a teammate's prompts.
func (c *Client) ChangeContact(ctx context.Context, agentID, promptFrom string) (Teammate, error) {
	return data[Teammate](ctx, c, http.MethodPatch, apiPath("team", agentID, "contact"), ContactInput{promptFrom})
}

// ReleaseContact gives up a teammate's inbox and number.
func (c *Client) ReleaseContact(ctx context.Context, agentID string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("team", agentID, "contact"), nil, nil)
}

// StreamTeam is StreamAll for teammates' threads. Its signals have the Kind "team" or "schedule".
func (c *Client) StreamTeam(ctx context.Context, q EventQuery) iter.Seq2[Event, error] {
	return c.follow(ctx, q.path(apiPath("team", "stream")), q.After)
}
