package conversation

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/egress"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const microsecondsPerSecond = 1e6

// stricter returns the lowest of each limit. A nil budget has none.
func stricter(budgets ...*client.Budget) (lowest client.Budget) {
	lower := func(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }
	for _, b := range budgets {
		if b != nil {
			lowest = client.Budget{
				Tokens: lower(lowest.Tokens, b.Tokens), Seconds: lower(lowest.Seconds, b.Seconds), Conversations: lower(lowest.Conversations, b.Conversations),
			}
		}
	}
	return lowest
}

func limitOf(b db.Budget) client.Budget {
	return client.Budget{Tokens: b.MaxTokens, Seconds: b.MaxSeconds, Conversations: b.MaxConversations}
}

// readBudgets returns budgets with their time counted up to now.
func readBudgets(ctx context.Context, q *db.Queries, userID string, ids ...string) ([]db.Budget, error) {
	budgets, err := q.ListBudgets(ctx, db.ListBudgetsParams{UserID: userID, ConversationIds: db.List(ids)})
	for i, now := 0, db.Now(); i < len(budgets); i++ {
		b := &budgets[i]
		b.Microseconds, b.CountedAt = b.Microseconds+b.Running*int64(max(0, now-b.CountedAt)), now
	}
	return budgets, err
}

// budgetsOf returns the budgets that bind a conversation.
func budgetsOf(ctx context.Context, q *db.Queries, c db.Conversation) ([]db.Budget, error) {
	if !c.Budgeted {
		return nil, nil
	}
	return readBudgets(ctx, q, c.UserID, strings.Split(c.Lineage, "/")...)
}

// exhausted names the limit that a budget has reached, if any.
func exhausted(b db.Budget) string {
	switch {
	case b.StoppedFor != nil:
		return *b.StoppedFor
	case b.MaxTokens > 0 && b.Tokens >= b.MaxTokens:
		return "tokens"
	case b.MaxSeconds > 0 && b.Microseconds >= b.MaxSeconds*microsecondsPerSecond:
		return "seconds"
	}
	return ""
}

func overBudget(b db.Budget, limit string) *fault.Error {
	amount := map[string]int64{"tokens": b.MaxTokens, "seconds": b.MaxSeconds, "conversations": b.MaxConversations}[limit]
	return fault.New(fault.Invalid, "budget_exhausted", "The budget of %d %s is used up. Fork the conversation or start another to go on.", amount, limit).
		With("limit", limit).With("budget_conversation_id", b.ConversationID)
}

func refuseIfSpent(ctx context.Context, q *db.Queries, c db.Conversation) error {
	budgets, err := budgetsOf(ctx, q, c)
	for _, b := range budgets {
		if limit := exhausted(b); limit != "" {
			return overBudget(b, limit)
		}
	}
	return err
}

// joinBudgets counts a new conversation against its ancestors' budgets, and gives it its own.
func (e *Engine) joinBudgets(ctx context.Context, tx *store.Tx, c *db.Conversation, own client.Budget) error {
	if own != (client.Budget{}) {
		c.Budgeted = true
		err := tx.InsertBudget(ctx, db.InsertBudgetParams{
			ConversationID: c.ID, UserID: c.UserID, RootID: c.RootID, CountedAt: db.Now(),
			MaxTokens: own.Tokens, MaxSeconds: own.Seconds, MaxConversations: own.Conversations,
		})
		if err != nil {
			return err
		}
	}
	budgets, err := budgetsOf(ctx, tx.Queries, *c)
	for i := 0; i < len(budgets) && err == nil; i++ {
		b := budgets[i]
		if b.Conversations++; b.MaxConversations > 0 && b.Conversations > b.MaxConversations {
			e.stopBudget(b.UserID, b.ConversationID, "conversations") // aside, since this transaction is about to fail
			return overBudget(b, "conversations")
		}
		err = e.saveBudget(ctx, tx, b)
	}
	return err
}

// spend changes each budget that binds the conversation.
func (r *record) spend(change func(*db.Budget)) error {
	budgets, err := budgetsOf(r.ctx, r.tx.Queries, r.Conversation)
	for i := 0; i < len(budgets) && err == nil; i++ {
		change(&budgets[i])
		err = r.engine.saveBudget(r.ctx, r.tx, budgets[i])
	}
	return err
}

func (e *Engine) saveBudget(ctx context.Context, tx *store.Tx, b db.Budget) error {
	if b.Watched = b.StoppedFor == nil && (exhausted(b) != "" || b.Running > 0 && b.MaxSeconds > 0); b.Watched {
		tx.AfterCommit(func() { e.watchBudget(b.UserID, b.ConversationID) })
	}
	return tx.SaveBudget(ctx, db.SaveBudgetParams{
		UserID: b.UserID, ConversationID: b.ConversationID, Tokens: b.Tokens, Conversations: b.Conversations,
		Microseconds: b.Microseconds, Running: b.Running, CountedAt: b.CountedAt, StoppedFor: b.StoppedFor, Watched: b.Watched,
	})
}

// meter charges the budgets for more of a turn's tokens, and stores the turn.
func (r *record) meter(turn db.Turn, tokens int64) error {
	turn.MeteredTokens += tokens
	if err := r.spend(func(b *db.Budget) { b.Tokens += tokens }); err != nil {
		return err
	}
	return r.updateTurn(turn)
}

// Meter returns what counts the tokens of a model request from a sandbox as they
// stream. It is nil if no budget needs that, or if it cannot be told whose they are.
func (e *Engine) Meter(ctx context.Context, from egress.Scope) (func(tokens int64) error, error) {
	live, err := liveOn(ctx, e.Store.Read(), from.UserID, from.SandboxID)
	if len(live) > 1 {
		live = slices.DeleteFunc(live, func(c db.Conversation) bool { return !isRunning(c) })
	}
	if len(live) != 1 || !live[0].Budgeted {
		return nil, err
	}
	who, ctx := account.Principal{UserID: from.UserID}, context.WithoutCancel(ctx) // hanging up does not undo the cost
	return func(tokens int64) error {
		return e.Store.Write(ctx, from.UserID, func(tx *store.Tx) error {
			return e.changeAs(ctx, tx, who, live[0].ID, func(r *record) error {
				if !isRunning(live[0]) { // from a process that an earlier turn left, or work that the agent begins by itself
					return r.spend(func(b *db.Budget) { b.Tokens += tokens })
				}
				turn, err := r.turn(*live[0].RunningTurnID)
				if err != nil {
					return err
				}
				return r.meter(turn, tokens)
			})
		})
	}, nil
}

// Budgets lists the budgets that bind a conversation, the outermost first.
func Budgets(ctx context.Context, q *db.Queries, who account.Principal, id string) ([]client.BudgetUse, error) {
	c, err := Get(ctx, q, who, id)
	if err != nil {
		return nil, err
	}
	budgets, err := budgetsOf(ctx, q, c)
	slices.SortFunc(budgets, func(a, b db.Budget) int {
		return strings.Index(c.Lineage, a.ConversationID) - strings.Index(c.Lineage, b.ConversationID)
	})
	uses := make([]client.BudgetUse, len(budgets))
	for i, b := range budgets {
		uses[i] = client.BudgetUse{
			ConversationID: b.ConversationID, Limit: limitOf(b), Exhausted: db.Null(exhausted(b)),
			Used: client.Budget{Tokens: b.Tokens, Seconds: b.Microseconds / microsecondsPerSecond, Conversations: b.Conversations},
		}
	}
	return uses, err
}
