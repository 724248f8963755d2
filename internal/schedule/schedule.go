// Package schedule sends agents prompts at set times. A run and the move to the
// next time commit together, so each time runs at most once, on any number of nodes.
package schedule

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/keeper"
	"fountain/internal/mail"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/team"
	"fountain/internal/webhook"
)

// Changed is the signal that a schedule has changed or run.
const Changed = "schedule"

const (
	maxName       = 120
	maxPrompt     = 20_000
	maxPerAccount = 1000
)

// Service manages schedules.
type Service struct {
	Team       *team.Service
	Webhooks   *webhook.Service
	Mailer     *mail.Mailer
	Background *keeper.Group
	// Now is the clock.
	Now func() time.Time
}

type schedule struct {
	db.Schedule
	client.ScheduleSettings
}

func fromRow(row db.Schedule) (one schedule, err error) {
	one.Schedule = row
	err = json.Unmarshal([]byte(row.Settings), &one.ScheduleSettings)
	return one, err
}

func (one schedule) show() client.Schedule {
	return client.Schedule{
		ID: one.ID, AgentID: one.AgentID, ScheduleSettings: one.ScheduleSettings,
		NextRunAt: one.NextRunAt.SecondsOrNil(), LastRunAt: one.LastRunAt.SecondsOrNil(), LastConversationID: one.LastConversationID, LastError: one.LastError,
		InsertedAt: one.InsertedAt.Seconds(), UpdatedAt: one.UpdatedAt.Seconds(),
	}
}

// get reads a schedule, which must be the agent's unless agentID is empty.
func get(ctx context.Context, q *db.Queries, userID, agentID, id string) (schedule, error) {
	row, err := q.GetSchedule(ctx, db.GetScheduleParams{UserID: userID, ID: id})
	if err != nil {
		return schedule{}, store.OrMissing(err, "schedule")
	}
	if agentID != "" && row.AgentID != agentID {
		return schedule{}, fault.Missing("Schedule")
	}
	return fromRow(row)
}

// Get reads one of an agent's schedules.
func Get(ctx context.Context, q *db.Queries, userID, agentID, id string) (client.Schedule, error) {
	one, err := get(ctx, q, userID, agentID, id)
	return one.show(), err
}

// List returns an agent's schedules, or with "" all, the soonest first.
func (s *Service) List(ctx context.Context, q *db.Queries, userID, agentID string) ([]client.Schedule, error) {
	if agentID != "" {
		if _, err := s.Team.Agents.Get(ctx, q, userID, agentID); err != nil {
			return nil, err
		}
	}
	rows, err := q.ListSchedules(ctx, userID)
	rows = slices.DeleteFunc(rows, func(row db.Schedule) bool { return agentID != "" && row.AgentID != agentID })
	shown := make([]client.Schedule, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		var one schedule
		one, err = fromRow(rows[i])
		shown[i] = one.show()
	}
	return shown, err
}

// Create makes a schedule. Its agent need not be on the team yet.
func (s *Service) Create(ctx context.Context, tx *store.Tx, userID, agentID string, input client.ScheduleInput) (client.Schedule, error) {
	if _, err := s.Team.Agents.Get(ctx, tx.Queries, userID, agentID); err != nil {
		return client.Schedule{}, err
	}
	if count, err := tx.CountSchedules(ctx, userID); err != nil {
		return client.Schedule{}, err
	} else if count >= maxPerAccount {
		return client.Schedule{}, fault.New(fault.Invalid, "schedule_limit_reached", "An account may have %d schedules. Delete some first.", maxPerAccount)
	}
	one := schedule{db.Schedule{ID: uuid.NewString(), UserID: userID, AgentID: agentID, InsertedAt: db.Now()}, client.ScheduleSettings{Enabled: true}}
	return s.change(ctx, tx, one, input, "created")
}

// Update changes the fields that are present in input.
func (s *Service) Update(ctx context.Context, tx *store.Tx, userID, agentID, id string, input client.ScheduleInput) (client.Schedule, error) {
	one, err := get(ctx, tx.Queries, userID, agentID, id)
	if err != nil {
		return client.Schedule{}, err
	}
	return s.change(ctx, tx, one, input, "updated")
}

