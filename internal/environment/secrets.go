package environment

import (
	"context"
	"time"

	"fountain/client"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Secrets opens an environment's secrets, by key. An unknown environment has none.
func (s *Service) Secrets(ctx context.Context, q *db.Queries, userID, id string) (map[string]string, error) {
	return s.Box.Values(ctx, q, userID, id)
}

// ListSecrets describes an environment's secrets, without their values.
func (s *Service) ListSecrets(ctx context.Context, q *db.Queries, userID, id string) ([]client.EnvironmentSecret, error) {
	if _, err := s.Get(ctx, q, userID, id); err != nil {
		return nil, err
	}
	rows, err := s.Box.List(ctx, q, userID, id)
	secrets := make([]client.EnvironmentSecret, len(rows))
	for i, row := range rows {
		secrets[i] = client.EnvironmentSecret{Secret: secret.Describe(row), EnvironmentID: id}
	}
	return secrets, err
}

// PutSecret stores a secret in an environment.
func (s *Service) PutSecret(ctx context.Context, tx *store.Tx, userID, id string, input client.SecretInput) (client.EnvironmentSecret, error) {
	if _, err := s.Get(ctx, tx.Queries, userID, id); err != nil {
		return client.EnvironmentSecret{}, err
	}
	row, err := s.Box.Put(ctx, tx, userID, id, input, client.Optional[*time.Time]{})
	return client.EnvironmentSecret{Secret: secret.Describe(row), EnvironmentID: id}, err
}

// DeleteSecret removes a secret from an environment.
func (s *Service) DeleteSecret(ctx context.Context, tx *store.Tx, userID, id, key string) error {
	if _, err := s.Get(ctx, tx.Queries, userID, id); err != nil {
		return err
	}
	return s.Box.Delete(ctx, tx, userID, id, key)
}
