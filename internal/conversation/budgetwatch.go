package conversation

import (
	"context"
	"slices"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/machine"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// watchBudgets takes up the budgets that an earlier server was watching.
func (e *Engine) watchBudgets(ctx context.Context, _ <-chan struct{}) error {
	watched, err := e.Store.Read().ListWatchedBudgets(ctx)
	for _, b := range watched {
		e.watchBudget(b.UserID, b.ConversationID)
	}
	return err
}

// watchBudget stops a budget's conversations when it runs out.
func (e *Engine) watchBudget(userID, id string) {
	e.watchers.Poke(id, func(ctx context.Context, pokes <-chan struct{}) error {
		for {
			found, err := readBudgets(ctx, e.Store.Read(), userID, id)
			if err != nil || len(found) == 0 || !found[0].Watched {
				return err
			}
			b := found[0]
			if limit := exhausted(b); limit != "" {
				e.stopBudget(userID, id, limit)
				return nil
			}
			left := (b.MaxSeconds*microsecondsPerSecond - b.Microseconds) / max(1, b.Running)
			select {
			case <-time.After(time.Duration(min(left+1, time.Minute.Microseconds())) * time.Microsecond):
			case <-pokes:
			case <-ctx.Done():
				return nil
			}
		}
	})
}

// stopBudget ends the turns and processes of every conversation under a budget.
func (e *Engine) stopBudget(userID, id, limit string) {
	e.watchers.Poke("stop "+id, func(ctx context.Context, _ <-chan struct{}) error {
		return e.Store.Write(ctx, userID, func(tx *store.Tx) error {
			found, err := readBudgets(ctx, tx.Queries, userID, id)
			if err != nil || len(found) == 0 || found[0].StoppedFor != nil {
				return err
			}
			b := found[0]
			b.StoppedFor = &limit
			if err := e.saveBudget(ctx, tx, b); err != nil {
				return err
			}
			tree, err := tx.ListConversationTree(ctx, db.ListConversationTreeParams{UserID: userID, RootID: b.RootID})
			for i := 0; i < len(tree) && err == nil; i++ {
				if node := tree[i]; strings.Contains(node.Lineage, id) && !HasEnded(node.Status) {
					err = e.halt(ctx, tx, b, node.ID, node.SandboxID)
				}
			}
			return err
		})
	})
}

// halt stops one conversation under a spent budget. Its disk is kept, so that its work can be fetched.
func (e *Engine) halt(ctx context.Context, tx *store.Tx, b db.Budget, id, sandboxID string) error {
	message := overBudget(b, *b.StoppedFor).Message
	err := e.changeAs(ctx, tx, account.Principal{UserID: b.UserID}, id, func(r *record) error {
		if err := r.abandonTurns(outcome{status: client.TurnFailed, reason: message, stopReason: "budget"}); err != nil {
			return err
		}
		if err := r.dropAdapter(); err != nil {
			return err
		}
		if err := r.audit("budget_exhausted", map[string]any{"limit": b.StoppedFor, "budget_conversation_id": b.ConversationID}); err != nil {
			return err
		}
		if sb, err := r.sandbox(); err != nil {
			return err
		} else if sb.Status == machine.Pending { // it has done no work
			return r.terminate(payload{"event": "budget", "message": message})
		}
		return r.advance()
	})
	if err != nil {
		return err
	}
	sb, err := machine.Get(ctx, tx.Queries, b.UserID, sandboxID)
	if err != nil || (sb.Status != machine.Ready && sb.Status != machine.Starting) {
		return err
	}
	live, err := liveOn(ctx, tx.Queries, b.UserID, sb.ID)
	provider, enabled := e.machines.Provider(sb.Provider)
	if err != nil || !enabled || !provider.Capabilities().Suspend || slices.ContainsFunc(live, func(c db.Conversation) bool { return c.ID != id }) {
		return err
	}
	return e.machines.Park(ctx, tx, sb, "budget", message)
}
