package conversation

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"fountain/client"
	"fountain/internal/acp"
	"fountain/internal/fault"
	"fountain/internal/store/db"
)

// tokenAge is when an adapter is replaced for a new token, well before that expires.
const tokenAge = 15 * 24 * time.Hour

// steer does the next thing that the rows ask of the adapter. It returns when
// to look again if nothing else happens, or the zero time for never.
func (s *session) steer(ctx context.Context) (due time.Time, err error) {
	c, err := s.read(ctx, s.Store.Read())
	if err != nil {
		return due, err
	}
	running, a := db.String(c.RunningTurnID), s.adapter
	if s.draft != nil && s.draft.turnID != running {
		s.drafts.Delete(s.draft.turnID)
		s.draft = nil
	}
	switch {
	case a == nil && running == "":
		return due, nil
	case a == nil:
		return time.Now(), s.spawn(ctx, c)
	case c.ID == "":
		return due, errSuperseded
	}
	answerDue, err := s.deliverAnswers(ctx)
	if err != nil {
		return due, err
	}
	switch {
	case a.Checking:
		due, err = s.awaitCheck(ctx, c)
	case a.Dying, a.isOpening() && a.TurnID != running:
		due, err = s.kill(ctx)
	case a.isOpening():
		due, err = s.awaitSession(ctx)
	case a.Working && a.TurnID != running:
		due, err = s.stop(ctx, c)
	case running == "": // a spent budget cannot park a shared sandbox, so it ends the adapter here
		if err = refuseIfSpent(ctx, s.Store.Read(), c); fault.Is(err, fault.Invalid) {
			due, err = s.kill(ctx)
		}
	case a.has(running) && c.SteersDue:
		due, err = time.Now(), s.commit(ctx, s.passSteers)
	case a.has(running):
		due, err = s.watch(ctx)
	default:
		due, err = time.Now(), s.prompt(ctx, c)
	}
	if due.IsZero() || (!answerDue.IsZero() && answerDue.Before(due)) {
		due = answerDue
	}
	return due, err
}

// failTurn fails a turn, unless it has already ended.
func (s *session) failTurn(ctx context.Context, turnID, reason string) error {
	return s.commit(ctx, func(r *record) error { return r.finishIf(turnID, failure(reason)) })
}

func (r *record) finishIf(turnID string, how outcome) error {
	if r.running() != turnID {
		return nil
	}
	return r.finish(how)
}

// planOrFail returns the running turn's plan, or fails the turn and returns nil.
func (s *session) planOrFail(ctx context.Context, c db.Conversation) (*plan, error) {
	p, err := s.plan(ctx, s.Store.Read(), c)
	if refusal, refused := errors.AsType[*fault.Error](err); refused {
		return nil, s.failTurn(ctx, *c.RunningTurnID, refusal.Message)
	}
	return p, err
}

// spawn starts an adapter for the running turn. Its row is stored first, so no process is ever unknown.
func (s *session) spawn(ctx context.Context, c db.Conversation) error {
	p, err := s.planOrFail(ctx, c)
	if p == nil {
		return err
	}
	state := adapterState{
		ProcessID: adapterPrefix + s.id + ":" + rand.Text(), TurnID: *c.RunningTurnID,
		Fingerprint: p.fingerprint(), Policies: p.Policies, Checks: p.CheckScript != "", StartedAt: db.Now(),
		Handshake: acp.Handshake{
			Dir: p.Launch.Dir, Meta: p.Launch.SessionMeta,
			Model: p.Launch.SelectModel, Mode: p.Launch.SelectMode, SessionID: db.String(c.RuntimeSessionID),
		},
	}
	state.Outbox = []write{{acp.MethodInitialize, state.Handshake.Begin(p.Launch.ClientMeta)}}
	err = s.commit(ctx, func(r *record) (err error) {
		if r.running() != state.TurnID {
			return errSuperseded
		}
		if r.ApiAccess {
			if state.Token, err = s.Accounts.IssueSandboxKey(ctx, r.tx, r.UserID, r.ID, r.SandboxID); err != nil {
				return err
			}
		}
		state.Handshake.MCPServers = bytes.ReplaceAll(p.MCPServers, []byte(tokenMark), []byte(state.Token))
		secrets, err := r.rememberSecrets(p.secrets)
		if err != nil {
			return err
		}
		s.adapter = newAdapter(state, secrets)
		return r.insertAdapter(s.adapter)
	})
	if err != nil {
		return err
	}
	err = s.crew.call(ctx, func(ctx context.Context) error {
		return s.crew.link.Spawn(ctx, p.process(state.ProcessID, state.Token))
	})
	if err == nil {
		err = s.attach(ctx)
	}
	if refusedByGuest(err) {
		reason := s.adapter.decoder.Secrets.Mask("The agent could not be started: " + err.Error())
		return s.commit(ctx, func(r *record) error { return s.lose(r, failure(reason)) })
	}
	if err != nil {
		return err
	}
	return s.flush(ctx)
}

// lose discards the adapter, and ends the running turn if it was the adapter's.
func (s *session) lose(r *record, how outcome) error {
	if r.running() == s.adapter.TurnID {
		if err := r.endRunning(how); err != nil {
			return err
		}
	}
	if err := s.discard(r); err != nil {
		return err
	}
	return r.advance()
}

