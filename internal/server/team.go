package server

import (
	"context"
	"time"

	"fountain/client"
	"fountain/internal/api"
	"fountain/internal/comms"
	"fountain/internal/export"
	"fountain/internal/schedule"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/team"
)

// wireTeam adds teammates, their schedules and their contacts.
func (s *Server) wireTeam(services *api.Services) {
	engine := services.Engine
	mates := team.New(engine)
	schedules := &schedule.Service{Team: mates, Webhooks: services.Webhooks, Mailer: s.Mailer, Background: s.background, Now: s.options.Clock}
	if schedules.Now == nil {
		schedules.Now = time.Now
	}
	contacts := &comms.Service{Team: mates, Config: s.cfg}
	services.Team, services.Schedules, services.Comms = mates, schedules, contacts

	engine.OnTurnEnd = append(engine.OnTurnEnd, schedules.OnTurnEnd)
	engine.HostedTools = append(engine.HostedTools, contacts.HostedTools)
	s.runners.OnChange = append(s.runners.OnChange, func(_ context.Context, tx *store.Tx, userID, _ string) error {
		services.Events.Signal(tx, userID, team.Changed)
		return nil
	})
	mates.OnRemove = store.Hooks{schedules.DeleteAll, contacts.DropAll}
	services.Agents.OnDelete = append(services.Agents.OnDelete, contacts.DropAll)
	services.Admin.OnDelete = append(services.Admin.OnDelete, func(ctx context.Context, tx *store.Tx, userID, _ string) error {
		return mates.OnRemove.Run(ctx, tx, userID, "")
	})
	services.Manifests.Kinds = append(services.Manifests.Kinds, mates.Kind(), schedules.Kind())
	services.Exports.Sections = append(services.Exports.Sections, export.Listed("team", mates.Roster),
		export.Listed("schedules", func(ctx context.Context, q *db.Queries, userID string) ([]client.Schedule, error) {
			return schedules.List(ctx, q, userID, "")
		}))
	contacts.AddWorkers(s.workers)
	s.chores["seen texts"] = contacts.Prune
	s.resumes["schedules"] = func(context.Context) error {
		schedules.Start()
		return nil
	}
}
