package conversation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// promptPrefix starts the id of a prompt, both as a request and as a write; its turn's id follows.
const promptPrefix = "prompt:"

// session drives one conversation's adapter over one link. After an error it
// keeps nothing: it is run again, and starts from the rows.
type session struct {
	*Engine
	crew       *crew
	userID, id string

	adapter *adapter // nil when there is none
	draft   *draft   // of the adapter's turn, while that runs
	// announced is set once this link's reattachment is in the log.
	announced bool
}

func (s *session) run(ctx context.Context, pokes <-chan struct{}) error {
	for {
		err := s.serve(ctx, pokes)
		if s.adapter != nil {
			s.adapter.check.abandon()
			s.adapter.detach()
		}
		s.adapter, s.draft = nil, nil
		if !errors.Is(err, errSuperseded) {
			return err
		}
	}
}

func (s *session) serve(ctx context.Context, pokes <-chan struct{}) error {
	if err := s.recover(ctx); err != nil {
		return err
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		due, err := s.steer(ctx)
		if err != nil || (s.adapter == nil && due.IsZero()) {
			return err
		}
		if timer.Stop(); !due.IsZero() {
			timer.Reset(time.Until(due))
		}
		var batches <-chan batch
		if s.adapter != nil {
			batches = s.adapter.batches
		}
		select {
		case b, open := <-batches:
			if b.err != nil || !open {
				return b.err
			}
			if err := s.ingest(ctx, b.frames); err != nil {
				return err
			}
		case <-pokes:
		case <-timer.C:
		case <-ctx.Done():
			return nil
		}
	}
}

// read returns the conversation, or the zero one if it is no longer this session's to run.
func (s *session) read(ctx context.Context, q *db.Queries) (db.Conversation, error) {
	c, err := get(ctx, q, s.userID, s.id)
	if fault.Is(err, fault.NotFound) || (err == nil && (HasEnded(c.Status) || c.SandboxID != s.crew.sandbox.ID)) {
		return db.Conversation{}, nil
	}
	return c, err
}

// commit stores what fn does to the conversation together with the adapter's
// state, and then writes the adapter's outbox to it.
func (s *session) commit(ctx context.Context, fn func(*record) error) error {
	var stored []*eventlog.Event
	var dropped bool
	err := s.Store.Write(ctx, s.userID, func(tx *store.Tx) error {
		c, err := s.read(ctx, tx.Queries)
		if err != nil {
			return err
		}
		if c.ID == "" {
			return errSuperseded
		}
		return s.change(ctx, tx, c, func(r *record) error {
			if err := fn(r); err != nil || s.adapter == nil {
				return err
			}
			if stored, dropped = r.unwritten, r.adapterDropped; dropped {
				return nil
			}
			return r.saveAdapter(s.adapter)
		})
	})
	if err != nil || s.adapter == nil {
		return err
	}
	if dropped { // by what fn led to, such as the conversation's end
		return errSuperseded
	}
	if s.draft != nil {
		s.draft.add(stored)
	}
	return s.flush(ctx)
}

func (s *session) flush(ctx context.Context) error {
	for a := s.adapter; len(a.Outbox) > 0 && a.output != nil; a.Outbox = a.Outbox[1:] {
		if err := s.send(ctx, a.Outbox[0]); err != nil {
			return err
		}
	}
	return nil
}

// send writes to the adapter. One that takes no more input is of no use, and is killed.
func (s *session) send(ctx context.Context, w write) error {
	err := s.crew.call(ctx, func(ctx context.Context) error { return s.crew.link.Write(ctx, s.adapter.ProcessID, w.ID, w.Line) })
	if refusedByGuest(err) {
		s.adapter.Dying = true
		return nil
	}
	return err
}

// refusedByGuest reports whether the guest answered a call with an error, as opposed to not answering.
func refusedByGuest(err error) bool {
	return err != nil && !slices.ContainsFunc([]error{guest.ErrClosed, context.Canceled, context.DeadlineExceeded},
		func(lost error) bool { return errors.Is(err, lost) })
}

