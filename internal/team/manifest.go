package team

import (
	"cmp"
	"context"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/fault"
	"fountain/internal/manifest"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Names is how a manifest names an agent and what it runs with.
type Names struct {
	Agent       string `json:"agent"`
	Environment string `json:"environment"`
	Vault       string `json:"vault"`
}

// Lookup turns the names that are given into ids.
func (s *Service) Lookup(ctx context.Context, q *db.Queries, userID string, names Names) (ids client.NewTeammate, err error) {
	problems := fault.Fields{}
	find := func(field, name string, named func(context.Context, *db.Queries, string, string) (string, error)) (id string) {
		if name != "" && err == nil {
			if id, err = named(ctx, q, userID, name); id == "" {
				problems.Add(field, "does not exist")
			}
		}
		return id
	}
	ids.AgentID = find("agent", names.Agent, s.Agents.Named)
	ids.EnvironmentID = find("environment", names.Environment, s.Environments.Named)
	ids.VaultID = find("vault", names.Vault, s.Vaults.Named)
	return ids, cmp.Or(err, problems.Err())
}

// Kind is the manifests' Teammate. Its agent is by default the one with its name.
func (s *Service) Kind() manifest.Kind {
	return manifest.Kind{Name: "Teammate", Apply: func(ctx context.Context, tx *store.Tx, userID string, spec manifest.Spec, result *client.ApplyResult) error {
		var names Names
		if err := spec.Decode(&names, &client.TeammateName{}); err != nil {
			return err
		}
		names.Agent = cmp.Or(names.Agent, result.Name)
		mate, err := s.Lookup(ctx, tx.Queries, userID, names)
		if err != nil {
			return err
		}
		mate.Name, result.Action = result.Name, "created"
		if added, err := s.Add(ctx, tx, account.Principal{UserID: userID}, mate); added || err != nil {
			return err
		}
		result.Action = "updated"
		thread, err := Current(ctx, tx.Queries, userID, mate.AgentID)
		if err != nil {
			return err
		}
		if db.String(thread.EnvironmentID) != mate.EnvironmentID || db.String(thread.VaultID) != mate.VaultID {
			return fault.New(fault.Invalid, "sandbox_identity_mismatch",
				"The teammate's machine was built with another environment or vault. Changing them would destroy its files, so remove the teammate first.")
		}
		return s.Rename(ctx, tx, userID, mate.AgentID, mate.Name)
	}}
}
