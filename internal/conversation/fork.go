package conversation

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/fault"
	"fountain/internal/machine"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Fork starts a conversation from a copy of an idle one's disk, agent's memory and transcript.
func (e *Engine) Fork(ctx context.Context, tx *store.Tx, who account.Principal, id, title string, in Input) (forked client.Launched, err error) {
	source, err := Get(ctx, tx.Queries, who, id)
	if err != nil {
		return forked, err
	}
	problems := fault.Fields{}
	if problems.Limit("title", title, maxTitle); len(problems) > 0 {
		return forked, problems
	}
	home, err := forkable(ctx, tx.Queries, source)
	if err != nil {
		return forked, err
	}
	c, err := e.insertFork(ctx, tx, source, home)
	if err != nil {
		return forked, err
	}
	err = e.change(ctx, tx, c, func(r *record) error {
		if err := r.copyFrom(source); err != nil {
			return err
		}
		r.Title = db.Null(cmp.Or(strings.TrimSpace(title), db.String(source.Title)))
		r.stage("fork", done, payload{"conversation_id": source.ID, "turn_count": source.TurnCount})
		if forked.Meta.TurnID, err = r.acceptFirst(in); err != nil {
			return err
		}
		return r.audit("forked", map[string]any{"forked_from": source.ID, "sandbox_id": r.SandboxID})
	})
	if err == nil {
		forked.Data, err = e.Show(ctx, tx.Queries, who, c.ID)
	}
	return forked, err
}

// forkable returns the sandbox of a conversation that can be forked now.
func forkable(ctx context.Context, q *db.Queries, c db.Conversation) (db.Sandbox, error) {
	sb, err := machine.Get(ctx, q, c.UserID, c.SandboxID)
	if err != nil {
		return sb, err
	}
	sharing, err := liveOn(ctx, q, c.UserID, sb.ID)
	if err != nil {
		return sb, err
	}
	busy, err := hasOpenTurn(ctx, q, c)
	switch {
	case err != nil:
		return sb, err
	case HasEnded(c.Status):
		return sb, errEnded
	case busy:
		return sb, fault.New(errBusy.Kind, errBusy.Code, "Only an idle conversation can be forked. Wait for its turn to end, or interrupt it.")
	case sb.Status == machine.Pending:
		return sb, errProvisioning
	case machine.Dead(sb.Status):
		return sb, fault.New(fault.Conflict, "sandbox_not_ready", "The conversation's sandbox is gone, so there is no disk to copy.").With("status", sb.Status)
	case len(sharing) > 1:
		return sb, fault.New(fault.Conflict, "sandbox_shared", "Other conversations share this sandbox, so it cannot be forked.")
	}
	return sb, nil
}

// insertFork stores the root of a new tree, which is bound as its source is.
func (e *Engine) insertFork(ctx context.Context, tx *store.Tx, source db.Conversation, home db.Sandbox) (db.Conversation, error) {
	c := rootLike(source)
	c.ForkedFrom, c.ChannelID = &source.ID, nil
	a, err := e.agentOf(ctx, tx.Queries, c)
	if err != nil {
		return c, err
	}
	if err := e.admit(ctx, tx, c, a); err != nil {
		return c, err
	}
	budgets, err := budgetsOf(ctx, tx.Queries, source)
	if err != nil {
		return c, err
	}
	limits := []*client.Budget{a.Budget}
	for _, b := range budgets {
		limits = append(limits, new(limitOf(b)))
	}
	sb, err := e.machines.Fork(ctx, tx, home)
	if err != nil {
		return c, err
	}
	return e.insert(ctx, tx, c, sb, stricter(limits...))
}

// copyFrom gives a new conversation another's past. No hook sees it, so it causes no charge and no webhook.
func (r *record) copyFrom(source db.Conversation) error {
	prefix := uuid.NewString()[:13]
	if err := r.tx.CopyTurns(r.ctx, db.CopyTurnsParams{UserID: r.UserID, ConversationID: source.ID, ForkID: r.ID, Prefix: prefix}); err != nil {
		return err
	}
	if err := r.tx.CopyTurnImages(r.ctx, db.CopyTurnImagesParams{UserID: r.UserID, ConversationID: source.ID, Prefix: prefix}); err != nil {
		return err
	}
	if err := r.tx.CopyEvents(r.ctx, db.CopyEventsParams{UserID: r.UserID, ConversationID: source.ID, ForkID: r.ID, Prefix: prefix}); err != nil {
		return err
	}
	r.TurnCount, r.CanSteer, r.OauthRefused = source.TurnCount, source.CanSteer, source.OauthRefused
	if r.TurnCount > 0 {
		r.Status = client.StatusIdle
	}
	if r.RuntimeSessionID = source.RuntimeSessionID; db.String(source.SessionSandboxID) == source.SandboxID {
		r.SessionSandboxID = new(r.SandboxID)
	}
	// The disk may hold values that were rotated since.
	secrets, err := r.engine.knownSecrets(r.ctx, r.tx.Queries, r.UserID, source.ID)
	if err != nil {
		return err
	}
	if _, err := r.rememberSecrets(secrets); err != nil {
		return err
	}
	return r.setLabels(Labels(source))
}
