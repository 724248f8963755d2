// Package vault holds sets of secrets that a launch can lend to any agent.
package vault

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

const kind = "vault"

// Service manages vaults.
type Service struct {
	// Box holds their secrets.
	Box *secret.Box
	// OnDelete runs before a vault's row goes.
	OnDelete store.Hooks
}

// New returns the service.
func New(keyring *secret.Keyring) *Service { return &Service{Box: secret.NewBox(keyring, kind)} }

// Get reads a vault.
func (s *Service) Get(ctx context.Context, q *db.Queries, userID, id string) (client.Vault, error) {
	row, err := q.GetVault(ctx, db.GetVaultParams{UserID: userID, ID: id})
	if err != nil {
		return client.Vault{}, store.OrMissing(err, kind)
	}
	return fromRow(row)
}

// List returns a tenant's vaults, newest first.
func (s *Service) List(ctx context.Context, q *db.Queries, userID string) ([]client.Vault, error) {
	rows, err := q.ListVaults(ctx, userID)
	vaults := make([]client.Vault, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		vaults[i], err = fromRow(db.GetVaultRow(rows[i]))
	}
	return vaults, err
}

// Named returns the id of the vault with a name, or "".
func (s *Service) Named(ctx context.Context, q *db.Queries, userID, name string) (string, error) {
	return store.IgnoreNoRows(q.FindVaultByName(ctx, db.FindVaultByNameParams{UserID: userID, Name: name}))
}

// Create makes a vault.
func (s *Service) Create(ctx context.Context, tx *store.Tx, userID string, input client.VaultInput) (client.Vault, error) {
	return s.save(ctx, tx, userID, client.Vault{ID: uuid.NewString()}, input)
}

// Update changes the fields that are present in input.
func (s *Service) Update(ctx context.Context, tx *store.Tx, userID, id string, input client.VaultInput) (client.Vault, error) {
	current, err := s.Get(ctx, tx.Queries, userID, id)
	if err != nil {
		return current, err
	}
	return s.save(ctx, tx, userID, current, input)
}

func (s *Service) save(ctx context.Context, tx *store.Tx, userID string, v client.Vault, input client.VaultInput) (client.Vault, error) {
	input.Name.AssignTo(&v.Name)
	input.Description.AssignTo(&v.Description)
	input.Metadata.AssignTo(&v.Metadata)

	problems := fault.Fields{}
	problems.Require("name", v.Name, fault.MaxName)
	if holder, err := s.Named(ctx, tx.Queries, userID, v.Name); err != nil {
		return v, err
	} else if holder != "" && holder != v.ID {
		problems.Add("name", fault.Taken)
	}
	if err := problems.Err(); err != nil {
		return v, err
	}
	settings, err := json.Marshal(v.VaultSettings)
	if err != nil {
		return v, err
	}
	if err := tx.PutVault(ctx, db.PutVaultParams{ID: v.ID, UserID: userID, Name: v.Name, Settings: string(settings), UpdatedAt: db.Now()}); err != nil {
		return v, err
	}
	if err := audit.Record(ctx, tx, audit.Saved(userID, kind, v.ID, v.Name, v.InsertedAt.IsZero(), input)); err != nil {
		return v, err
	}
	return s.Get(ctx, tx.Queries, userID, v.ID)
}

// Delete removes a vault with its secrets.
func (s *Service) Delete(ctx context.Context, tx *store.Tx, userID, id string) error {
	v, err := s.Get(ctx, tx.Queries, userID, id)
	if err != nil {
		return err
	}
	if err := s.OnDelete.Run(ctx, tx, userID, id); err != nil {
		return err
	}
	if err := s.Box.DeleteAll(ctx, tx, userID, id); err != nil {
		return err
	}
	if err := tx.DeleteVault(ctx, db.DeleteVaultParams{UserID: userID, ID: id}); err != nil {
		return err
	}
	return audit.Record(ctx, tx, audit.Deleted(userID, kind, id, v.Name))
}

func fromRow(row db.GetVaultRow) (client.Vault, error) {
	v := client.Vault{
		ID: row.Vault.ID, SecretCount: row.SecretCount,
		InsertedAt: row.Vault.InsertedAt.Seconds(), UpdatedAt: row.Vault.UpdatedAt.Seconds(),
	}
	err := json.Unmarshal([]byte(row.Vault.Settings), &v.VaultSettings)
	if v.Metadata == nil {
		v.Metadata = client.Metadata{}
	}
	return v, err
}
