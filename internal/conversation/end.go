package conversation

import (
	"context"
	"strings"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/machine"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Terminate ends a conversation for good. Its sandbox goes too, unless it is
// persistent or another conversation is on it.
func (e *Engine) Terminate(ctx context.Context, tx *store.Tx, who account.Principal, id string) error {
	return e.changeAs(ctx, tx, who, id, func(r *record) error {
		if HasEnded(r.Status) {
			return nil
		}
		if err := r.terminate(nil); err != nil {
			return err
		}
		return r.audit("terminated", nil)
	})
}

// TerminateTree terminates a conversation and all that descend from it.
func (e *Engine) TerminateTree(ctx context.Context, tx *store.Tx, who account.Principal, id string) error {
	tree, err := treeOf(ctx, tx.Queries, who, id)
	for i := 0; i < len(tree) && err == nil; i++ {
		if node := tree[i]; strings.Contains(node.Lineage, id) && !HasEnded(node.Status) {
			err = e.Terminate(ctx, tx, who, node.ID)
		}
	}
	return err
}

func (r *record) terminate(data payload) error {
	if HasEnded(r.Status) {
		return nil
	}
	if err := r.end(client.StatusTerminated, outcome{status: client.TurnInterrupted, reason: "The conversation was terminated."}); err != nil {
		return err
	}
	r.stage("terminate", done, data)
	sb, err := r.sandbox()
	if err != nil || sb.Mode == machine.Persistent {
		return err
	}
	sharing, err := liveOn(r.ctx, r.tx.Queries, r.UserID, sb.ID)
	if err != nil || len(sharing) > 1 {
		return err
	}
	return r.engine.machines.Retire(r.ctx, r.tx, sb)
}

// end gives the conversation a final status.
func (r *record) end(status string, running outcome) error {
	if err := r.abandonTurns(running); err != nil {
		return err
	}
	r.Status = status
	if err := r.dropAdapter(); err != nil {
		return err
	}
	return r.tx.DeleteConversationSecrets(r.ctx, db.DeleteConversationSecretsParams{UserID: r.UserID, ConversationID: r.ID})
}

// dropAdapter forgets the conversation's adapter and revokes its token. If the
// process still runs, the session kills it.
func (r *record) dropAdapter() error {
	dropped, err := r.tx.DeleteAdapter(r.ctx, db.DeleteAdapterParams{UserID: r.UserID, ConversationID: r.ID})
	if err != nil || dropped == 0 {
		return err
	}
	r.adapterDropped = true
	r.tellSession()
	return r.engine.Accounts.RevokeSandboxKeys(r.ctx, r.tx, r.UserID, r.ID)
}

// Delete terminates a conversation and removes it with its turns and events.
func (e *Engine) Delete(ctx context.Context, tx *store.Tx, who account.Principal, id string) error {
	var gone db.Conversation
	err := e.changeAs(ctx, tx, who, id, func(r *record) error {
		gone = r.Conversation
		if err := r.terminate(nil); err != nil {
			return err
		}
		return r.audit("deleted", nil)
	})
	if err != nil {
		return err
	}
	if err := e.OnDelete.Run(ctx, tx, who.UserID, id); err != nil {
		return err
	}
	if err := e.Events.Purge(ctx, tx, who.UserID, id); err != nil {
		return err
	}
	e.Events.Signal(tx, who.UserID, ListChanged)
	e.Events.Signal(tx, id, Ended)
	if err := tx.CountAgentConversation(ctx, db.CountAgentConversationParams{UserID: who.UserID, ID: db.String(gone.AgentID), Change: -1}); err != nil {
		return err
	}
	if err := tx.DeleteConversation(ctx, db.DeleteConversationParams{UserID: who.UserID, ID: id}); err != nil || !gone.Budgeted {
		return err
	}
	return tx.DeleteOrphanedBudgets(ctx, db.DeleteOrphanedBudgetsParams{UserID: who.UserID, RootID: gone.RootID})
}

// MarkRead clears a conversation's unread mark.
func (e *Engine) MarkRead(ctx context.Context, tx *store.Tx, who account.Principal, id string) error {
	return e.changeAs(ctx, tx, who, id, func(r *record) error {
		r.LastReadAt = max(db.Now(), r.LastActiveAt)
		return nil
	})
}

// Retitle gives a conversation a title, or none. With onlyUntitled, it keeps one that is there.
func (e *Engine) Retitle(ctx context.Context, tx *store.Tx, userID, id, title string, onlyUntitled bool) error {
	return e.changeAs(ctx, tx, account.Principal{UserID: userID}, id, func(r *record) error {
		if r.Title == nil || !onlyUntitled {
			r.Title = db.Null(db.Text(title))
		}
		return nil
	})
}
