package conversation

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"fountain/client"
	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/machine"
	"fountain/internal/runtimes"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	originUser       = "user"
	originAutonomous = "autonomous"
)

// The stages and states of the engine's own events.
const (
	stageProvision = "provision"
	stageReattach  = "reattach"
	stageSandbox   = "sandbox"
	stageSession   = "session"
	stageTurn      = "turn"
	stageRequest   = "request"

	started     = eventlog.Started
	done        = eventlog.Done
	failed      = eventlog.Failed
	interrupted = eventlog.Interrupted
)

type payload = eventlog.Payload

func (r *record) sandbox() (db.Sandbox, error) {
	return machine.Get(r.ctx, r.tx.Queries, r.UserID, r.SandboxID)
}

func getTurn(ctx context.Context, q *db.Queries, c db.Conversation, id string) (db.Turn, error) {
	turn, err := q.GetTurn(ctx, db.GetTurnParams{UserID: c.UserID, ConversationID: c.ID, ID: id})
	return turn, store.OrMissing(err, "turn")
}

func (r *record) turn(id string) (db.Turn, error) {
	return getTurn(r.ctx, r.tx.Queries, r.Conversation, id)
}

func pendingTurns(ctx context.Context, q *db.Queries, c db.Conversation) ([]db.Turn, error) {
	return q.ListPendingTurns(ctx, db.ListPendingTurnsParams{UserID: c.UserID, ConversationID: c.ID})
}

func (r *record) pendingTurns() ([]db.Turn, error) {
	return pendingTurns(r.ctx, r.tx.Queries, r.Conversation)
}

// openTurns returns the running turn, if any, and then those that wait.
func (r *record) openTurns() ([]db.Turn, error) {
	waiting, err := r.pendingTurns()
	if err != nil || r.running() == "" {
		return waiting, err
	}
	running, err := r.turn(r.running())
	return append([]db.Turn{running}, waiting...), err
}

func isRunning(c db.Conversation) bool { return c.RunningTurnID != nil }

// hasOpenTurn reports whether a turn is running or waiting.
func hasOpenTurn(ctx context.Context, q *db.Queries, c db.Conversation) (bool, error) {
	if isRunning(c) {
		return true, nil
	}
	waiting, err := pendingTurns(ctx, q, c)
	return len(waiting) > 0, err
}

func hasRunningTurn(_ context.Context, _ *db.Queries, c db.Conversation) (bool, error) {
	return isRunning(c), nil
}

func oneTurnAtATime(runtime string) bool {
	facts, known := runtimes.Lookup(runtime)
	return known && facts.OneTurnAtATime
}

// neighbourHas reports whether another conversation keeps this one from its
// turn, on a sandbox whose runtime runs one at a time.
func (r *record) neighbourHas(sb db.Sandbox, turn func(context.Context, *db.Queries, db.Conversation) (bool, error)) (bool, error) {
	if !oneTurnAtATime(sb.Runtime) {
		return false, nil
	}
	all, err := liveOn(r.ctx, r.tx.Queries, r.UserID, sb.ID)
	for _, c := range slices.DeleteFunc(all, func(c db.Conversation) bool { return c.ID == r.ID }) {
		if has, err := turn(r.ctx, r.tx.Queries, c); has || err != nil {
			return has, err
		}
	}
	return false, err
}

// advanceNeighbours starts a turn that was waiting for c's to end.
func (e *Engine) advanceNeighbours(ctx context.Context, tx *store.Tx, c db.Conversation) error {
	if !oneTurnAtATime(c.Runtime) || isRunning(c) {
		return nil
	}
	if sb, err := machine.Get(ctx, tx.Queries, c.UserID, c.SandboxID); err != nil || sb.Status != machine.Ready {
		return err
	}
	return e.changeAll(ctx, tx, c.UserID, c.SandboxID, (*record).advance)
}

// advance begins the next waiting turn, unless one is running. One that cannot
// begin fails, since no caller is there to be refused.
func (r *record) advance() error {
	if r.running() != "" || HasEnded(r.Status) {
		return nil
	}
	waiting, err := r.pendingTurns()
	if err != nil {
		return err
	}
	for _, turn := range waiting {
		sb, err := r.sandbox()
		if err != nil {
			return err
		}
		if err = r.engine.mayRun(r.ctx, r.tx, r.Conversation); err == nil {
			err = r.begin(turn, sb)
		}
		refusal, refused := errors.AsType[*fault.Error](err)
		if !refused {
			return err
		}
		if err := r.endTurn(turn, failure(refusal.Message)); err != nil {
			return err
		}
	}
	if r.TurnCount == 0 {
		return nil
	}
	if r.Status = client.StatusIdle; r.TerminateWhenDone {
		return r.terminate(payload{"event": "done"})
	}
	return nil
}

// begin starts a waiting turn, or has its sandbox made ready for it.
func (r *record) begin(turn db.Turn, sb db.Sandbox) (err error) {
	if machine.Dead(sb.Status) {
		if sb, err = r.rehouse(turn.Queued); err != nil {
			return err
		}
	}
	r.Status = client.StatusPending
	switch sb.Status {
	case machine.Suspended:
		if err := r.engine.machines.Wake(r.ctx, r.tx, sb, turn.Queued); err != nil {
			return err
		}
		r.stage(stageReattach, started, payload{"sprite_name": sb.Name})
	case machine.Ready:
		if taken, err := r.neighbourHas(sb, hasRunningTurn); taken || err != nil {
			return err
		}
		return r.startTurn(turn)
	}
	return nil
}

