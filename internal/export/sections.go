package export

import (
	"context"
	"encoding/json"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/audit"
	"fountain/internal/conversation"
	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Section is one top-level key of the file.
type Section struct {
	Key  string
	Read func(ctx context.Context, q *db.Queries, userID string) (any, error)
}

// Listed is a section that is whatever the API lists.
func Listed[T any](key string, list func(ctx context.Context, q *db.Queries, userID string) (T, error)) Section {
	return Section{key, func(ctx context.Context, q *db.Queries, userID string) (any, error) { return list(ctx, q, userID) }}
}

type secretHolder[T, Secret any] interface {
	List(ctx context.Context, q *db.Queries, userID string) ([]T, error)
	ListSecrets(ctx context.Context, q *db.Queries, userID, id string) ([]Secret, error)
}

// WithSecrets is a section of environments or vaults, each with its secrets' names.
func WithSecrets[T, Secret any](key string, holder secretHolder[T, Secret], idOf func(T) string) Section {
	return Listed(key, func(ctx context.Context, q *db.Queries, userID string) (Stream, error) {
		all, err := holder.List(ctx, q, userID)
		return each(all, func(one T) (any, error) {
			secrets, err := holder.ListSecrets(ctx, q, userID, idOf(one))
			return Object{one, []Member{member("secrets", secrets)}}, err
		}), err
	})
}

func member(key string, value any) Member {
	return Member{key, func() (any, error) { return value, nil }}
}

// each leaves out whatever has been deleted since it was listed.
func each[T any](all []T, read func(T) (any, error)) Stream {
	return func(add func(any) error) error {
		for _, one := range all {
			item, err := read(one)
			if fault.Is(err, fault.NotFound) {
				continue
			}
			if err == nil {
				err = add(item)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// paged streams the rows of a query that goes on from the last row read, until it finds none.
func paged[Row any](next func(last Row) ([]Row, error), show func(Row) (any, error)) Stream {
	return func(add func(any) error) error {
		var last Row
		for {
			rows, err := next(last)
			if err != nil || len(rows) == 0 {
				return err
			}
			if err := each(rows, show)(add); err != nil {
				return err
			}
			last = rows[len(rows)-1]
		}
	}
}

// Account is the account itself.
var Account = Listed("account", func(ctx context.Context, q *db.Queries, userID string) (any, error) {
	user, err := q.GetUser(ctx, userID)
	return map[string]any{
		"id": user.ID, "email": user.Email, "role": user.Role, "github_id": user.GithubID,
		"email_verified_at": user.EmailVerifiedAt.SecondsOrNil(), "inserted_at": user.InsertedAt.Seconds(),
	}, store.OrMissing(err, "account")
})

// Conversations is each conversation, oldest first, with its turns and its events.
func Conversations(e *conversation.Engine) Section {
	return Listed("conversations", func(ctx context.Context, q *db.Queries, userID string) (Stream, error) {
		ids, err := q.ListConversationIDsByAge(ctx, userID)
		return each(ids, func(id string) (any, error) {
			shown, err := e.Show(ctx, q, account.Principal{UserID: userID}, id)
			return Object{shown, []Member{member("turns", turns(ctx, q, userID, id)), member("events", events(ctx, e.Store, userID, id))}}, err
		}), err
	})
}

func turns(ctx context.Context, q *db.Queries, userID, conversationID string) Stream {
	return paged(func(last db.Turn) ([]db.Turn, error) {
		return q.PageTurns(ctx, db.PageTurnsParams{UserID: userID, ConversationID: conversationID, TurnNumber: new(conversation.ShowTurn(last).TurnNumber)})
	}, func(turn db.Turn) (any, error) {
		positions := make([]int64, turn.ImageCount)
		for i := range positions {
			positions[i] = int64(i)
		}
		return Object{conversation.ShowTurn(turn), []Member{member("images", each(positions, func(position int64) (any, error) {
			mediaType, image, err := conversation.Image(ctx, q, account.Principal{UserID: userID}, conversationID, turn.ID, position)
			return map[string]any{"media_type": mediaType, "data": image}, err
		}))}}, nil
	})
}

func events(ctx context.Context, s *store.Store, userID, conversationID string) Stream {
	var buffer []byte
	return paged(func(last *eventlog.Event) ([]*eventlog.Event, error) {
		query := eventlog.Query{UserID: userID, ConversationID: conversationID}
		if last != nil {
			query.After = last.ID
		}
		page, _, err := eventlog.Read(ctx, s.SQL(), query)
		return page, err
	}, func(event *eventlog.Event) (any, error) {
		buffer = event.AppendJSON(buffer[:0], false)
		return json.RawMessage(buffer), nil
	})
}

// CreditLedger is every change to the account's balance, oldest first.
var CreditLedger = Listed("credit_ledger", func(ctx context.Context, q *db.Queries, userID string) (Stream, error) {
	return paged(func(last db.CreditLedger) ([]db.CreditLedger, error) {
		return q.PageLedger(ctx, db.PageLedgerParams{UserID: userID, ID: last.ID})
	}, func(row db.CreditLedger) (any, error) {
		return map[string]any{"kind": row.Kind, "cents": row.Cents, "cause": row.IdempotencyKey, "inserted_at": row.InsertedAt.Seconds()}, nil
	}), nil
})

// AuditTrail is the account's trail, newest first.
func AuditTrail(s *store.Store) Section {
	return Listed("audit_trail", func(ctx context.Context, _ *db.Queries, userID string) (Stream, error) {
		return paged(func(last client.AuditEvent) ([]client.AuditEvent, error) {
			page, err := audit.Page(ctx, s, userID, client.AuditFilter{Limit: audit.MaxLimit, Before: last.ID})
			return page.Data, err
		}, func(event client.AuditEvent) (any, error) { return event, nil }), nil
	})
}