func (s *session) awaitSession(ctx context.Context) (time.Time, error) {
	a := s.adapter
	if due := max(a.StartedAt, s.crew.since()).Add(s.Timeouts.Handshake).Time(); time.Now().Before(due) {
		return due, nil
	}
	a.Dying = true
	reason := fmt.Sprintf("The agent did not answer %s within %v.", a.Handshake.Waiting, s.Timeouts.Handshake)
	return time.Now(), s.failTurn(ctx, a.TurnID, a.withStderr(reason))
}

// prompt hands the running turn to the adapter, or has the adapter replaced if it no longer fits.
func (s *session) prompt(ctx context.Context, c db.Conversation) error {
	a, q, turnID := s.adapter, s.Store.Read(), *c.RunningTurnID
	if a.TurnID != turnID { // it was not started for this turn
		p, err := s.planOrFail(ctx, c)
		if p == nil {
			return err
		}
		tokenIsOld := a.Token != "" && a.StartedAt < max(s.crew.since(), db.Now().Add(-tokenAge))
		if a.Dying = tokenIsOld || a.Fingerprint != p.fingerprint(); a.Dying {
			return nil
		}
		if err := s.learnSecrets(ctx, p.secrets); err != nil {
			return err
		}
	}
	turn, err := getTurn(ctx, q, c, turnID)
	if err != nil {
		return err
	}
	images := make([]acp.Image, turn.ImageCount)
	for i := range images {
		image, err := q.GetTurnImage(ctx, db.GetTurnImageParams{UserID: c.UserID, ConversationID: c.ID, TurnID: turnID, Position: int64(i)})
		if err != nil {
			return err
		}
		images[i] = acp.Image{MediaType: image.MediaType, Data: image.Data}
	}
	s.beginDraft(turn)
	a.prompted(turnID)
	a.heard, a.remarked, a.cancelled = time.Now(), false, time.Time{}
	return s.send(ctx, write{promptPrefix + turnID, acp.Prompt(promptPrefix+turnID, a.Handshake.SessionID, turn.Prompt, images)})
}

// learnSecrets adds values that changed without the adapter seeing a difference, as brokered ones do.
func (s *session) learnSecrets(ctx context.Context, values []string) error {
	if containsAll(s.adapter.secrets, values) {
		return nil
	}
	return s.commit(ctx, func(r *record) error {
		secrets, err := r.rememberSecrets(values)
		s.adapter.hide(secrets)
		return err
	})
}

// watch minds a turn that has gone quiet.
func (s *session) watch(ctx context.Context) (time.Time, error) {
	a := s.adapter
	patience := s.Timeouts.Silence
	switch {
	case a.Asking > 0 || (a.remarked && !a.Autonomous):
		return time.Time{}, nil
	case a.remarked:
		patience = s.Timeouts.Autonomous
	}
	if due := a.heard.Add(patience); time.Now().Before(due) {
		return due, nil
	}
	return time.Now(), s.commit(ctx, func(r *record) error {
		if a.remarked {
			return s.closeCycle(r)
		}
		if a.remarked = true; r.running() == a.TurnID {
			r.stage("notice", done, payload{
				"event": "turn_silent", "turn_id": a.TurnID, "seconds": patience.Seconds(),
				"message": fmt.Sprintf("The agent has written nothing for %v. The turn goes on; interrupt it if it is stuck.", patience),
			}).TurnID = a.TurnID
		}
		return nil
	})
}

// stop ends the adapter's work on a turn that is over: by asking, then by force.
func (s *session) stop(ctx context.Context, c db.Conversation) (time.Time, error) {
	a := s.adapter
	if a.cancelled.IsZero() {
		turn, err := getTurn(ctx, s.Store.Read(), c, a.TurnID)
		if err != nil {
			return time.Time{}, err
		}
		if a.Autonomous && turn.Status == client.TurnCompleted { // a prompt has taken its place
			a.Working = false
			return time.Now(), nil
		}
		a.cancelled = time.Now()
		if err := s.send(ctx, write{"cancel:" + a.TurnID, acp.Cancel(a.Handshake.SessionID)}); err != nil {
			return time.Time{}, err
		}
	}
	if due := a.cancelled.Add(s.Timeouts.Cancel); time.Now().Before(due) && !a.Dying {
		return due, nil
	}
	return s.kill(ctx)
}

// kill ends the adapter's process tree. Its last output and its exit then arrive as usual.
func (s *session) kill(ctx context.Context) (time.Time, error) {
	a := s.adapter
	if a.Dying = true; a.killed.IsZero() {
		a.killed = time.Now()
		if err := s.crew.call(ctx, func(ctx context.Context) error { return s.crew.link.Kill(ctx, a.ProcessID) }); err != nil {
			return time.Time{}, err
		}
	}
	if due := a.killed.Add(s.Timeouts.Kill); time.Now().Before(due) {
		return due, nil
	}
	defer a.detach()
	err := s.commit(ctx, func(r *record) error { return s.lose(r, failure("The agent stopped responding.")) })
	if err == nil {
		err = errSuperseded // to start again, with a sweep
	}
	return time.Time{}, err
}
