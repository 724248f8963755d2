// Package environment holds descriptions of the machines that agents work on:
// their packages, repositories, variables, secrets and network.
package environment

import (
	"context"
	"encoding/json"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const kind = "environment"

// Service manages environments.
type Service struct {
	// Box holds their secrets.
	Box *secret.Box
	// OnUpdate runs after an environment's settings change.
	OnUpdate store.Hooks
	// OnDelete runs before an environment's row goes.
	OnDelete store.Hooks
}

// New returns the service.
func New(keyring *secret.Keyring) *Service { return &Service{Box: secret.NewBox(keyring, kind)} }

// Get reads an environment.
func (s *Service) Get(ctx context.Context, q *db.Queries, userID, id string) (client.Environment, error) {
	row, err := q.GetEnvironment(ctx, db.GetEnvironmentParams{UserID: userID, ID: id})
	if err != nil {
		return client.Environment{}, store.OrMissing(err, kind)
	}
	return fromRow(row)
}

// List returns a tenant's environments, newest first.
func (s *Service) List(ctx context.Context, q *db.Queries, userID string) ([]client.Environment, error) {
	rows, err := q.ListEnvironments(ctx, userID)
	environments := make([]client.Environment, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		environments[i], err = fromRow(db.GetEnvironmentRow(rows[i]))
	}
	return environments, err
}

// Named returns the id of the environment with a name, or "".
func (s *Service) Named(ctx context.Context, q *db.Queries, userID, name string) (string, error) {
	return store.IgnoreNoRows(q.FindEnvironmentByName(ctx, db.FindEnvironmentByNameParams{UserID: userID, Name: name}))
}

// Create makes an environment.
func (s *Service) Create(ctx context.Context, tx *store.Tx, userID string, input client.EnvironmentInput) (client.Environment, error) {
	return s.save(ctx, tx, userID, client.Environment{ID: uuid.NewString()}, input)
}

// Update changes the fields that are present in input.
func (s *Service) Update(ctx context.Context, tx *store.Tx, userID, id string, input client.EnvironmentInput) (client.Environment, error) {
	e, err := s.Get(ctx, tx.Queries, userID, id)
	if err != nil {
		return e, err
	}
	if e, err = s.save(ctx, tx, userID, e, input); err != nil {
		return e, err
	}
	return e, s.OnUpdate.Run(ctx, tx, userID, id)
}

func (s *Service) save(ctx context.Context, tx *store.Tx, userID string, e client.Environment, input client.EnvironmentInput) (client.Environment, error) {
	assign(&e.EnvironmentSettings, input)
	problems := check(e.EnvironmentSettings)
	if holder, err := s.Named(ctx, tx.Queries, userID, e.Name); err != nil {
		return e, err
	} else if holder != "" && holder != e.ID {
		problems.Add("name", fault.Taken)
	}
	if err := problems.Err(); err != nil {
		return e, err
	}
	settings, err := json.Marshal(e.EnvironmentSettings)
	if err != nil {
		return e, err
	}
	err = tx.PutEnvironment(ctx, db.PutEnvironmentParams{ID: e.ID, UserID: userID, Name: e.Name, Settings: string(settings), UpdatedAt: db.Now()})
	if err != nil {
		return e, err
	}
	if err := audit.Record(ctx, tx, audit.Saved(userID, kind, e.ID, e.Name, e.InsertedAt.IsZero(), input)); err != nil {
		return e, err
	}
	return s.Get(ctx, tx.Queries, userID, e.ID)
}

// Delete removes an environment with its secrets. Its agents are left with none.
func (s *Service) Delete(ctx context.Context, tx *store.Tx, userID, id string) error {
	e, err := s.Get(ctx, tx.Queries, userID, id)
	if err != nil {
		return err
	}
	if err := s.OnDelete.Run(ctx, tx, userID, id); err != nil {
		return err
	}
	if err := s.Box.DeleteAll(ctx, tx, userID, id); err != nil {
		return err
	}
	if e.NetworkingType == Unrestricted {
		if err := tx.RememberOpenEnvironment(ctx, db.RememberOpenEnvironmentParams{UserID: userID, ID: id}); err != nil {
			return err
		}
	}
	if err := tx.DeleteEnvironment(ctx, db.DeleteEnvironmentParams{UserID: userID, ID: id}); err != nil {
		return err
	}
	return audit.Record(ctx, tx, audit.Deleted(userID, kind, id, e.Name))
}

// Network is what a sandbox may connect to.
type Network struct {
	Limited      bool
	AllowedHosts []string
}

// Network returns an environment's policy. Deleting a limited environment never
// opens a network: it stays limited, to no hosts. An empty id has no limit.
func (s *Service) Network(ctx context.Context, q *db.Queries, userID, id string) (Network, error) {
	if id == "" {
		return Network{}, nil
	}
	e, err := s.Get(ctx, q, userID, id)
	if fault.Is(err, fault.NotFound) {
		open, err := q.WasOpenEnvironment(ctx, db.WasOpenEnvironmentParams{UserID: userID, ID: id})
		return Network{Limited: !open}, err
	}
	if e.NetworkingType == Unrestricted {
		return Network{}, err
	}
	return Network{Limited: true, AllowedHosts: e.NetworkingConfig.AllowedHosts}, err
}

func fromRow(row db.GetEnvironmentRow) (client.Environment, error) {
	e := client.Environment{
		ID: row.Environment.ID, SecretCount: row.SecretCount, AgentCount: row.AgentCount,
		InsertedAt: row.Environment.InsertedAt.Seconds(), UpdatedAt: row.Environment.UpdatedAt.Seconds(),
	}
	err := json.Unmarshal([]byte(row.Environment.Settings), &e.EnvironmentSettings)
	return e, err
}
