package conversation

import (
	"context"
	"errors"
	"time"

	"fountain/internal/acp"
	"fountain/internal/guest"
	"fountain/internal/permission"
	"fountain/internal/redact"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// longLine is the most of an unfinished line that is kept in the state, and so rewritten with each commit.
const longLine = 16 << 10

// adapterState is all that a session knows of its adapter. It is stored with
// the output that led to it.
type adapterState struct {
	ProcessID string `json:"-"`
	// Position is the number of the last frame whose effects are stored.
	Position uint64 `json:"-"`

	Token       string              `json:"token,omitempty"`
	Fingerprint string              `json:"fingerprint"`
	Policies    []permission.Policy `json:"policies,omitempty"`
	StartedAt   db.Time             `json:"started_at"`
	Handshake   acp.Handshake       `json:"handshake"`
	// Dying is set once it is to be killed.
	Dying bool `json:"dying,omitempty"`

	// TurnID is the turn that its output belongs to, even after that has ended.
	TurnID string `json:"turn_id"`
	// Prompted is the last turn whose prompt it was sent.
	Prompted string `json:"prompted,omitempty"`
	// Working is set until it says that it has finished with TurnID.
	Working    bool `json:"working,omitempty"`
	Autonomous bool `json:"autonomous,omitempty"`
	// Checks is set if its turns have a check script, and Checking while TurnID waits for that.
	Checks   bool `json:"checks,omitempty"`
	Checking bool `json:"checking,omitempty"`
	// Written counts its output towards TurnID's budget.
	Written int64 `json:"written,omitempty"`
	// Asking counts its permission requests that it has no answer to.
	Asking int `json:"asking,omitempty"`
	// Stderr is the end of what it wrote there, to explain an exit.
	Stderr string `json:"stderr,omitempty"`

	// Outbox is what may not have been written to it yet.
	Outbox []write   `json:"outbox,omitempty"`
	Carry  acp.Carry `json:"carry"`
	// Line is the end of its unfinished line. Any start is in the line parts.
	Line []byte `json:"line,omitempty"`
}

// write is a line for an adapter. The guest drops one whose id it has seen.
type write struct {
	ID   string `json:"id"`
	Line []byte `json:"line"`
}

// take makes a turn the one that the adapter's output belongs to.
func (s *adapterState) take(turnID string) {
	if s.TurnID != turnID {
		s.TurnID, s.Written, s.Autonomous, s.Stderr = turnID, 0, false, ""
		s.Checking = false
	}
}

// prompted records that the adapter has a turn's prompt.
func (s *adapterState) prompted(turnID string) {
	s.take(turnID)
	s.Prompted, s.Working = turnID, true
}

// has reports whether the adapter has begun on a turn.
func (s *adapterState) has(turnID string) bool {
	return s.TurnID == turnID && (s.Prompted == turnID || s.Autonomous)
}

func (s *adapterState) isOpening() bool { return s.Handshake.Waiting != "" }

// adapter is a running agent process, as its session holds it in memory.
type adapter struct {
	adapterState
	secrets []string
	decoder acp.Decoder
	// inParts is how much of the decoder's line is stored in parts, and partsOf which line that was.
	inParts, partsOf int

	check   *check // the script that is being waited for
	output  *guest.Output
	batches chan batch
	detach  func()

	// When each wait began. They start again with the session.
	heard, cancelled, killed time.Time
	// remarked is set once the present silence has had its event.
	remarked bool
}

type batch struct {
	frames []guest.Frame
	err    error
}

func newAdapter(state adapterState, secrets []string) *adapter {
	a := &adapter{adapterState: state, heard: time.Now(), detach: func() {}}
	a.decoder.Carry = &a.Carry
	a.hide(secrets)
	return a
}

func (a *adapter) hide(secrets []string) {
	a.secrets, a.decoder.Secrets = secrets, redact.New(append([]string{a.Token}, secrets...))
}

func (e *Engine) loadState(ctx context.Context, q *db.Queries, userID, id string) (*adapterState, error) {
	row, err := store.IgnoreNoRows(q.GetAdapter(ctx, db.GetAdapterParams{UserID: userID, ConversationID: id}))
	if err != nil || row.ProcessID == "" {
		return nil, err
	}
	state, err := unseal[adapterState](ctx, e, q, userID, row.ProcessID, row.State)
	state.ProcessID, state.Position = row.ProcessID, uint64(row.Position)
	return &state, err
}

// loadAdapter reads a conversation's adapter, or nil if it has none.
func (e *Engine) loadAdapter(ctx context.Context, q *db.Queries, userID, id string) (*adapter, error) {
	state, err := e.loadState(ctx, q, userID, id)
	if err != nil || state == nil {
		return nil, err
	}
	secrets, err := e.knownSecrets(ctx, q, userID, id)
	if err != nil {
		return nil, err
	}
	a := newAdapter(*state, secrets)
	parts, err := q.ListLineParts(ctx, db.ListLinePartsParams{UserID: userID, ConversationID: id})
	for i := 0; i < len(parts) && err == nil; i++ {
		var part []byte
		part, err = unseal[[]byte](ctx, e, q, userID, state.ProcessID, parts[i])
		a.decoder.Line = append(a.decoder.Line, part...)
	}
	a.inParts = len(a.decoder.Line)
	a.decoder.Line = append(a.decoder.Line, state.Line...)
	return a, err
}

func (r *record) insertAdapter(a *adapter) error {
	sealed, err := r.engine.seal(r.ctx, r.tx.Queries, r.UserID, a.ProcessID, &a.adapterState)
	if err != nil {
		return err
	}
	return r.tx.InsertAdapter(r.ctx, db.InsertAdapterParams{UserID: r.UserID, ConversationID: r.ID, ProcessID: a.ProcessID, State: sealed})
}

// errSuperseded reports that the rows no longer name the adapter, or the turn, that a session was acting on.
var errSuperseded = errors.New("the conversation has moved on")

func (r *record) saveAdapter(a *adapter) error {
	stale := a.inParts > 0 && a.partsOf != a.decoder.Lines
	if stale {
		a.inParts = 0
	}
	var part []byte
	if a.Line = a.decoder.Line[a.inParts:]; len(a.Line) > longLine {
		part, a.Line, a.inParts, a.partsOf = a.Line, nil, len(a.decoder.Line), a.decoder.Lines
	}
	sealed, err := r.engine.seal(r.ctx, r.tx.Queries, r.UserID, a.ProcessID, &a.adapterState)
	if err != nil {
		return err
	}
	position := int64(a.Position)
	saved, err := r.tx.SaveAdapter(r.ctx, db.SaveAdapterParams{UserID: r.UserID, ConversationID: r.ID, ProcessID: a.ProcessID, Position: position, State: sealed})
	if err == nil && saved == 0 {
		err = errSuperseded
	}
	if err == nil && stale {
		err = r.tx.DeleteLineParts(r.ctx, r.ID)
	}
	if err != nil || part == nil {
		return err
	}
	if sealed, err = r.engine.seal(r.ctx, r.tx.Queries, r.UserID, a.ProcessID, part); err != nil {
		return err
	}
	return r.tx.InsertLinePart(r.ctx, db.InsertLinePartParams{ConversationID: r.ID, Position: position, Part: sealed})
}
