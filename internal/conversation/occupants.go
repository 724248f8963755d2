package conversation

import (
	"context"
	"net"

	"fountain/client"
	"fountain/internal/egress"
	"fountain/internal/machine"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// occupants is the Engine as a sandbox's owner sees it.
type occupants struct{ *Engine }

func scopeOf(sb db.Sandbox) egress.Scope {
	networks, err := decode[[]string](sb.NetworkEnvironmentIds)
	if err != nil {
		networks = []string{"unreadable"} // an unknown environment allows nothing
	}
	return egress.Scope{
		UserID: sb.UserID, SandboxID: sb.ID, Machine: sb.Name, AgentID: db.String(sb.AgentID),
		EnvironmentID: db.String(sb.EnvironmentID), VaultID: db.String(sb.VaultID), NetworkEnvironmentIDs: networks,
	}
}

func (e occupants) Outbound(sb db.Sandbox) func(context.Context, net.Conn, string, int) {
	return e.Gateway.Outbound(scopeOf(sb))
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
