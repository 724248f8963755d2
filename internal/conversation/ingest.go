package conversation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/acp"
	"fountain/internal/eventlog"
	"fountain/internal/guest"
	"fountain/internal/runtimes"
	"fountain/internal/store/db"
)

const (
	autonomousPrompt = "(background task follow-up)"
	// mostWrites is more answers than one batch of an honest agent's output can call for.
	mostWrites = 200
	stderrKept = 1000
)

// ingest stores a batch of the adapter's output, and only then acknowledges it.
func (s *session) ingest(ctx context.Context, frames []guest.Frame) error {
	a := s.adapter
	messages, exitCode := s.decode(frames)
	a.heard, a.remarked = time.Now(), false
	err := s.commit(ctx, func(r *record) error {
		if s.overBudget() && !a.Dying {
			a.Dying = true
			reason := fmt.Sprintf("The turn was stopped because its output passed the budget of %g MB (LOG_OUTPUT_BUDGET_MB).", float64(s.OutputBudget)/(1<<20))
			if err := r.finishIf(a.TurnID, failure(reason)); err != nil {
				return err
			}
		}
		for _, message := range messages {
			if err := s.apply(r, message); err != nil {
				return err
			}
		}
		if exitCode != nil {
			return s.exited(r, *exitCode)
		}
		return nil
	})
	if err == nil {
		a.output.Ack(a.Position)
	}
	if s.adapter == nil {
		a.detach()
		if err == nil && a.Checking {
			return errSuperseded // to start again, with a sweep that ends its check script
		}
	}
	return err
}

func (s *session) overBudget() bool { return s.OutputBudget > 0 && s.adapter.Written > s.OutputBudget }

// decode does the costly part of ingest, which needs no transaction.
func (s *session) decode(frames []guest.Frame) (messages []acp.Message, exitCode *int64) {
	a := s.adapter
	for _, frame := range frames {
		if a.Position = frame.Seq; !a.Handshake.Replaying() {
			a.Written += int64(len(frame.Data))
		}
		switch {
		case frame.Kind == guest.Exit:
			if exitCode = new(int64(frame.Code)); !s.overBudget() {
				a.decoder.Close()
			}
		case s.overBudget():
		case frame.Kind == guest.Stdout:
			a.decoder.Stdout(frame.Data)
		default:
			a.decoder.Stderr(frame.Data)
		}
	}
	return a.decoder.Take(), exitCode
}

func (s *session) apply(r *record, message acp.Message) error {
	a := s.adapter
	if len(a.Outbox) > mostWrites {
		a.Dying = true
	}
	if message.Work && !a.Working && !a.Dying && !a.isOpening() && r.Status == client.StatusIdle && !r.adapterDropped {
		if err := s.openCycle(r); err != nil {
			return err
		}
	}
	switch message.Kind {
	case acp.KindStdout:
		s.output(r, eventlog.Stdout, message.Data)
	case acp.KindStderr:
		s.output(r, eventlog.Stderr, message.Data)
		kept := a.Stderr + message.Data
		a.Stderr = strings.ToValidUTF8(kept[max(0, len(kept)-stderrKept):], "")
	case acp.KindUpdate:
		if !a.Handshake.Replaying() {
			s.output(r, eventlog.ACP, message.Data)
		}
		if message.EndsCycle {
			return s.closeCycle(r)
		}
	case acp.KindPermission:
		return s.decide(r, message)
	case acp.KindRequest:
		a.reply(acp.Decline(message.RawID))
	case acp.KindResponse:
		return s.answered(r, *message.Response)
	}
	return nil
}

func (s *session) output(r *record, stream, data string) {
	r.emit(&eventlog.Event{Stream: stream, Stage: stageTurn, TurnID: s.adapter.TurnID, Data: data})
}

// reply queues an answer to one of the adapter's requests. Agents may reuse
// their ids, so the write is named for the output that led to it.
func (a *adapter) reply(line []byte) {
	if !a.Dying {
		a.Outbox = append(a.Outbox, write{fmt.Sprintf("reply:%d:%d", a.Position, len(a.Outbox)), line})
	}
}

// openCycle starts a turn for work that the agent began by itself.
func (s *session) openCycle(r *record) error {
	turn, err := r.insertTurn(originAutonomous, Input{text: autonomousPrompt}, nil)
	if err != nil {
		return err
	}
	a := s.adapter
	a.take(turn.ID)
	a.Working, a.Autonomous, a.cancelled = true, true, time.Time{}
	s.beginDraft(turn)
	return r.startTurn(turn)
}

func (s *session) closeCycle(r *record) error {
	a := s.adapter
	if !a.Autonomous {
		return nil
	}
	a.Working = false
	return r.finishIf(a.TurnID, outcome{status: client.TurnCompleted, stopReason: "end_turn"})
}

