package conversation

import (
	"context"
	"encoding/json"
	"strings"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/audit"
	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const kind = "conversation"

// record is a conversation while a transaction changes it. Its fields and its
// new events are stored together, by Engine.change.
type record struct {
	db.Conversation
	engine *Engine
	ctx    context.Context
	tx     *store.Tx

	unwritten []*eventlog.Event
	stages    []*eventlog.Event // all of them, for the hooks
	// freed is set when a turn has ended, for which a neighbour may be waiting.
	freed bool
	// adapterDropped is set once the rows no longer name the adapter that they did.
	adapterDropped bool
}

func get(ctx context.Context, q *db.Queries, userID, id string) (db.Conversation, error) {
	c, err := q.GetConversation(ctx, db.GetConversationParams{UserID: userID, ID: id})
	return c, store.OrMissing(err, kind)
}

// Get returns a conversation that who may see: a sandbox's token sees only its own tree.
func Get(ctx context.Context, q *db.Queries, who account.Principal, id string) (db.Conversation, error) {
	c, err := get(ctx, q, who.UserID, id)
	if err == nil && !visible(who, c.Lineage) {
		return db.Conversation{}, fault.Missing(kind)
	}
	return c, err
}

func visible(who account.Principal, lineage string) bool {
	return !who.IsSandbox() || strings.Contains(lineage, who.ConversationID)
}

// HasEnded reports whether a conversation's status is final.
func HasEnded(status string) bool {
	return status == client.StatusTerminated || status == client.StatusFailed
}

// changeAs is change, for a conversation that a request names.
func (e *Engine) changeAs(ctx context.Context, tx *store.Tx, who account.Principal, id string, fn func(*record) error) error {
	c, err := Get(ctx, tx.Queries, who, id)
	if err != nil {
		return err
	}
	return e.change(ctx, tx, c, fn)
}

// change stores what fn does to c, which must have been read in tx since its last change.
func (e *Engine) change(ctx context.Context, tx *store.Tx, c db.Conversation, fn func(*record) error) error {
	r := &record{Conversation: c, engine: e, ctx: ctx, tx: tx}
	if err := fn(r); err != nil {
		return err
	}
	if err := r.writeEvents(); err != nil {
		return err
	}
	if err := r.save(c); err != nil {
		return err
	}
	for _, event := range r.stages {
		for _, hook := range e.OnStage {
			if err := hook(ctx, tx, r.Conversation, event); err != nil {
				return err
			}
		}
	}
	if r.freed {
		return e.advanceNeighbours(ctx, tx, r.Conversation)
	}
	return nil
}

// changeAll changes each live conversation on a sandbox.
func (e *Engine) changeAll(ctx context.Context, tx *store.Tx, userID, sandboxID string, fn func(*record) error) error {
	all, err := liveOn(ctx, tx.Queries, userID, sandboxID)
	for i := 0; i < len(all) && err == nil; i++ {
		c := all[i]
		if i > 0 { // an earlier change may have reached this one
			if c, err = get(ctx, tx.Queries, userID, c.ID); err != nil {
				return err
			}
		}
		err = e.change(ctx, tx, c, fn)
	}
	return err
}

func liveOn(ctx context.Context, q *db.Queries, userID, sandboxID string) ([]db.Conversation, error) {
	return q.ListLiveConversationsOn(ctx, db.ListLiveConversationsOnParams{UserID: userID, SandboxID: sandboxID})
}

func (r *record) save(before db.Conversation) error {
	if r.Conversation == before {
		return nil
	}
	retitled := db.String(r.Title) != db.String(before.Title)
	if retitled || r.Status != before.Status || r.TurnCount != before.TurnCount {
		r.UpdatedAt = db.Now()
	}
	if finished := HasEnded(r.Status) && !HasEnded(before.Status); finished || retitled || r.LastReadAt != before.LastReadAt || r.Labels != before.Labels {
		r.engine.Events.Signal(r.tx, r.UserID, ListChanged)
		if finished {
			r.engine.Events.Signal(r.tx, r.ID, Ended)
		}
	}
	err := r.tx.SaveConversation(r.ctx, db.SaveConversationParams{
		UserID: r.UserID, ID: r.ID, Status: r.Status, Title: r.Title,
		RuntimeSessionID: r.RuntimeSessionID, SessionSandboxID: r.SessionSandboxID, OauthRefused: r.OauthRefused,
		TurnCount: r.TurnCount, RunningTurnID: r.RunningTurnID, InputTokens: r.InputTokens, OutputTokens: r.OutputTokens,
		Labels: r.Labels, CanSteer: r.CanSteer, SteersDue: r.SteersDue, LastActiveAt: r.LastActiveAt, LastReadAt: r.LastReadAt, UpdatedAt: r.UpdatedAt,
	})
	for i := 0; retitled && err == nil && i < len(r.engine.OnTitle); i++ {
		err = r.engine.OnTitle[i](r.ctx, r.tx, r.Conversation)
	}
	return err
}

func (r *record) emit(event *eventlog.Event) {
	r.unwritten = append(r.unwritten, event)
	if event.Stream == eventlog.Stage {
		r.stages = append(r.stages, event)
	} else {
		r.LastActiveAt = db.Now()
	}
}

// stage emits a stage event, which the caller may still add to.
func (r *record) stage(stage, state string, payload eventlog.Payload) *eventlog.Event {
	event := eventlog.NewStage(stage, state, payload)
	r.emit(event)
	return event
}

func (r *record) writeEvents() error {
	events := r.unwritten
	r.unwritten = nil
	return r.engine.Events.Append(r.ctx, r.tx, r.UserID, r.ID, events...)
}

func (r *record) audit(verb string, metadata map[string]any) error {
	return audit.Record(r.ctx, r.tx, audit.Entry{UserID: r.UserID, Action: kind + "." + verb, ResourceType: kind, ResourceID: r.ID, Metadata: metadata})
}

// tellSession has the conversation's session look at its rows, once they commit.
func (r *record) tellSession() {
	sandboxID, id := r.SandboxID, r.ID
	r.tx.AfterCommit(func() { r.engine.pokeSession(sandboxID, id) })
}

func (r *record) running() string { return db.String(r.RunningTurnID) }

// encode and decode are for the JSON columns, which hold plain values that this package wrote.
func encode(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func decode[T any](column string) (value T, err error) {
	if column != "" {
		err = json.Unmarshal([]byte(column), &value)
	}
	return value, err
}