func (s *Service) change(ctx context.Context, tx *store.Tx, one schedule, input client.ScheduleInput, verb string) (client.Schedule, error) {
	before := one.ScheduleSettings
	input.Name.AssignTo(&one.Name)
	input.Cron.AssignTo(&one.Cron)
	input.Timezone.AssignTo(&one.Timezone)
	input.Prompt.AssignTo(&one.Prompt)
	input.OneOff.AssignTo(&one.OneOff)
	input.Enabled.AssignTo(&one.Enabled)
	input.EnvironmentID.AssignTo(&one.EnvironmentID)
	input.VaultID.AssignTo(&one.VaultID)
	input.Title.AssignTo(&one.Title)
	input.Repositories.AssignTo(&one.Repositories)
	input.Cwd.AssignTo(&one.Cwd)
	input.PermissionPolicy.AssignTo(&one.PermissionPolicy)
	input.Budget.AssignTo(&one.Budget)
	input.Labels.AssignTo(&one.Labels)
	input.TerminateWhenDone.AssignTo(&one.TerminateWhenDone)
	input.SandboxAPIAccess.AssignTo(&one.SandboxAPIAccess)
	one.Name, one.Timezone = db.Null(strings.TrimSpace(db.String(one.Name))), cmp.Or(strings.TrimSpace(one.Timezone), "UTC")
	one.Cron, one.UpdatedAt = strings.Join(strings.Fields(one.Cron), " "), db.Now()

	_, problems := one.times()
	problems.Limit("name", db.String(one.Name), maxName)
	if problems.Require("prompt", one.Prompt, maxPrompt); !one.OneOff && !isPlain(one.launch()) {
		problems.Add("one_off", "must be true for a schedule that has the fields of a launch")
	}
	if len(problems) > 0 {
		return client.Schedule{}, problems
	}
	if one.OneOff && one.Enabled {
		if err := s.Team.CheckLaunch(ctx, tx, one.UserID, one.launch()); err != nil {
			return client.Schedule{}, err
		}
	}
	if one.Cron != before.Cron || one.Timezone != before.Timezone || one.Enabled != before.Enabled {
		if one.planNext(s.Now()); one.Enabled {
			one.LastError, one.Failures = nil, 0
		}
	}
	if err := s.save(ctx, tx, &one); err != nil {
		return client.Schedule{}, err
	}
	return one.show(), one.audit(ctx, tx, verb, map[string]any{"cron": one.Cron, "one_off": one.OneOff, "enabled": one.Enabled})
}

func (one schedule) times() (t times, problems fault.Fields) {
	var err error
	problems = fault.Fields{}
	if problems.Require("cron", one.Cron, fault.MaxName); len(problems) == 0 {
		if t.spec, err = parseCron(one.Cron); err != nil {
			problems.Add("cron", err.Error())
		}
	}
	if t.zone, err = time.LoadLocation(one.Timezone); err != nil || one.Timezone == "Local" {
		problems.Add("timezone", "must be an IANA name, such as Europe/Berlin")
	}
	return t, problems
}

func (one *schedule) planNext(now time.Time) {
	one.NextRunAt = 0
	if t, problems := one.times(); one.Enabled && len(problems) == 0 {
		if next := t.next(now); !next.IsZero() {
			one.NextRunAt = db.Time(next.UnixMicro())
		}
	}
	one.DueAt = one.NextRunAt
}

func (one schedule) launch() client.Launch {
	return client.Launch{
		AgentID: one.AgentID, EnvironmentID: db.String(one.EnvironmentID), VaultID: db.String(one.VaultID), Title: one.Title,
		Repositories: one.Repositories, Cwd: one.Cwd, PermissionPolicy: one.PermissionPolicy, Budget: one.Budget, Labels: one.Labels,
		TerminateWhenDone: one.TerminateWhenDone, SandboxAPIAccess: one.SandboxAPIAccess,
	}
}

// isPlain reports whether a launch says nothing but its agent. All its other fields are left out when empty.
func isPlain(launch client.Launch) bool {
	encoded, _ := json.Marshal(launch) // plain values always encode
	return !strings.Contains(string(encoded), ",")
}

func (s *Service) save(ctx context.Context, tx *store.Tx, one *schedule) error {
	settings, err := json.Marshal(one.ScheduleSettings)
	if err != nil {
		return err
	}
	one.Settings = string(settings)
	s.Team.Events.Signal(tx, one.UserID, Changed)
	tx.AfterCommit(s.Start)
	return tx.PutSchedule(ctx, db.PutScheduleParams(one.Schedule))
}

func (one schedule) audit(ctx context.Context, tx *store.Tx, verb string, metadata map[string]any) error {
	metadata["agent_id"] = one.AgentID
	return audit.Record(ctx, tx, audit.Entry{UserID: one.UserID, Action: "team.schedule." + verb, ResourceType: "team_schedule", ResourceID: one.ID, Metadata: metadata})
}

// Delete removes a schedule.
func (s *Service) Delete(ctx context.Context, tx *store.Tx, userID, agentID, id string) error {
	one, err := get(ctx, tx.Queries, userID, agentID, id)
	if err == nil {
		err = tx.DeleteSchedule(ctx, db.DeleteScheduleParams{UserID: userID, ID: id})
	}
	if err != nil {
		return err
	}
	s.Team.Events.Signal(tx, userID, Changed)
	return one.audit(ctx, tx, "deleted", map[string]any{})
}

// DeleteAll removes an agent's schedules, or with "" all of an account's.
func (s *Service) DeleteAll(ctx context.Context, tx *store.Tx, userID, agentID string) error {
	all, err := s.List(ctx, tx.Queries, userID, agentID)
	for i := 0; i < len(all) && err == nil; i++ {
		err = s.Delete(ctx, tx, userID, agentID, all[i].ID)
	}
	return err
}
