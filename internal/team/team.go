// Package team keeps a team of agents. A teammate is no row of its own: it is an
// agent that has conversations on the team's channel.
package team

import (
	"context"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/audit"
	"fountain/internal/conversation"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Changed is the signal that the roster has changed.
const Changed = "team"

const maxName = 120

var errNoTeammate = fault.Missing("Teammate")

// Service manages teams.
type Service struct {
	*conversation.Engine
	// OnRemove runs when a teammate leaves. Its id is the agent's.
	OnRemove store.Hooks
}

// New returns the service, and makes it part of the engine's and the agents' changes.
func New(engine *conversation.Engine) *Service {
	s := &Service{Engine: engine}
	engine.HostedTools = append(engine.HostedTools, func(_ context.Context, _ *db.Queries, c db.Conversation) (name, path string, err error) {
		if !IsThread(c) {
			return "", "", nil
		}
		return toolsName, "/api/mcp/team/" + c.ID, nil
	})
	// Before the engine's own, which would refuse a teammate that is in a turn.
	engine.Agents.OnDelete = slices.Insert(engine.Agents.OnDelete, 0, func(ctx context.Context, tx *store.Tx, userID, agentID string) error {
		if err := s.Remove(ctx, tx, userID, agentID); !fault.Is(err, fault.NotFound) {
			return err
		}
		return nil
	})
	return s
}

// IsThread reports whether a conversation is a teammate's.
func IsThread(c db.Conversation) bool {
	return db.String(c.ChannelID) == client.TeamChannel && c.AgentID != nil
}

func threadsOf(ctx context.Context, q *db.Queries, userID, agentID string) ([]db.Conversation, error) {
	threads, err := q.ListThreadsOf(ctx, db.ListThreadsOfParams{UserID: userID, ChannelID: new(client.TeamChannel), AgentID: &agentID})
	if err == nil && len(threads) == 0 {
		err = errNoTeammate
	}
	return threads, err
}

// currentOf picks among threads, which are newest first: the newest live one, or else the newest.
func currentOf[T any](threads []T, status func(T) string) T {
	return threads[max(0, slices.IndexFunc(threads, func(thread T) bool { return !conversation.HasEnded(status(thread)) }))]
}

// Current returns a teammate's current thread.
func Current(ctx context.Context, q *db.Queries, userID, agentID string) (db.Conversation, error) {
	threads, err := threadsOf(ctx, q, userID, agentID)
	if err != nil {
		return db.Conversation{}, err
	}
	return currentOf(threads, func(c db.Conversation) string { return c.Status }), nil
}

// Record audits a change to a teammate, and tells those who follow the team.
func (s *Service) Record(ctx context.Context, tx *store.Tx, userID, agentID, action string, metadata map[string]any) error {
	s.Events.Signal(tx, userID, Changed)
	return audit.Record(ctx, tx, audit.Entry{UserID: userID, Action: "team." + action, ResourceType: "agent", ResourceID: agentID, Metadata: metadata})
}

// Add puts an agent on the team and prepares its machine. One that is there stays as it is.
func (s *Service) Add(ctx context.Context, tx *store.Tx, who account.Principal, mate client.NewTeammate) (added bool, err error) {
	if c, err := Current(ctx, tx.Queries, who.UserID, mate.AgentID); err == nil && !conversation.HasEnded(c.Status) {
		return false, nil
	} else if err != nil && !fault.Is(err, fault.NotFound) {
		return false, err
	}
	if err := checkName(mate.Name); err != nil {
		return false, err
	}
	launched, err := s.Launch(ctx, tx, who, conversation.Launch{Launch: client.Launch{
		AgentID: mate.AgentID, Title: mate.Name, EnvironmentID: mate.EnvironmentID, VaultID: mate.VaultID, ChannelID: client.TeamChannel,
	}})
	if err != nil {
		return false, err
	}
	return true, s.Record(ctx, tx, who.UserID, mate.AgentID, "member.added", map[string]any{"conversation_id": launched.Data.ID})
}

func checkName(name string) error {
	problems := fault.Fields{}
	problems.Limit("name", name, maxName)
	return problems.Err()
}

// Rename gives a teammate a name, or with a blank one its agent's.
func (s *Service) Rename(ctx context.Context, tx *store.Tx, userID, agentID, name string) error {
	c, err := Current(ctx, tx.Queries, userID, agentID)
	if err == nil {
		err = checkName(name)
	}
	if err == nil {
		err = s.Retitle(ctx, tx, userID, c.ID, strings.TrimSpace(name), false)
	}
	if err != nil {
		return err
	}
	return s.Record(ctx, tx, userID, agentID, "renamed", map[string]any{"conversation_id": c.ID})
}

// Remove takes an agent off the team. Its threads end, and become ordinary conversations.
func (s *Service) Remove(ctx context.Context, tx *store.Tx, userID, agentID string) error {
	threads, err := threadsOf(ctx, tx.Queries, userID, agentID)
	for i := 0; i < len(threads) && err == nil; i++ {
		if err = s.Terminate(ctx, tx, account.Principal{UserID: userID}, threads[i].ID); err == nil {
			err = tx.LeaveChannel(ctx, db.LeaveChannelParams{UserID: userID, ID: threads[i].ID})
		}
	}
	if err == nil {
		err = s.OnRemove.Run(ctx, tx, userID, agentID)
	}
	if err != nil {
		return err
	}
	return s.Record(ctx, tx, userID, agentID, "member.removed", nil)
}

// StartOver gives a teammate a new thread, on the same machine if it still has one.
func (s *Service) StartOver(ctx context.Context, tx *store.Tx, userID, agentID string) error {
	old, err := Current(ctx, tx.Queries, userID, agentID)
	if err != nil {
		return err
	}
	c, err := s.Succeed(ctx, tx, old, false)
	if err != nil {
		return err
	}
	return s.Record(ctx, tx, userID, agentID, "conversation.rotated", map[string]any{"conversation_id": c.ID, "previous_conversation_id": old.ID})
}

// Message prompts a teammate, in a new thread if its last has ended.
func (s *Service) Message(ctx context.Context, tx *store.Tx, userID, agentID string, in conversation.Input) (sent client.TeamMessage, err error) {
	c, err := Current(ctx, tx.Queries, userID, agentID)
	if err == nil && conversation.HasEnded(c.Status) {
		s.Events.Signal(tx, userID, Changed)
		c, err = s.Succeed(ctx, tx, c, in.Queue)
	}
	if err != nil {
		return sent, err
	}
	sent.ConversationID = c.ID
	sent.Accepted, err = s.Prompt(ctx, tx, account.Principal{UserID: userID}, c.ID, in)
	return sent, err
}
