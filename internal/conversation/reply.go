package conversation

import (
	"context"
	"strings"
	"sync"

	"fountain/internal/acp"
	"fountain/internal/eventlog"
	"fountain/internal/store/db"
)

// draft is a running turn's reply so far. The stored events are the truth; a
// draft only saves reading them all back in the transaction that ends the turn.
type draft struct {
	turnID string

	mu   sync.Mutex
	text strings.Builder
	upTo int64 // the id of the last event that it covers
}

// add takes the conversation's next events, which are committed.
func (d *draft) add(events []*eventlog.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, event := range events {
		if event.Stream == eventlog.ACP && event.TurnID == d.turnID {
			d.text.WriteString(acp.ReplyText(event.Data))
		}
		d.upTo = event.ID
	}
}

// catchUp adds the events that are stored beyond the draft.
func (d *draft) catchUp(ctx context.Context, conn db.DBTX, turn db.Turn) error {
	for more := true; more; {
		query := eventlog.Query{UserID: turn.UserID, ConversationID: turn.ConversationID, After: max(d.upTo, turn.AfterEventID), Streams: []string{eventlog.ACP}}
		var events []*eventlog.Event
		var err error
		if events, more, err = eventlog.Read(ctx, conn, query); err != nil {
			return err
		}
		d.add(events)
	}
	return nil
}

// finishReply returns the whole reply of the turn that is ending.
func (r *record) finishReply(turn db.Turn) (string, error) {
	if err := r.writeEvents(); err != nil {
		return "", err
	}
	var start string
	rest := &draft{turnID: turn.ID} // apart from the shared one, since this transaction may yet fail
	if shared, ok := r.engine.drafts.Load(turn.ID); ok {
		d := shared.(*draft)
		d.mu.Lock()
		start, rest.upTo = d.text.String(), d.upTo
		d.mu.Unlock()
	}
	r.tx.AfterCommit(func() { r.engine.drafts.Delete(turn.ID) })
	err := rest.catchUp(r.ctx, r.tx.SQL(), turn)
	return db.Text(strings.TrimSpace(start + rest.text.String())), err
}
