package conversation

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/fault"
	"fountain/internal/runner"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

var statuses = []string{client.StatusPending, client.StatusRunning, client.StatusIdle, client.StatusFailed, client.StatusTerminated}

// checkStatuses returns the statuses that a filter asks for, which are all of them if it names none.
func checkStatuses(asked, known []string) ([]string, error) {
	if len(asked) == 0 {
		return known, nil
	}
	if slices.ContainsFunc(asked, func(status string) bool { return !slices.Contains(known, status) }) {
		return nil, fault.New(fault.BadRequest, "invalid_status", "status must be a comma list of %s.", strings.Join(known, ", "))
	}
	return asked, nil
}

// Show returns a conversation as the API shows it.
func (e *Engine) Show(ctx context.Context, q *db.Queries, who account.Principal, id string) (client.Conversation, error) {
	row, err := q.ShowConversation(ctx, db.ShowConversationParams{UserID: who.UserID, ID: id})
	if err != nil {
		return client.Conversation{}, store.OrMissing(err, kind)
	}
	if !visible(who, row.Conversation.Lineage) {
		return client.Conversation{}, fault.Missing(kind)
	}
	return e.show(ctx, q, &row)
}

// MaxPage is the most conversations in a page of the list.
const MaxPage = 500

// List returns a tenant's conversations, the last updated first.
func (e *Engine) List(ctx context.Context, q *db.Queries, userID string, filter client.ConversationFilter) (page client.ConversationPage, err error) {
	rows, err := listRows(ctx, q, userID, filter)
	if limit := min(filter.Limit, MaxPage); limit > 0 && len(rows) > limit {
		rows = rows[:limit]
		last := rows[limit-1].Conversation
		page.Meta = client.ConversationPageMeta{HasMore: true, NextCursor: new(fmt.Sprintf("%d_%s", int64(last.UpdatedAt), last.ID))}
	}
	page.Data = make([]client.Conversation, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		page.Data[i], err = e.show(ctx, q, (*db.ShowConversationRow)(&rows[i]))
	}
	return page, err
}

// listRows returns one row more than the filter's limit, if there is one.
func listRows(ctx context.Context, q *db.Queries, userID string, filter client.ConversationFilter) ([]db.ListConversationsRow, error) {
	wanted, err := checkStatuses(filter.Statuses, statuses)
	if err != nil {
		return nil, err
	}
	p := db.ListConversationsParams{
		UserID: userID, AgentID: db.Null(filter.AgentID), ChannelID: db.Null(filter.ChannelID), RootsOnly: filter.RootsOnly,
		Statuses: db.List(wanted), BeforeAt: math.MaxInt64, Most: math.MaxInt64,
	}
	if filter.Limit > 0 {
		p.Most = int64(min(filter.Limit, MaxPage)) + 1
	}
	if filter.Cursor != "" {
		if _, err := fmt.Sscanf(filter.Cursor, "%d_%s", (*int64)(&p.BeforeAt), &p.BeforeID); err != nil || p.BeforeAt <= 0 {
			return nil, fault.New(fault.BadRequest, "invalid_cursor", "cursor must be the next_cursor of an earlier page.")
		}
	}
	if len(filter.Labels) == 0 {
		return q.ListConversations(ctx, p)
	}
	if len(filter.Labels) > maxLabels || slices.ContainsFunc(filter.Labels, func(label string) bool { return !strings.Contains(label, ":") }) {
		return nil, fault.New(fault.BadRequest, "invalid_label", "Each label must be key:value, and there may be at most %d.", maxLabels)
	}
	labelled, err := q.ListLabelledConversations(ctx, db.ListLabelledConversationsParams{
		UserID: userID, Label: filter.Labels[0], Labels: db.List(filter.Labels), AgentID: p.AgentID, ChannelID: p.ChannelID,
		RootsOnly: p.RootsOnly, Statuses: p.Statuses, BeforeAt: p.BeforeAt, BeforeID: p.BeforeID, Most: p.Most,
	})
	rows := make([]db.ListConversationsRow, len(labelled))
	for i, row := range labelled {
		rows[i] = db.ListConversationsRow(row)
	}
	return rows, err
}

