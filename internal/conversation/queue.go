package conversation

import (
	"context"
	"strings"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/acp"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// MaxQueued is the most prompts that may wait in one conversation.
const MaxQueued = 100

// steerPrefix starts the id of a steering request; the id of the waiting turn that holds its text follows.
const steerPrefix = "steer:"

func (r *record) refuseToQueue(in Input, waiting int) error {
	switch {
	case waiting >= MaxQueued:
		return fault.New(fault.TooMany, "queue_full", "The conversation already has %d prompts waiting. Wait for some to run, or withdraw them.", waiting)
	case !in.Steer:
		return nil
	case len(in.images) > 0:
		return fault.Fields{"images": {"cannot steer a turn"}}
	case r.CanSteer == nil:
		return fault.New(fault.BadRequest, errBusy.Code, "The agent is still starting. Steer it again in a moment, or send queue: true.")
	case !*r.CanSteer:
		return fault.New(fault.Invalid, "steer_unsupported", "This %s agent takes no text in mid-turn. Send queue: true, or interrupt it first.", r.Runtime)
	}
	return nil
}

func (r *record) joinQueue(turn db.Turn) {
	r.stage("queue", started, payload{"turn_id": turn.ID}).TurnID = turn.ID
	if turn.Steers != nil {
		r.SteersDue = true
		r.tellSession()
	}
}

// Queue lists the prompts that wait for their turn, in order.
func Queue(ctx context.Context, q *db.Queries, who account.Principal, id string) ([]client.Turn, error) {
	c, err := Get(ctx, q, who, id)
	if err != nil {
		return nil, err
	}
	waiting, err := pendingTurns(ctx, q, c)
	return showTurns(waiting), err
}

// Withdraw removes a prompt that has not started.
func (e *Engine) Withdraw(ctx context.Context, tx *store.Tx, who account.Principal, id, turnID string) error {
	return e.changeAs(ctx, tx, who, id, func(r *record) error {
		turn, err := r.turn(turnID)
		if err != nil {
			return err
		}
		if turn.TurnNumber != nil {
			return fault.New(fault.Conflict, "turn_started", "This prompt has left the queue. If its turn is running, interrupt it.")
		}
		if err := r.leaveQueue(turn, "withdrawn"); err != nil {
			return err
		}
		if err := r.audit("prompt_withdrawn", map[string]any{"turn_id": turnID}); err != nil {
			return err
		}
		return r.advance()
	})
}

// leaveQueue ends a waiting turn that will never start. Its state is none that a
// client would take for the end of the running turn.
func (r *record) leaveQueue(turn db.Turn, state string) error {
	r.turnStage(turn, state, payload{})
	_, err := r.tx.DeletePendingTurn(r.ctx, db.DeletePendingTurnParams{UserID: r.UserID, ConversationID: r.ID, ID: turn.ID})
	return err
}

// passSteers hands the adapter the text that waits for its turn.
func (s *session) passSteers(r *record) error {
	a := s.adapter
	waiting, err := r.pendingTurns()
	for i := 0; i < len(waiting) && err == nil; i++ {
		if turn := waiting[i]; db.String(turn.Steers) == a.TurnID {
			a.Outbox = append(a.Outbox, write{steerPrefix + turn.ID, acp.Steer(steerPrefix+turn.ID, a.Handshake.SessionID, turn.Prompt)})
			turn.Steers = nil
			err = r.updateTurn(turn)
		}
	}
	r.SteersDue = false
	return err
}

// steered moves text that the adapter took from the queue into the running turn's log.
func (s *session) steered(r *record, response acp.Response) error {
	turn, err := r.turn(strings.TrimPrefix(response.ID, steerPrefix))
	switch {
	case fault.Is(err, fault.NotFound):
		return nil
	case err != nil || turn.TurnNumber != nil || !response.Steered():
		return err
	}
	r.stage("steer", done, payload{"turn_id": s.adapter.TurnID, "steer_id": turn.ID, "prompt": turn.Prompt}).TurnID = s.adapter.TurnID
	return r.leaveQueue(turn, "steered")
}
