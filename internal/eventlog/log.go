// Package eventlog stores what happens in conversations, and delivers it.
//
// Ids increase across the server, and a tenant's events become visible in id
// order, so one id is a cursor over one conversation or over all of a tenant's.
// Subscribers hear of an event only after its transaction commits.
//
// A subscriber is a cursor. While it keeps up, it reads a short tail that is
// shared in memory; when it falls behind, it reads from the store. It therefore
// never misses or repeats an event, and never delays the writer or another
// subscriber. Where there are several nodes, it always reads from the store.
package eventlog

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"fountain/internal/cluster"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Log is the event log of all tenants.
type Log struct {
	store *store.Store
	node  *cluster.Node

	mu     sync.Mutex
	topics map[string]*topic // by conversation id or by user id
}

// The hints that nodes send about a topic.
const (
	eventsHint = "events"
	signalHint = "signal"
)

// New returns the log that is kept in s.
func New(s *store.Store, node *cluster.Node) *Log {
	l := &Log{store: s, node: node, topics: map[string]*topic{}}
	node.On(eventsHint, func(conversationID, userID string) {
		l.topic(conversationID).outdate()
		l.topic(userID).outdate()
	})
	node.On(signalHint, func(key, name string) {
		l.topic(key).outdate() // hints arrive in any order
		l.topic(key).signal(name)
	})
	node.OnResync(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, t := range l.topics {
			t.outdate()
		}
	})
	return l
}

// Append stores events of one conversation, in order, and gives them their ids.
func (l *Log) Append(ctx context.Context, tx *store.Tx, userID, conversationID string, events ...*Event) error {
	if len(events) == 0 {
		return nil
	}
	now := db.Now()
	encodings := make([][2]atomic.Pointer[[]byte], len(events))
	for i, e := range events {
		e.ConversationID, e.At, e.Data, e.encoded = conversationID, now, db.Text(e.Data), &encodings[i]
	}
	for rest := events; len(rest) > 0; {
		power := min(bits.Len(uint(len(rest))), len(insertStatements)) - 1
		if err := insert(ctx, tx, insertStatements[power], userID, rest[:1<<power]); err != nil {
			return fmt.Errorf("store events: %w", err)
		}
		rest = rest[1<<power:]
	}
	tx.AfterCommit(func() {
		if l.node.Shared() { // another node may have stored events that these must follow
			l.node.Everywhere(eventsHint, conversationID, userID)
			return
		}
		for _, key := range []string{conversationID, userID} {
			if t := l.topic(key); t != nil {
				t.publish(events)
			}
		}
	})
	return nil
}

const columnsPerEvent = 6

// insertStatements insert 1, 2, 4 and so on rows, so that few need preparing.
var insertStatements = func() (statements [6]string) {
	for power := range statements {
		rows := make([]string, 1<<power)
		for i := range rows {
			n := 3 + i*columnsPerEvent
			rows[i] = fmt.Sprintf("($1, $2, $3, $%d, $%d, $%d, $%d, $%d, $%d)", n+1, n+2, n+3, n+4, n+5, n+6)
		}
		statements[power] = "INSERT INTO events (user_id, conversation_id, inserted_at, turn_id, stream, stage, state, duration_ms, data) VALUES " +
			strings.Join(rows, ", ") + " RETURNING id"
	}
	return statements
}()

func insert(ctx context.Context, tx *store.Tx, statement, userID string, events []*Event) error {
	args := append(make([]any, 0, 3+columnsPerEvent*len(events)), userID, events[0].ConversationID, int64(events[0].At))
	for _, e := range events {
		var duration any
		if e.DurationMS != nil {
			duration = *e.DurationMS
		}
		args = append(args, e.TurnID, e.Stream, e.Stage, e.State, duration, e.Data)
	}
	rows, err := tx.SQL().QueryContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	ids := make([]int64, len(events))
	for i := 0; rows.Next(); i++ {
		if err := rows.Scan(&ids[i]); err != nil {
			return err
		}
	}
	// Ids are drawn in the order of the rows, but may be returned in any.
	slices.Sort(ids)
	for i, e := range events {
		e.ID = ids[i]
	}
	return rows.Err()
}

// Signal tells the subscribers of a conversation or of a tenant that something
// changed, once tx commits. Signals are not stored, and repeats are merged.
func (l *Log) Signal(tx *store.Tx, conversationOrUserID, name string) {
	tx.AfterCommit(func() {
		l.topic(conversationOrUserID).signal(name)
		l.node.Tell(signalHint, conversationOrUserID, name)
	})
}

// LastID returns the id of a tenant's newest event, or 0.
func (l *Log) LastID(ctx context.Context, userID string) (int64, error) {
	return l.store.Read().LastEventID(ctx, userID)
}

func (l *Log) topic(key string) *topic {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.topics[key]
}