func (s *session) answered(r *record, response acp.Response) error {
	a := s.adapter
	switch {
	case a.isOpening() && response.ID == a.Handshake.Waiting:
		return s.shake(r, response)
	case strings.HasPrefix(response.ID, steerPrefix):
		return s.steered(r, response)
	case !a.Working || a.Autonomous || response.ID != promptPrefix+a.TurnID:
		return nil
	}
	a.Working = false
	runtime, _ := runtimes.Lookup(r.Runtime) // an adapter is only started for a known one
	if err := r.recordUsage(a.TurnID, response.Usage(), runtime.InputIncludesCache); err != nil {
		return err
	}
	how := judge(runtime, response)
	if how.status == client.TurnCompleted && a.Checks && r.running() == a.TurnID {
		a.Checking = true
		r.stage(stageCheck, started, payload{"turn_id": a.TurnID}).TurnID = a.TurnID
		return nil
	}
	if err := r.finishIf(a.TurnID, how); err != nil || response.Code != acp.CodeAuthRequired {
		return err
	}
	turn, err := r.turn(a.TurnID)
	r.OauthRefused = r.OauthRefused || runtimes.SubscriptionRefused(db.String(turn.Reply))
	return err
}

// judge reads how a turn ended from the answer to its prompt. Only end_turn completes one.
func judge(runtime *runtimes.Runtime, response acp.Response) outcome {
	if response.Code == acp.CodeAuthRequired && runtime.NeedsModel() {
		return failure("The model's provider rejected the credential. Replace it, then prompt again. The agent said: " + response.Message)
	}
	if response.Failed {
		return failure(runtime.Explain(response.Message))
	}
	if disguised := runtime.Failure([]byte(response.Result)); disguised != "" {
		return failure(disguised)
	}
	if code := response.ExitCode(); orZero(code) != 0 {
		return outcome{status: client.TurnFailed, reason: fmt.Sprintf("The command exited with status %d.", *code), exitCode: code}
	}
	stop := response.StopReason()
	if stop != "end_turn" {
		return outcome{status: client.TurnFailed, reason: "The agent stopped before the end of its turn: " + stop + ".", stopReason: stop}
	}
	return outcome{status: client.TurnCompleted, stopReason: stop, exitCode: response.ExitCode()}
}

// recordUsage stores a turn's tokens, even if it has been interrupted since.
func (r *record) recordUsage(turnID string, usage acp.Usage, inputIncludesCache bool) error {
	if usage.Input == nil && usage.Output == nil {
		return nil
	}
	turn, err := r.turn(turnID)
	if err != nil {
		return err
	}
	input := orZero(usage.Input)
	if inputIncludesCache {
		input = max(0, input-orZero(usage.CacheRead))
	}
	turn.InputTokens, turn.OutputTokens, turn.CacheReadTokens, turn.CacheWriteTokens = &input, usage.Output, usage.CacheRead, usage.CacheWrite
	r.InputTokens += input
	r.OutputTokens += orZero(usage.Output)
	return r.meter(turn, max(0, input+orZero(usage.Output)-turn.MeteredTokens))
}

// shake takes the handshake one step on.
func (s *session) shake(r *record, response acp.Response) error {
	a := s.adapter
	h := &a.Handshake
	next, err := h.Next(response)
	if err != nil {
		if a.Dying = true; errors.Is(err, acp.ErrModelRefused) {
			r.stage("model", failed, payload{"requested": h.Model, "detail": response.Message, "using": nil})
		}
		return r.finishIf(a.TurnID, failure("The turn could not start: "+err.Error()))
	}
	if next != nil {
		a.Outbox = append(a.Outbox, write{h.Waiting, next})
		return nil
	}
	if h.Forgot {
		r.forgetSession("session_unknown", "The agent no longer had its session, so it does not remember the earlier turns.")
	}
	r.RuntimeSessionID, r.SessionSandboxID = new(db.Text(h.SessionID)), new(r.SandboxID)
	r.CanSteer, h.MCPServers = new(h.Steers), nil
	return nil
}

func (s *session) exited(r *record, code int64) error {
	a := s.adapter
	reason := a.withStderr(fmt.Sprintf("The agent exited with status %d.", code))
	if !a.Dying {
		if err := r.sandboxNews(payload{"event": "connection_lost", "reason": reason}); err != nil {
			return err
		}
	}
	return s.lose(r, outcome{status: client.TurnFailed, reason: reason, exitCode: &code})
}

func (a *adapter) withStderr(reason string) string {
	if last := strings.TrimSpace(a.Stderr); last != "" {
		return reason + " It last wrote: " + last
	}
	return reason
}
