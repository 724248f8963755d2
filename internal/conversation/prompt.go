package conversation

import (
	"context"
	"time"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/fault"
	"fountain/internal/machine"
	"fountain/internal/runner"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

var (
	errEnded = fault.New(fault.Gone, "conversation_terminated", "This conversation has ended. Start a new one.")
	errBusy  = fault.New(fault.BadRequest, "conversation_busy", "The conversation is in a turn. Wait for it to end, interrupt it, or send queue: true.")
)

// Prompt stores a prompt as a conversation's next turn, and starts it if the
// sandbox is awake. Otherwise the sandbox is woken or rebuilt first.
func (e *Engine) Prompt(ctx context.Context, tx *store.Tx, who account.Principal, id string, in Input) (client.Accepted, error) {
	accepted := client.Accepted{Status: "queued"}
	err := e.changeAs(ctx, tx, who, id, func(r *record) error {
		switch {
		case HasEnded(r.Status):
			return errEnded
		case in.isEmpty():
			return fault.Fields{"prompt": {fault.Blank}}
		}
		a, err := e.agentOf(ctx, tx.Queries, r.Conversation)
		if err != nil {
			return err
		}
		if err := e.admit(ctx, tx, r.Conversation, a); err != nil {
			return err
		}
		if err := e.HideAuthorsSecrets(ctx, tx.Queries, who, &in.text); err != nil {
			return err
		}
		turn, err := r.accept(in)
		if err != nil {
			return err
		}
		accepted.TurnID, accepted.Cursor = turn.ID, turn.AfterEventID
		if turn.Steers != nil {
			accepted.Status, accepted.TurnID, accepted.SteerID = "steering", *turn.Steers, turn.ID
		}
		return r.audit("prompted", map[string]any{"turn_id": turn.ID, "prompt_bytes": len(in.text), "image_count": len(in.images)})
	})
	return accepted, err
}

// accept is the one way in for a prompt, whoever sent it.
func (r *record) accept(in Input) (db.Turn, error) {
	sb, err := r.sandbox()
	if err != nil {
		return db.Turn{}, err
	}
	if !machine.Dead(sb.Status) {
		if err := runner.RefuseIfOffline(r.ctx, r.tx.Queries, sb); err != nil {
			return db.Turn{}, err
		}
	}
	if err := r.supersedeCycle(); err != nil {
		return db.Turn{}, err
	}
	waiting, err := r.pendingTurns()
	if err != nil {
		return db.Turn{}, err
	}
	behind := r.running() != "" || len(waiting) > 0
	in.Steer = in.Steer && r.running() != ""
	if in.Steer || in.Queue {
		err = r.refuseToQueue(in, len(waiting))
	} else {
		err = r.refuseIfBusy(sb, behind)
	}
	if err != nil {
		return db.Turn{}, err
	}
	turn, err := r.insertTurn(originUser, in, waiting)
	switch {
	case err != nil:
		return turn, err
	case behind:
		r.joinQueue(turn)
		return turn, nil
	}
	return turn, r.begin(turn, sb)
}

// supersedeCycle ends a turn that the agent began by itself.
func (r *record) supersedeCycle() error {
	if r.running() == "" {
		return nil
	}
	turn, err := r.turn(r.running())
	if err != nil || turn.Origin != originAutonomous {
		return err
	}
	// Clients stop at the first turn/done after they prompt, whichever turn it is about.
	return r.endTurn(turn, outcome{status: client.TurnCompleted, state: "superseded"})
}

// refuseIfBusy refuses a prompt that could not be the next thing to run.
func (r *record) refuseIfBusy(sb db.Sandbox, behind bool) error {
	switch {
	case behind && sb.Status == machine.Pending:
		return errProvisioning
	case behind:
		return errBusy
	case sb.UnreachableAt != 0 && sb.Status == machine.Ready:
		return fault.New(fault.Unavailable, "sprite_probe_failed", "The sandbox does not answer at the moment. Try again shortly.").After(10 * time.Second)
	}
	taken, err := r.neighbourHas(sb, hasOpenTurn)
	if taken {
		return fault.New(fault.Conflict, "sandbox_at_capacity", "A %s sandbox runs one turn at a time, and another conversation's is under way.", sb.Runtime)
	}
	return err
}

// insertTurn stores a turn behind those that wait.
func (r *record) insertTurn(origin string, in Input, waiting []db.Turn) (db.Turn, error) {
	cursor, err := r.tx.LastEventID(r.ctx, r.UserID)
	if err != nil {
		return db.Turn{}, err
	}
	row := db.InsertTurnParams{
		ID: uuid.NewString(), UserID: r.UserID, ConversationID: r.ID, Origin: origin, Queued: in.Queue,
		Prompt: in.text, ImageCount: int64(len(in.images)), AfterEventID: cursor, InsertedAt: db.Now(),
	}
	if len(waiting) > 0 { // whatever the clock does
		row.InsertedAt = max(row.InsertedAt, waiting[len(waiting)-1].InsertedAt+1)
	}
	if in.Steer {
		row.Steers = r.RunningTurnID
	}
	turn, err := r.tx.InsertTurn(r.ctx, row)
	for i := 0; i < len(in.images) && err == nil; i++ {
		image := in.images[i]
		err = r.tx.InsertTurnImage(r.ctx, db.InsertTurnImageParams{TurnID: turn.ID, Position: int64(i), MediaType: image.MediaType, Data: image.Data})
	}
	return turn, err
}

// Interrupt ends a conversation's turn at once, even one that is still waiting
// for its sandbox. The agent is stopped afterwards.
func (e *Engine) Interrupt(ctx context.Context, tx *store.Tx, who account.Principal, id string) error {
	return e.changeAs(ctx, tx, who, id, func(r *record) error {
		open, err := r.openTurns()
		if err != nil {
			return err
		}
		if len(open) == 0 {
			return fault.New(fault.Conflict, "no_turn_running", "The conversation has no turn to interrupt.")
		}
		if err := r.endTurn(open[0], outcome{status: client.TurnInterrupted}); err != nil {
			return err
		}
		if err := r.audit("interrupted", map[string]any{"turn_id": open[0].ID}); err != nil {
			return err
		}
		return r.advance()
	})
}
