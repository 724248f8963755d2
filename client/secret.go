package client

import (
	"context"
	"net/http"
	"time"
)

// Secret describes a stored secret. Its value is never returned.
type Secret struct {
	ID         string    `json:"id"`
	Key        string    `json:"key"`
	InsertedAt time.Time `json:"inserted_at"`
	UpdatedAt  time.Time `json:"updated_at"`
}

// EnvironmentSecret is a secret of an environment.
type EnvironmentSecret struct {
	Secret
	EnvironmentID string `json:"environment_id"`
}

// VaultSecret is a secret of a vault.
type VaultSecret struct {
	Secret
	VaultID   string     `json:"vault_id"`
	ExpiresAt *time.Time `json:"expires_at"`
}

// SecretInput stores a secret, replacing any with the same key.
type SecretInput struct {
	Key   string `json:"key" doc:"The variable's name, in UPPER_SNAKE_CASE."`
	Value string `json:"value"`
}

// VaultSecretInput stores a secret in a vault.
type VaultSecretInput struct {
	SecretInput
	ExpiresAt Optional[*time.Time] `json:"expires_at,omitzero" doc:"When the value stops working. You are mailed beforehand, and it is still injected afterwards."`
}

// EnvironmentSecrets lists an environment's secrets by key.
func (c *Client) EnvironmentSecrets(ctx context.Context, id string) ([]EnvironmentSecret, error) {
	return data[[]EnvironmentSecret](ctx, c, http.MethodGet, apiPath("environments", id, "secrets"), nil)
}

// SetEnvironmentSecret stores a secret in an environment.
func (c *Client) SetEnvironmentSecret(ctx context.Context, id, key, value string) (EnvironmentSecret, error) {
	return data[EnvironmentSecret](ctx, c, http.MethodPost, apiPath("environments", id, "secrets"), SecretInput{key, value})
}

// DeleteEnvironmentSecret removes a secret from an environment.
func (c *Client) DeleteEnvironmentSecret(ctx context.Context, id, key string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("environments", id, "secrets", key), nil, nil)
}

// VaultSecrets lists a vault's secrets by key.
func (c *Client) VaultSecrets(ctx context.Context, id string) ([]VaultSecret, error) {
	return data[[]VaultSecret](ctx, c, http.MethodGet, apiPath("vaults", id, "secrets"), nil)
}

// SetVaultSecret stores a secret in a vault, and leaves its expiry alone.
func (c *Client) SetVaultSecret(ctx context.Context, id, key, value string) (VaultSecret, error) {
	return data[VaultSecret](ctx, c, http.MethodPost, apiPath("vaults", id, "secrets"), SecretInput{key, value})
}

// DeleteVaultSecret removes a secret from a vault.
func (c *Client) DeleteVaultSecret(ctx context.Context, id, key string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("vaults", id, "secrets", key), nil, nil)
}

// PutVaultSecret is SetVaultSecret, with an expiry.
func (c *Client) PutVaultSecret(ctx context.Context, id string, input VaultSecretInput) (VaultSecret, error) {
	return data[VaultSecret](ctx, c, http.MethodPost, apiPath("vaults", id, "secrets"), input)
}
