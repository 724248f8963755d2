package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/conversation"
	"fountain/internal/fault"
	"fountain/internal/machine"
	"fountain/internal/mail"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/team"
	"fountain/internal/webhook"
)

const (
	retryEvery = 30 * time.Second
	retryFor   = 30 * time.Minute
	// alarmAfter is how many failures in a row are told to the owner.
	alarmAfter = 3
)

// passing are the refusals that a run waits out, with how last_error words them.
var passing = map[string]string{
	"conversation_busy": "teammate was busy", "sandbox_at_capacity": "teammate was busy", "provisioning": "teammate was still starting",
	"runner_offline": "teammate's machine was offline", "no_runner_online": "no runner was online", "sprite_probe_failed": "teammate's machine did not answer",
	"sandbox_quota_exceeded": "the account had no free sandbox", "fleet_full": "the server had no free sandbox",
}

// Start has schedules run as they fall due. It may be called again, to look at once.
func (s *Service) Start() {
	s.Background.Poke("schedules", func(ctx context.Context, pokes <-chan struct{}) error {
		for {
			if err := s.Tick(ctx); err != nil {
				return err
			}
			first, err := store.IgnoreNoRows(s.Team.Store.Read().FirstDueSchedule(ctx))
			if err != nil {
				return err
			}
			wait := time.Minute // another node may add one, and clocks get set
			if first != 0 {
				wait = min(wait, first.Time().Sub(s.Now()))
			}
			select {
			case <-time.After(wait):
			case <-pokes:
			case <-ctx.Done():
				return nil
			}
		}
	})
}

// Tick runs what is due. However many times one has missed, it runs once.
func (s *Service) Tick(ctx context.Context) error {
	now := s.Now()
	due, err := s.Team.Store.Read().ListDueSchedules(ctx, db.Time(now.UnixMicro()))
	for _, row := range due {
		err = errors.Join(err, s.fire(ctx, row.UserID, row.ID, now))
	}
	return err
}

func (s *Service) fire(ctx context.Context, userID, id string, now time.Time) error {
	ifStillDue := func(act func(*store.Tx, *schedule) error) error {
		return s.Team.Store.Write(ctx, userID, func(tx *store.Tx) error {
			one, err := get(ctx, tx.Queries, userID, "", id)
			if fault.Is(err, fault.NotFound) || (err == nil && (one.DueAt == 0 || one.DueAt.Time().After(now))) {
				return nil
			} else if err != nil {
				return err
			}
			return act(tx, &one)
		})
	}
	err := ifStillDue(func(tx *store.Tx, one *schedule) error {
		one.planNext(now)
		_, err := s.run(ctx, tx, one, "cron")
		return err
	})
	reason, passes := explain(err)
	if reason == "" {
		return err
	}
	return ifStillDue(func(tx *store.Tx, one *schedule) error {
		if one.DueAt == one.NextRunAt && now.Sub(one.DueAt.Time()) > retryEvery {
			one.NextRunAt = db.Time(now.UnixMicro()) // a time missed in downtime is retried for as long as any
		}
		if passes && now.Sub(one.NextRunAt.Time()) < retryFor {
			one.DueAt, one.LastError = db.Time(now.Add(retryEvery).UnixMicro()), &reason
			return s.save(ctx, tx, one)
		}
		one.planNext(now)
		return s.refused(ctx, tx, one, "cron", reason)
	})
}

// explain words why a run was refused, and tells whether that may pass. It gives "" for any other error.
func explain(err error) (reason string, passes bool) {
	if problems, ok := errors.AsType[fault.Fields](err); ok {
		return problems.Error(), false
	}
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return "", false
	}
	reason, passes = passing[refusal.Code]
	return cmp.Or(reason, refusal.Message), passes
}

// RunNow runs a schedule apart from its times. A refusal is stamped on it too.
func (s *Service) RunNow(ctx context.Context, userID, agentID, id string) (sent client.TeamMessage, err error) {
	found := false
	with := func(act func(*store.Tx, *schedule) error) error {
		return s.Team.Store.Write(ctx, userID, func(tx *store.Tx) error {
			one, err := get(ctx, tx.Queries, userID, agentID, id)
			if found = err == nil; !found {
				return err
			}
			return act(tx, &one)
		})
	}
	err = with(func(tx *store.Tx, one *schedule) (err error) {
		sent, err = s.run(ctx, tx, one, "manual")
		return err
	})
	if reason, _ := explain(err); reason != "" && found {
		err = cmp.Or(with(func(tx *store.Tx, one *schedule) error { return s.refused(ctx, tx, one, "manual", reason) }), err)
	}
	return sent, err
}

