package client

import (
	"context"
	"net/http"
	"time"
)

// Vault is a set of secrets that a launch can attach to any agent.
type Vault struct {
	ID string `json:"id"`
	VaultSettings
	SecretCount int64     `json:"secret_count"`
	InsertedAt  time.Time `json:"inserted_at"`
	UpdatedAt   time.Time `json:"updated_at"`
}

// VaultSettings is the part of a vault that its owner writes.
type VaultSettings struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Metadata    Metadata `json:"metadata"`
}

// VaultInput creates a vault, or changes the fields that are present.
type VaultInput struct {
	Name        Optional[string]   `json:"name,omitzero" doc:"Required at creation; unique among your vaults."`
	Description Optional[string]   `json:"description,omitzero"`
	Metadata    Optional[Metadata] `json:"metadata,omitzero"`
}

// Vaults lists vaults, newest first.
func (c *Client) Vaults(ctx context.Context) ([]Vault, error) {
	return data[[]Vault](ctx, c, http.MethodGet, "/api/vaults", nil)
}

// Vault reads one vault.
func (c *Client) Vault(ctx context.Context, id string) (Vault, error) {
	return data[Vault](ctx, c, http.MethodGet, apiPath("vaults", id), nil)
}

// CreateVault makes a vault.
func (c *Client) CreateVault(ctx context.Context, input VaultInput) (Vault, error) {
	return data[Vault](ctx, c, http.MethodPost, "/api/vaults", input)
}

// UpdateVault changes the fields that are present in input.
func (c *Client) UpdateVault(ctx context.Context, id string, input VaultInput) (Vault, error) {
	return data[Vault](ctx, c, http.MethodPatch, apiPath("vaults", id), input)
}

// DeleteVault removes a vault with its secrets.
func (c *Client) DeleteVault(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("vaults", id), nil, nil)
}
