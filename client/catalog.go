package client

import (
	"context"
	"net/http"
)

// Catalog is the vocabulary of this server's agent and environment forms.
type Catalog struct {
	Runtimes         []string            `json:"runtimes"`
	Models           map[string][]string `json:"models" doc:"Suggestions for each runtime, not an allowlist."`
	ModelProviders   []string            `json:"model_providers"`
	SandboxProviders SandboxProviders    `json:"sandbox_providers"`
	PackageManagers  []string            `json:"package_managers"`
	Avatar           AvatarChoices       `json:"avatar"`
	Apps             Apps                `json:"apps"`
}

// SandboxProviders says where this server can run agents.
type SandboxProviders struct {
	Enabled []string `json:"enabled"`
	Default string   `json:"default"`
}

// AvatarChoices is what a generated avatar can look like.
type AvatarChoices struct {
	Bases []string `json:"bases"`
	Moods []string `json:"moods"`
}

// Apps holds the addresses where a person reads conversations.
type Apps struct {
	Conversations *string `json:"conversations"`
	Team          *string `json:"team"`
}

// Health is the answer of the health routes.
type Health struct {
	Status string            `json:"status" enum:"ok,error"`
	Checks map[string]string `json:"checks,omitempty"`
}

// Catalog reads the server's vocabulary.
func (c *Client) Catalog(ctx context.Context) (Catalog, error) {
	return data[Catalog](ctx, c, http.MethodGet, "/api/catalog", nil)
}

// Ready returns nil when the server can take requests.
func (c *Client) Ready(ctx context.Context) error {
	return c.Do(ctx, http.MethodGet, "/health/ready", nil, nil)
}
