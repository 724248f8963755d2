package vault

import (
	"context"

	"fountain/client"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Secrets opens a vault's secrets, by key. An unknown vault has none.
func (s *Service) Secrets(ctx context.Context, q *db.Queries, userID, id string) (map[string]string, error) {
	return s.Box.Values(ctx, q, userID, id)
}

// ListSecrets describes a vault's secrets, without their values.
func (s *Service) ListSecrets(ctx context.Context, q *db.Queries, userID, id string) ([]client.VaultSecret, error) {
	if _, err := s.Get(ctx, q, userID, id); err != nil {
		return nil, err
	}
	rows, err := s.Box.List(ctx, q, userID, id)
	secrets := make([]client.VaultSecret, len(rows))
	for i, row := range rows {
		secrets[i] = describe(row)
	}
	return secrets, err
}

// PutSecret stores a secret in a vault.
func (s *Service) PutSecret(ctx context.Context, tx *store.Tx, userID, id string, input client.VaultSecretInput) (client.VaultSecret, error) {
	if _, err := s.Get(ctx, tx.Queries, userID, id); err != nil {
		return client.VaultSecret{}, err
	}
	row, err := s.Box.Put(ctx, tx, userID, id, input.SecretInput, input.ExpiresAt)
	return describe(row), err
}

// DeleteSecret removes a secret from a vault.
func (s *Service) DeleteSecret(ctx context.Context, tx *store.Tx, userID, id, key string) error {
	if _, err := s.Get(ctx, tx.Queries, userID, id); err != nil {
		return err
	}
	return s.Box.Delete(ctx, tx, userID, id, key)
}

func describe(row db.Secret) client.VaultSecret {
	return client.VaultSecret{Secret: secret.Describe(row), VaultID: row.OwnerID, ExpiresAt: row.ExpiresAt.SecondsOrNil()}
}
