package team

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/conversation"
	"fountain/internal/machine"
	"fountain/internal/store/db"
)

const previewLength = 300

// Roster lists the teammates, the last active first, in four queries however many there are.
func (s *Service) Roster(ctx context.Context, q *db.Queries, userID string) ([]client.Teammate, error) {
	return s.roster(ctx, q, userID, "")
}

// Get returns one teammate.
func (s *Service) Get(ctx context.Context, q *db.Queries, userID, agentID string) (client.Teammate, error) {
	mates, err := s.roster(ctx, q, userID, agentID)
	if err != nil || len(mates) == 0 {
		return client.Teammate{}, cmp.Or[error](err, errNoTeammate)
	}
	return mates[0], nil
}

func (s *Service) roster(ctx context.Context, q *db.Queries, userID, onlyAgent string) ([]client.Teammate, error) {
	threads, err := s.List(ctx, q, userID, client.ConversationFilter{ChannelID: client.TeamChannel, AgentID: onlyAgent})
	if err != nil {
		return nil, err
	}
	byAgent := map[string][]*client.Conversation{}
	for i, thread := range threads.Data {
		byAgent[db.String(thread.AgentID)] = append(byAgent[db.String(thread.AgentID)], &threads.Data[i])
	}
	agents, err := s.Agents.List(ctx, q, userID, client.AgentFilter{})
	if err != nil {
		return nil, err
	}
	mates := make([]client.Teammate, 0, len(byAgent))
	for _, a := range agents {
		if own := byAgent[a.ID]; own != nil {
			mates = append(mates, teammate(a, own))
		}
	}
	slices.SortStableFunc(mates, func(a, b client.Teammate) int {
		return b.Conversation.LastActiveAt.Compare(a.Conversation.LastActiveAt)
	})
	if err := addLastTurns(ctx, q, userID, mates); err != nil {
		return nil, err
	}
	return mates, addContacts(ctx, q, userID, mates)
}

func teammate(a client.Agent, threads []*client.Conversation) client.Teammate {
	slices.SortStableFunc(threads, func(a, b *client.Conversation) int { return b.InsertedAt.Compare(a.InsertedAt) })
	c := currentOf(threads, func(c *client.Conversation) string { return c.Status })
	mate := client.Teammate{AgentID: a.ID, Name: cmp.Or(db.String(c.Title), a.Name), Agent: a, Conversation: *c, Presence: presence(c), Unread: c.Unread && c.TurnCount > 0}
	for _, thread := range threads {
		mate.UsageTotal.Input += thread.UsageTotal.Input
		mate.UsageTotal.Output += thread.UsageTotal.Output
	}
	return mate
}

func presence(c *client.Conversation) client.Presence {
	is := func(state, label string) client.Presence { return client.Presence{State: state, Label: label} }
	switch sandbox := c.Sandbox.Status; {
	case c.Status == client.StatusRunning:
		return is("working", "working")
	case c.Status == client.StatusFailed:
		return is("failed", "offline · failed")
	case c.Status == client.StatusTerminated:
		return is("offline", "offline · new computer on message")
	case c.Status == client.StatusPending && sandbox == machine.Ready:
		return is("online", "ready · waiting for a turn")
	case c.Status == client.StatusPending && (sandbox == machine.Pending || sandbox == machine.Starting):
		return is("starting", "starting computer")
	case c.Sandbox.Runner != nil && !c.Sandbox.Runner.Online && !machine.Dead(sandbox):
		return is("machine_offline", "machine offline · wakes when the runner reconnects")
	case sandbox == machine.Ready || sandbox == machine.Starting:
		return is("online", "online")
	case sandbox == machine.Suspended:
		return is("asleep", "asleep · wakes on message")
	}
	return is("away", "away · wakes on message")
}

func addLastTurns(ctx context.Context, q *db.Queries, userID string, mates []client.Teammate) error {
	ids, byThread := make([]string, len(mates)), map[string]*client.Teammate{}
	for i, mate := range mates {
		ids[i], byThread[mate.Conversation.ID] = mate.Conversation.ID, &mates[i]
	}
	turns, err := q.ListLastTurns(ctx, db.ListLastTurnsParams{UserID: userID, ConversationIds: db.List(ids)})
	for _, row := range turns {
		mate, turn := byThread[row.ConversationID], conversation.ShowTurn(db.Turn{TurnNumber: row.TurnNumber, InputTokens: row.InputTokens, OutputTokens: row.OutputTokens})
		mate.LastTurn = &client.LastTurn{ID: row.ID, TurnNumber: turn.TurnNumber, Prompt: row.Prompt, Status: row.Status, InsertedAt: row.InsertedAt.Seconds(), Usage: turn.Usage}
		switch {
		case row.Status == client.TurnRunning:
			mate.Preview = &client.Preview{Kind: "typing"}
		case row.ReplyStart != "":
			mate.Preview = &client.Preview{Kind: "them", Text: &row.ReplyStart}
		default:
			mate.Preview = &client.Preview{Kind: "you", Text: new(start(row.Prompt, previewLength))}
		}
	}
	return err
}

func addContacts(ctx context.Context, q *db.Queries, userID string, mates []client.Teammate) error {
	contacts, err := q.ListContacts(ctx, userID)
	for _, c := range contacts {
		if i := slices.IndexFunc(mates, func(mate client.Teammate) bool { return mate.AgentID == c.AgentID }); i >= 0 && c.Ready {
			mates[i].Contact = &client.Contact{
				Email: c.Email, Phone: c.Phone, PromptFromNumber: c.PromptFromNumber, PromptOptedOutAt: c.OptedOutAt.SecondsOrNil(), InsertedAt: c.InsertedAt.Seconds(),
			}
		}
	}
	return err
}

// start returns at most so many characters of text.
func start(text string, characters int) string { return fmt.Sprintf("%.*s", characters, text) }

// Threads lists a teammate's conversations, newest first.
func (s *Service) Threads(ctx context.Context, q *db.Queries, userID, agentID string) ([]client.Thread, error) {
	rows, err := threadsOf(ctx, q, userID, agentID)
	threads := make([]client.Thread, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		threads[i].Current = rows[i].ID == currentOf(rows, func(c db.Conversation) string { return c.Status }).ID
		threads[i].Conversation, err = s.Show(ctx, q, account.Principal{UserID: userID}, rows[i].ID)
	}
	return threads, err
}
