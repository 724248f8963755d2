package schedule

import (
	"context"
	"slices"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/manifest"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/team"
)

// Kind is the manifests' Schedule. It is known by its agent and its name.
func (s *Service) Kind() manifest.Kind {
	return manifest.Kind{Name: "Schedule", Apply: func(ctx context.Context, tx *store.Tx, userID string, spec manifest.Spec, result *client.ApplyResult) error {
		var input client.ScheduleInput
		var names team.Names
		if err := spec.Decode(&input, &names); err != nil {
			return err
		}
		ids, err := s.Team.Lookup(ctx, tx.Queries, userID, names)
		if err != nil {
			return err
		}
		if names.Agent == "" {
			return fault.Fields{"agent": {fault.Blank}}
		}
		if ids.EnvironmentID != "" {
			input.EnvironmentID = client.Set(&ids.EnvironmentID)
		}
		if ids.VaultID != "" {
			input.VaultID = client.Set(&ids.VaultID)
		}
		all, err := s.List(ctx, tx.Queries, userID, ids.AgentID)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(all, func(one client.Schedule) bool { return db.String(one.Name) == result.Name }); i >= 0 {
			result.Action = "updated"
			_, err = s.Update(ctx, tx, userID, ids.AgentID, all[i].ID, input)
		} else {
			result.Action = "created"
			_, err = s.Create(ctx, tx, userID, ids.AgentID, input)
		}
		return err
	}}
}