func (r *record) startTurn(turn db.Turn) error {
	if r.RuntimeSessionID != nil && db.String(r.SessionSandboxID) != r.SandboxID {
		r.forgetSession("fresh_sandbox", "The sandbox is new, so the agent does not remember the earlier turns.")
	}
	mode := "run"
	if r.RuntimeSessionID != nil {
		mode = "continue"
	}
	r.number(&turn)
	turn.Status, turn.StartedAt = client.TurnRunning, db.Now()
	r.Status, r.RunningTurnID = client.StatusRunning, &turn.ID
	r.turnStage(turn, started, payload{"mode": mode, "origin": turn.Origin})
	if err := r.spend(func(b *db.Budget) { b.Running++ }); err != nil {
		return err
	}
	return r.saveTurn(turn, r.engine.OnTurnStart)
}

func (r *record) forgetSession(reason, detail string) {
	r.RuntimeSessionID, r.SessionSandboxID = nil, nil
	r.stage(stageSession, done, payload{"event": "reset", "reason": reason, "detail": detail})
}

func (r *record) number(turn *db.Turn) {
	r.TurnCount++
	turn.TurnNumber = new(r.TurnCount)
}

func (r *record) turnStage(turn db.Turn, state string, data payload) *eventlog.Event {
	data["turn_id"], data["turn_number"] = turn.ID, turn.TurnNumber
	event := r.stage(stageTurn, state, data)
	event.TurnID = turn.ID
	return event
}

// outcome is how a turn ends.
type outcome struct {
	status string
	// state is that of its event, when it is not the one that goes with the status.
	state      string
	reason     string
	stopReason string
	exitCode   *int64
}

func failure(reason string) outcome { return outcome{status: client.TurnFailed, reason: reason} }

var endStates = map[string]string{client.TurnCompleted: done, client.TurnFailed: failed, client.TurnInterrupted: interrupted}

// endTurn is the one way in which a turn ends, whether or not it had started.
// The caller then advances the conversation or ends it.
func (r *record) endTurn(turn db.Turn, how outcome) error {
	reply := ""
	if turn.TurnNumber == nil {
		r.number(&turn)
	} else {
		var err error
		if reply, err = r.finishReply(turn); err != nil {
			return err
		}
		if err := r.closeRequests(); err != nil {
			return err
		}
		if err := r.spend(func(b *db.Budget) { b.Running-- }); err != nil {
			return err
		}
		r.RunningTurnID, r.SteersDue, r.freed = nil, false, true
	}
	turn.Status, turn.EndedAt, turn.Reply, turn.ExitCode = how.status, db.Now(), &reply, how.exitCode
	if how.status == client.TurnFailed {
		turn.Failure = new(db.Text(how.reason))
	}
	data := payload{}
	for key, value := range map[string]string{"reason": how.reason, "stop_reason": how.stopReason} {
		if value != "" {
			data[key] = value
		}
	}
	if how.exitCode != nil {
		data["exit_code"] = how.exitCode
	}
	r.turnStage(turn, cmp.Or(how.state, endStates[how.status]), data).Since(cmp.Or(turn.StartedAt, turn.EndedAt))
	return r.saveTurn(turn, r.engine.OnTurnEnd)
}

// endRunning ends the running turn, if there is one.
func (r *record) endRunning(how outcome) error {
	if r.running() == "" {
		return nil
	}
	turn, err := r.turn(r.running())
	if err != nil {
		return err
	}
	return r.endTurn(turn, how)
}

// finish ends the running turn and goes on to the next.
func (r *record) finish(how outcome) error {
	if err := r.endRunning(how); err != nil {
		return err
	}
	return r.advance()
}

// abandonTurns ends the running turn as given, and fails those that wait.
func (r *record) abandonTurns(running outcome) error {
	open, err := r.openTurns()
	for i := 0; i < len(open) && err == nil; i++ {
		how := running
		if open[i].TurnNumber == nil {
			how = failure(running.reason)
		}
		err = r.endTurn(open[i], how)
	}
	return err
}

// saveTurn stores a turn that has started or ended, and tells those who need to know.
func (r *record) saveTurn(turn db.Turn, hooks TurnHooks) error {
	if err := r.updateTurn(turn); err != nil {
		return err
	}
	r.tellSession()
	for _, hook := range hooks {
		if err := hook(r.ctx, r.tx, r.Conversation, turn); err != nil {
			return err
		}
	}
	return r.tx.TouchSandbox(r.ctx, db.TouchSandboxParams{UserID: r.UserID, ID: r.SandboxID, LastActiveAt: db.Now()})
}

func (r *record) updateTurn(turn db.Turn) error {
	return r.tx.SaveTurn(r.ctx, db.SaveTurnParams{
		UserID: r.UserID, ID: turn.ID, TurnNumber: turn.TurnNumber, Status: turn.Status, ExitCode: turn.ExitCode,
		StartedAt: turn.StartedAt, EndedAt: turn.EndedAt, Failure: turn.Failure, Reply: turn.Reply,
		InputTokens: turn.InputTokens, OutputTokens: turn.OutputTokens,
		CacheReadTokens: turn.CacheReadTokens, CacheWriteTokens: turn.CacheWriteTokens, Steers: turn.Steers, MeteredTokens: turn.MeteredTokens,
	})
}