// discard forgets the adapter in the transaction under way.
func (s *session) discard(r *record) error {
	s.adapter.check.abandon()
	s.adapter, s.draft = nil, nil
	return r.dropAdapter()
}

// recover takes over the adapter that the rows name, and ends any other of this conversation's.
func (s *session) recover(ctx context.Context) error {
	q := s.Store.Read()
	c, err := s.read(ctx, q)
	if err == nil && c.ID != "" {
		s.adapter, err = s.loadAdapter(ctx, q, s.userID, s.id)
	}
	if err != nil {
		return err
	}
	a := s.adapter
	if a == nil {
		return s.crew.sweep(ctx, s.id, "")
	}
	if err := s.crew.sweep(ctx, s.id, a.ProcessID); err != nil {
		return err
	}
	switch err := s.attach(ctx); {
	case errors.Is(err, guest.ErrNoProcess):
		return s.commit(ctx, s.vanished)
	case err != nil:
		return err
	}
	// A prompt is written without a commit, so the guest knows best whether it was.
	for _, id := range slices.Backward(a.output.Writes) {
		if turnID, isPrompt := strings.CutPrefix(id, promptPrefix); isPrompt {
			if turnID != a.Prompted {
				if _, err := getTurn(ctx, q, c, turnID); err == nil {
					a.prompted(turnID)
				} else if !fault.Is(err, fault.NotFound) {
					return err
				}
			}
			break
		}
	}
	if !a.has(db.String(c.RunningTurnID)) {
		return s.flush(ctx)
	}
	return s.rejoin(ctx, c)
}

// rejoin carries on with a turn that the adapter was already working on.
func (s *session) rejoin(ctx context.Context, c db.Conversation) error {
	turn, err := getTurn(ctx, s.Store.Read(), c, s.adapter.TurnID)
	if err != nil {
		return err
	}
	if err := s.beginDraft(turn).catchUp(ctx, s.Store.SQL(), turn); err != nil {
		return err
	}
	err = s.commit(ctx, func(r *record) error {
		if !s.announced && r.running() == turn.ID {
			r.stage(stageReattach, started, payload{"sprite_name": s.crew.sandbox.Name})
			r.stage(stageReattach, done, payload{
				"outcome": "session_attached", "session_id": s.adapter.Handshake.SessionID, "turn_id": turn.ID, "turn_number": turn.TurnNumber,
			})
		}
		return nil
	})
	s.announced = s.announced || err == nil
	return err
}

func (s *session) beginDraft(turn db.Turn) *draft {
	s.draft = &draft{turnID: turn.ID}
	s.drafts.Store(turn.ID, s.draft)
	return s.draft
}

// vanished handles an adapter that the guest does not have, as after a reboot.
// A prompt that it may have acted on is never sent again.
func (s *session) vanished(r *record) error {
	if a := s.adapter; r.running() != "" && !a.isOpening() {
		turn, err := r.turn(r.running())
		if err != nil {
			return err
		}
		if _, sent := s.drafts.Load(turn.ID); sent || a.has(turn.ID) || turn.StartedAt < s.crew.since() {
			if err := r.orphan("The agent's process is gone; the machine may have restarted."); err != nil {
				return err
			}
		}
	}
	if err := s.discard(r); err != nil {
		return err
	}
	return r.advance()
}

// attach follows the adapter's output from its stored position.
func (s *session) attach(ctx context.Context) error {
	a := s.adapter
	err := s.crew.call(ctx, func(ctx context.Context) (err error) {
		a.output, err = s.crew.link.Attach(ctx, a.ProcessID, a.Position)
		return err
	})
	if err != nil {
		return err
	}
	reading, cancel := context.WithCancel(ctx)
	a.batches = make(chan batch)
	a.detach = func() {
		cancel()
		for range a.batches {
		}
		a.output.Close()
	}
	go func() {
		defer close(a.batches)
		for reading.Err() == nil {
			var b batch
			b.frames, b.err = a.output.Next(reading)
			select {
			case a.batches <- b:
			case <-reading.Done():
			}
		}
	}()
	return nil
}
