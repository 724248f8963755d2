package eventlog

import (
	"context"
	"time"

	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Prune deletes the events that are older than retention, unless that is zero.
func (l *Log) Prune(ctx context.Context, retention time.Duration) error {
	if retention == 0 {
		return nil
	}
	// A running turn's reply is put together from its events.
	cutoff := db.Now().Add(-retention)
	if running, err := l.store.Read().FirstRunningTurnStart(ctx); err == nil {
		cutoff = min(cutoff, running)
	} else if !store.IsNoRows(err) {
		return err
	}
	for {
		oldest, err := l.store.Read().ListOldestEvents(ctx)
		through := map[string]db.ListOldestEventsRow{}
		for i := 0; i < len(oldest) && oldest[i].InsertedAt < cutoff; i++ {
			through[oldest[i].ConversationID] = oldest[i]
		}
		if err != nil || len(through) == 0 {
			return err
		}
		for _, last := range through {
			if err := l.store.Write(ctx, last.UserID, func(tx *store.Tx) error { return pruneThrough(ctx, tx, last) }); err != nil {
				return err
			}
		}
	}
}

func pruneThrough(ctx context.Context, tx *store.Tx, last db.ListOldestEventsRow) error {
	if err := tx.MarkLogPruned(ctx, db.MarkLogPrunedParams{UserID: last.UserID, ID: last.ConversationID, LastEventID: last.ID}); err != nil {
		return err
	}
	return tx.DeleteEventsThrough(ctx, db.DeleteEventsThroughParams{UserID: last.UserID, ConversationID: last.ConversationID, ID: last.ID})
}

// CheckCursor refuses a cursor if events after it have been pruned. A reader with none gets what is kept.
func (l *Log) CheckCursor(ctx context.Context, q Query) (err error) {
	var pruned int64
	switch {
	case q.After <= 0:
	case q.ConversationID == "":
		pruned, err = store.IgnoreNoRows(l.store.Read().LastPrunedEventOfTenant(ctx, q.UserID))
	default:
		pruned, err = store.IgnoreNoRows(l.store.Read().LastPrunedEventOfConversation(ctx,
			db.LastPrunedEventOfConversationParams{UserID: q.UserID, ConversationID: q.ConversationID}))
	}
	if pruned > 0 && q.After < pruned {
		return fault.New(fault.Gone, "cursor_expired", "The events up to %d are past this server's retention. Read on from that id.", pruned).With("oldest_cursor", pruned)
	}
	return err
}