func (s *Service) run(ctx context.Context, tx *store.Tx, one *schedule, trigger string) (sent client.TeamMessage, err error) {
	input, err := conversation.ParseInput(one.Prompt, nil)
	if err == nil {
		err = s.refuseIfSuspended(ctx, tx, one.UserID)
	}
	if err == nil && one.OneOff {
		sent, err = s.launch(ctx, tx, one, input)
	} else if err == nil {
		sent, err = s.Team.Message(ctx, tx, one.UserID, one.AgentID, input)
	}
	if err == nil {
		err = tx.InsertScheduleRun(ctx, db.InsertScheduleRunParams{TurnID: sent.TurnID, ScheduleID: one.ID})
	}
	if err != nil {
		return sent, err
	}
	one.LastRunAt, one.LastConversationID, one.LastError = db.Time(s.Now().UnixMicro()), &sent.ConversationID, nil
	if err := s.save(ctx, tx, one); err != nil {
		return sent, err
	}
	return sent, one.audit(ctx, tx, "fired", map[string]any{"trigger": trigger, "outcome": "ok", "conversation_id": sent.ConversationID})
}

// refuseIfSuspended does for a run what authentication does for a request.
func (s *Service) refuseIfSuspended(ctx context.Context, tx *store.Tx, userID string) error {
	user, err := s.Team.Accounts.Get(ctx, tx.Queries, userID)
	if err == nil && user.SuspendedAt != 0 {
		err = fault.New(fault.Forbidden, "account_suspended", "the account is suspended")
	}
	return err
}

// launch starts a one-off run, which waits for a free sandbox.
func (s *Service) launch(ctx context.Context, tx *store.Tx, one *schedule, input conversation.Input) (sent client.TeamMessage, err error) {
	if waiting, err := tx.ScheduleHasWaitingRun(ctx, one.ID); err != nil {
		return sent, err
	} else if waiting {
		return sent, fault.New(fault.Unavailable, "provisioning", "The schedule's last run is still waiting for its sandbox.")
	}
	launch := one.launch()
	thread, err := team.Current(ctx, tx.Queries, one.UserID, one.AgentID)
	if err != nil && !fault.Is(err, fault.NotFound) {
		return sent, err
	}
	if launch.EnvironmentID == "" && thread.OverridesEnvironment && thread.EnvironmentID == nil {
		return sent, fault.New(fault.NotFound, "environment_not_found", "The teammate's environment was deleted. Give the schedule one.")
	}
	launch.EnvironmentID, launch.VaultID = cmp.Or(launch.EnvironmentID, db.String(thread.EnvironmentID)), cmp.Or(launch.VaultID, db.String(thread.VaultID))
	launch.Title, launch.SandboxMode, launch.Queue = cmp.Or(launch.Title, db.String(one.Name)), machine.Ephemeral, true
	launched, err := s.Team.Launch(ctx, tx, account.Principal{UserID: one.UserID}, conversation.Launch{Launch: launch, Input: input})
	return client.TeamMessage{ConversationID: launched.Data.ID, Accepted: client.Accepted{Status: "queued", TurnID: db.String(launched.Meta.TurnID)}}, err
}

func (s *Service) refused(ctx context.Context, tx *store.Tx, one *schedule, trigger, reason string) error {
	one.LastRunAt = db.Time(s.Now().UnixMicro())
	if err := s.failed(ctx, tx, one, reason); err != nil {
		return err
	}
	return one.audit(ctx, tx, "fired", map[string]any{"trigger": trigger, "outcome": "refused"})
}

// OnTurnEnd is the engine's hook, which tells a schedule how its run ended.
func (s *Service) OnTurnEnd(ctx context.Context, tx *store.Tx, c db.Conversation, turn db.Turn) error {
	id, err := store.IgnoreNoRows(tx.TakeScheduleRun(ctx, turn.ID))
	if err != nil || id == "" {
		return err
	}
	one, err := get(ctx, tx.Queries, c.UserID, "", id)
	switch {
	case err != nil:
		return err
	case turn.Status == client.TurnFailed:
		return s.failed(ctx, tx, &one, "the turn failed: "+db.String(turn.Failure))
	case turn.Status == client.TurnInterrupted:
		return s.failed(ctx, tx, &one, "the turn was interrupted")
	}
	one.Failures = 0
	return s.save(ctx, tx, &one)
}

// failed records a failure, and raises the alarm once for each streak of them.
func (s *Service) failed(ctx context.Context, tx *store.Tx, one *schedule, reason string) error {
	one.LastError = new(fmt.Sprintf("%.250s", reason))
	one.Failures++
	if err := s.save(ctx, tx, one); err != nil || one.Failures != alarmAfter {
		return err
	}
	// The reason may quote an agent, so it stays behind the API.
	err := s.Webhooks.Emit(ctx, tx, one.UserID, webhook.Event{ID: uuid.NewString(), Type: "schedule.run.failing", At: db.Now(), Data: map[string]any{
		"schedule_id": one.ID, "agent_id": one.AgentID, "conversation_id": one.LastConversationID, "consecutive_failures": one.Failures,
	}})
	if err != nil {
		return err
	}
	owner, err := tx.GetUser(ctx, one.UserID)
	if err != nil {
		return store.OrMissing(err, "account")
	}
	return s.Mailer.SendLater(ctx, tx, mail.Message{
		To: owner.Email, Subject: "A schedule of yours keeps failing",
		Text: fmt.Sprintf("The schedule %q has failed %d times in a row. It will go on trying, and you will not be told again until it has worked.\n\nSee why under Schedules at %s/#/team/%s\n",
			cmp.Or(db.String(one.Name), one.Cron), one.Failures, s.Webhooks.Config.PublicURL, one.AgentID),
	})
}
