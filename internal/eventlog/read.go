package eventlog

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"fountain/internal/store/db"
)

const (
	// MaxPage is the most events that one read returns.
	MaxPage = 1000
	// pageBytes ends a page early, so that large events cost bounded memory.
	pageBytes = 4 << 20
)

// Query chooses events.
type Query struct {
	UserID string
	// ConversationID is empty for all of the tenant's conversations.
	ConversationID string
	// After is the id of the last event that the reader has.
	After int64
	// Before, unless it is 0, bounds the ids from above.
	Before int64
	// NewestFirst is for a page of one conversation.
	NewestFirst bool
	// Streams is empty for all of them.
	Streams []string
	// Limit is at most MaxPage, which 0 means too.
	Limit int
}

func (q Query) wants(stream string) bool {
	return len(q.Streams) == 0 || slices.Contains(q.Streams, stream)
}

const (
	selectEvents = `SELECT e.id, e.conversation_id, e.turn_id, e.stream, e.stage, e.state, e.duration_ms, e.inserted_at, e.data
FROM events e WHERE e.id > $1 AND e.id < $8 AND e.stream IN ($2, $3, $4, $5) AND `
	// The concatenation keeps the planner on the conversation's index.
	inConversation = selectEvents + `e.user_id || '' = $6 AND e.conversation_id = $9 ORDER BY e.id `
	oldestFirst    = inConversation + `LIMIT $7`
	newestFirst    = inConversation + `DESC LIMIT $7`
	ofTenant       = selectEvents + `e.user_id = $6
AND EXISTS (SELECT 1 FROM conversations c WHERE c.id = e.conversation_id) ORDER BY e.id LIMIT $7`
)

// Page returns the first events that q chooses, and whether there are more.
func (l *Log) Page(ctx context.Context, q Query) (events []*Event, more bool, err error) {
	return Read(ctx, l.store.SQL(), q)
}

// Read is Page on a given connection, such as a transaction's.
func Read(ctx context.Context, conn db.DBTX, q Query) (events []*Event, more bool, err error) {
	limit := q.Limit
	if limit <= 0 || limit > MaxPage {
		limit = MaxPage
	}
	args := []any{q.After}
	for _, stream := range []string{Stdout, Stderr, ACP, Stage} {
		if !q.wants(stream) {
			stream = ""
		}
		args = append(args, stream)
	}
	statement, args := ofTenant, append(args, q.UserID, limit+1, cmp.Or(q.Before, math.MaxInt64))
	if q.ConversationID != "" {
		if statement, args = oldestFirst, append(args, q.ConversationID); q.NewestFirst {
			statement = newestFirst
		}
	}
	rows, err := conn.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, false, fmt.Errorf("read events: %w", err)
	}
	defer rows.Close()
	for size := 0; rows.Next(); {
		if len(events) == limit || size >= pageBytes {
			return events, true, nil
		}
		e := new(Event)
		if err := rows.Scan(&e.ID, &e.ConversationID, &e.TurnID, &e.Stream, &e.Stage, &e.State, &e.DurationMS, &e.At, &e.Data); err != nil {
			return nil, false, fmt.Errorf("read events: %w", err)
		}
		events, size = append(events, e), size+len(e.Data)
	}
	return events, false, rows.Err()
}