func (e *Engine) show(ctx context.Context, q *db.Queries, row *db.ShowConversationRow) (client.Conversation, error) {
	c := &row.Conversation
	policy, err := decode[map[string]string](db.String(c.PermissionPolicy))
	repositories, repositoriesErr := decode[[]client.Repository](c.Repositories)
	on, runnerErr := runner.Of(ctx, q, c.UserID, row.SandboxName)
	access := "owner"
	if !c.ApiAccess {
		access = "none"
	}
	return client.Conversation{
		ID: c.ID, Status: c.Status, Runtime: c.Runtime, ACP: true, Title: c.Title, FirstPrompt: row.FirstPrompt,
		AgentID: c.AgentID, VaultID: c.VaultID, EnvironmentID: c.EnvironmentID, SandboxID: c.SandboxID,
		Sandbox: client.SandboxSummary{
			ID: c.SandboxID, SpriteName: row.SandboxName, Status: row.SandboxStatus, Provider: row.Provider, Mode: row.Mode,
			AgentID: row.SandboxAgentID, EnvironmentID: row.SandboxEnvironmentID, VaultID: row.SandboxVaultID,
			URL: e.urlOf(c.SandboxID, row.SandboxStatus), Runner: on,
		},
		Repositories: append([]client.Repository{}, repositories...), Cwd: db.Null(c.Cwd),
		SandboxAPIAccess: access, PermissionPolicy: policy, RuntimeSessionID: c.RuntimeSessionID, ChannelID: c.ChannelID,
		ForkedFrom: c.ForkedFrom, Labels: Labels(*c), TerminateWhenDone: c.TerminateWhenDone,
		ParentConversationID: c.ParentID, Depth: depth(c.Lineage), Source: c.Source, TurnCount: c.TurnCount,
		LastActiveAt: c.LastActiveAt.Time(), LastReadAt: c.LastReadAt.TimeOrNil(), Unread: c.LastActiveAt > c.LastReadAt,
		UsageTotal: client.UsageTotal{Input: c.InputTokens, Output: c.OutputTokens},
		InsertedAt: c.InsertedAt.Seconds(), UpdatedAt: c.UpdatedAt.Seconds(),
	}, errors.Join(err, repositoriesErr, runnerErr)
}

// Turns lists the turns of a conversation that have started, in order.
func Turns(ctx context.Context, q *db.Queries, who account.Principal, id string) ([]client.Turn, error) {
	if _, err := Get(ctx, q, who, id); err != nil {
		return nil, err
	}
	rows, err := q.ListTurns(ctx, db.ListTurnsParams{UserID: who.UserID, ConversationID: id})
	return showTurns(rows), err
}

func showTurns(rows []db.Turn) []client.Turn {
	turns := make([]client.Turn, len(rows))
	for i, row := range rows {
		turns[i] = ShowTurn(row)
	}
	return turns
}

// Turn returns one turn, which may not have started yet. The id "latest" names the last one that was accepted.
func Turn(ctx context.Context, q *db.Queries, who account.Principal, id, turnID string) (client.Turn, error) {
	c, err := Get(ctx, q, who, id)
	if err != nil {
		return client.Turn{}, err
	}
	if turnID == "latest" {
		turn, err := LatestTurn(ctx, q, c)
		return ShowTurn(turn), store.OrMissing(err, "turn")
	}
	turn, err := getTurn(ctx, q, c, turnID)
	return ShowTurn(turn), err
}

// LatestTurn returns the last turn that a conversation accepted, or "no rows".
func LatestTurn(ctx context.Context, q *db.Queries, c db.Conversation) (db.Turn, error) {
	waiting, err := pendingTurns(ctx, q, c)
	switch {
	case err != nil:
		return db.Turn{}, err
	case len(waiting) > 0:
		return waiting[len(waiting)-1], nil
	}
	// Not by c's count: a turn may have started since that was read.
	return q.GetLastTurn(ctx, db.GetLastTurnParams{UserID: c.UserID, ConversationID: c.ID})
}

// ShowTurn returns a turn as the API shows it.
func ShowTurn(t db.Turn) client.Turn {
	turn := client.Turn{
		ID: t.ID, TurnNumber: orZero(t.TurnNumber), Prompt: t.Prompt, Status: t.Status, Origin: t.Origin, Copied: t.Copied,
		Reply: t.Reply, Failure: t.Failure, ExitCode: t.ExitCode, ImageCount: t.ImageCount,
		StartedAt: t.StartedAt.SecondsOrNil(), EndedAt: t.EndedAt.SecondsOrNil(), InsertedAt: t.InsertedAt.Seconds(),
	}
	if t.InputTokens != nil || t.OutputTokens != nil {
		turn.Usage = &client.Usage{Input: orZero(t.InputTokens), Output: orZero(t.OutputTokens), CacheRead: t.CacheReadTokens, CacheWrite: t.CacheWriteTokens}
	}
	return turn
}

func orZero(n *int64) int64 {
	if n == nil {
		return 0
	}
	return *n
}

// Image returns one of the images of a turn's prompt, counting from zero.
func Image(ctx context.Context, q *db.Queries, who account.Principal, id, turnID string, position int64) (mediaType string, data []byte, err error) {
	if _, err := Get(ctx, q, who, id); err != nil {
		return "", nil, err
	}
	image, err := q.GetTurnImage(ctx, db.GetTurnImageParams{UserID: who.UserID, ConversationID: id, TurnID: turnID, Position: position})
	return image.MediaType, image.Data, store.OrMissing(err, "image")
}
