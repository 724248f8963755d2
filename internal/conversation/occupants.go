package conversation

import (
	"context"
	"errors"
	"io"
	"net"

	"fountain/client"
	"fountain/internal/egress"
	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/machine"
	"fountain/internal/sandbox"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// occupants is the Engine as a sandbox's owner sees it.
type occupants struct{ *Engine }

func (e occupants) Disk(context.Context, db.Sandbox) (sandbox.Disk, error) {
	return sandbox.Disk{}, nil
}

// Mounts installs the runtime on its first use, as a stage with its output.
func (e occupants) Mounts(ctx context.Context, sb db.Sandbox) ([]sandbox.Mount, error) {
	const stage = "runtime"
	var began db.Time
	output := e.stageOutput(ctx, sb, stage)
	mounts, err := e.Installer.Ensure(ctx, sb.Runtime, writerFunc(func(text []byte) (int, error) {
		if began == 0 {
			began = db.Now()
			if err := e.report(ctx, sb, eventlog.NewStage(stage, started, payload{"runtime": sb.Runtime})); err != nil {
				return 0, err
			}
		}
		return output.Write(text)
	}))
	switch {
	case err != nil && ctx.Err() == nil:
		refusal := fault.New(fault.Dependency, "runtime_install_failed", "The %s runtime could not be installed: %v", sb.Runtime, err)
		return nil, errors.Join(refusal, e.report(ctx, sb, eventlog.NewStage(stage, failed, payload{"reason": refusal.Message})))
	case err == nil && began != 0:
		err = e.report(ctx, sb, eventlog.NewStage(stage, done, nil).Since(began))
	}
	return mounts, err
}

func scopeOf(sb db.Sandbox) egress.Scope {
	networks, err := decode[[]string](sb.NetworkEnvironmentIds)
	if err != nil {
		networks = []string{"unreadable"} // an unknown environment allows nothing
	}
	return egress.Scope{
		UserID: sb.UserID, SandboxID: sb.ID, AgentID: db.String(sb.AgentID),
		EnvironmentID: db.String(sb.EnvironmentID), VaultID: db.String(sb.VaultID), NetworkEnvironmentIDs: networks,
	}
}

func (e occupants) Outbound(sb db.Sandbox) func(context.Context, net.Conn, string, int) {
	return e.Gateway.Outbound(scopeOf(sb))
}

// Prepare builds a new sandbox. What its conversations lack fails it here,
// rather than in each of their turns.
func (e occupants) Prepare(ctx context.Context, sb db.Sandbox, _ *guest.Link) error {
	if sb.Status != machine.Pending {
		return nil
	}
	q := e.Store.Read()
	waiting, err := liveOn(ctx, q, sb.UserID, sb.ID)
	if err != nil || len(waiting) == 0 {
		return err
	}
	p, err := e.plan(ctx, q, waiting[0])
	if err != nil {
		return err
	}
	var events []*eventlog.Event
	if len(p.brokered) > 0 {
		events = append(events, eventlog.NewStage("broker", started, payload{"keys": p.brokered}),
			eventlog.NewStage("broker", done, payload{"vault": sb.VaultID, "expires_at": nil}))
	}
	limited, hosts, err := e.networkOf(ctx, q, sb.UserID, scopeOf(sb).NetworkEnvironmentIDs)
	if err != nil {
		return err
	}
	if limited {
		events = append(events, eventlog.NewStage("network", started, payload{"type": "limited", "hosts": hosts}), eventlog.NewStage("network", done, nil))
	}
	return e.report(ctx, sb, events...)
}

// report adds events to the log of each conversation that is waiting for a sandbox.
func (e *Engine) report(ctx context.Context, sb db.Sandbox, events ...*eventlog.Event) error {
	if len(events) == 0 {
		return nil
	}
	return e.Store.Write(ctx, sb.UserID, func(tx *store.Tx) error {
		return e.changeAll(ctx, tx, sb.UserID, sb.ID, func(r *record) error {
			for i := 0; i < len(events) && r.Status == client.StatusPending; i++ {
				r.emit(new(*events[i]))
			}
			return nil
		})
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// stageOutput reports what is written to it as the output of a stage. It hides no secrets.
func (e *Engine) stageOutput(ctx context.Context, sb db.Sandbox, stage string) io.Writer {
	return writerFunc(func(text []byte) (int, error) {
		return len(text), e.report(ctx, sb, &eventlog.Event{Stream: eventlog.Stdout, Stage: stage, Data: string(text)})
	})
}

func (e occupants) Changed(ctx context.Context, tx *store.Tx, sb db.Sandbox, change machine.Change) error {
	return e.changeAll(ctx, tx, sb.UserID, sb.ID, func(r *record) error {
		if err := r.sandboxChanged(sb, change); err != nil {
			return err
		}
		return r.advance()
	})
}

func (r *record) sandboxChanged(sb db.Sandbox, change machine.Change) error {
	switch change.Kind {
	case machine.Built:
		r.stage(stageProvision, done, nil).Since(sb.InsertedAt)
	case machine.Woken:
		if r.Status == client.StatusPending {
			r.stage(stageReattach, done, payload{"outcome": "no_running_turn"})
		}
	case machine.BuildFailed:
		r.stage(stageProvision, failed, payload{"reason": change.Message}).Since(sb.InsertedAt)
		return r.end(client.StatusFailed, failure(change.Message))
	case machine.Unreached:
		reason := "The sandbox could not be reached: " + change.Message
		r.stage(stageReattach, failed, payload{"reason": reason, "retryable": true})
		if err := r.abandonTurns(failure(reason)); err != nil {
			return err
		}
		return r.dropAdapter()
	case machine.Parked:
		return r.loseMachine("suspended", change)
	case machine.Reclaimed:
		return r.loseMachine("reclaimed", change)
	}
	return nil
}

// loseMachine ends what was running on a machine that is being stopped.
func (r *record) loseMachine(event string, change machine.Change) error {
	var err error
	if change.Reason == machine.ReasonLost {
		err = r.orphan(change.Message)
	} else {
		err = r.endRunning(failure(change.Message))
	}
	if err != nil {
		return err
	}
	if err := r.sandboxNews(payload{"event": event, "reason": change.Reason, "message": change.Message}); err != nil {
		return err
	}
	return r.dropAdapter()
}

// sandboxNews emits sandbox/done, unless a prompt is open: a client that waits on it would stop there.
func (r *record) sandboxNews(data payload) error {
	open, err := hasOpenTurn(r.ctx, r.tx.Queries, r.Conversation)
	if err == nil && !open {
		r.stage(stageSandbox, done, data)
	}
	return err
}

// orphan ends a running turn whose process has vanished.
func (r *record) orphan(reason string) error {
	if r.running() == "" {
		return nil
	}
	r.stage(stageReattach, interrupted, payload{"outcome": "turn_orphaned", "turn_id": r.running(), "turn_number": r.TurnCount, "reason": reason})
	return r.endRunning(outcome{status: client.TurnInterrupted, reason: reason})
}
