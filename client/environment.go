package client

import (
	"context"
	"net/http"
	"time"
)

// Environment describes the machine that an agent works on.
type Environment struct {
	ID string `json:"id"`
	EnvironmentSettings
	SecretCount int64     `json:"secret_count"`
	AgentCount  int64     `json:"agent_count"`
	InsertedAt  time.Time `json:"inserted_at"`
	UpdatedAt   time.Time `json:"updated_at"`
}

// EnvironmentSettings is the part of an environment that its owner writes.
type EnvironmentSettings struct {
	Name                string            `json:"name"`
	Image               string            `json:"image"`
	Packages            Packages          `json:"packages"`
	EnvVars             map[string]string `json:"env_vars"`
	Repositories        []Repository      `json:"repositories"`
	SetupScript         string            `json:"setup_script"`
	SetupTimeoutSeconds int               `json:"setup_timeout_seconds"`
	RefreshScript       string            `json:"refresh_script"`
	StartScript         string            `json:"start_script"`
	BuildSecrets        []string          `json:"build_secrets" nullable:"true"`
	NetworkingType      string            `json:"networking_type"`
	NetworkingConfig    NetworkingConfig  `json:"networking_config"`
	Metadata            Metadata          `json:"metadata"`
}

// EnvironmentInput creates an environment, or changes the fields that are present.
type EnvironmentInput struct {
	Name                Optional[string]            `json:"name,omitzero" doc:"Required at creation; unique among your environments."`
	Image               Optional[string]            `json:"image,omitzero" doc:"An OCI image to use as the base."`
	Packages            Optional[Packages]          `json:"packages,omitzero" doc:"Lists of package names under apt and npm. Other keys are stored and ignored."`
	EnvVars             Optional[map[string]string] `json:"env_vars,omitzero" doc:"Readable variables. Keep credentials in secrets."`
	Repositories        Optional[[]Repository]      `json:"repositories,omitzero"`
	SetupScript         Optional[string]            `json:"setup_script,omitzero"`
	SetupTimeoutSeconds Optional[int]               `json:"setup_timeout_seconds,omitzero" minimum:"1" maximum:"86400" doc:"900 by default."`
	RefreshScript       Optional[string]            `json:"refresh_script,omitzero" doc:"Runs in place of a rebuild when a repository has moved."`
	StartScript         Optional[string]            `json:"start_script,omitzero" doc:"Runs at every start and wake, before the turn."`
	BuildSecrets        Optional[[]string]          `json:"build_secrets,omitzero" nullable:"true" doc:"The secrets that the build is given. Null gives it all."`
	NetworkingType      Optional[string]            `json:"networking_type,omitzero" doc:"unrestricted (the default) or limited."`
	NetworkingConfig    Optional[NetworkingConfig]  `json:"networking_config,omitzero"`
	Metadata            Optional[Metadata]          `json:"metadata,omitzero"`
}

// Packages maps a package manager to what it installs.
type Packages map[string]any

// Names lists the packages of one manager, such as "apt".
func (p Packages) Names(manager string) []string {
	names, _ := p[manager].([]string)
	decoded, _ := p[manager].([]any)
	for _, item := range decoded {
		if name, ok := item.(string); ok {
			names = append(names, name)
		}
	}
	return names
}

// Repository is a git repository to clone into the sandbox.
type Repository struct {
	URL       string `json:"url"`
	MountPath string `json:"mount_path"`
	SecretKey string `json:"secret_key,omitempty" doc:"The secret that holds its token."`
	Ref       string `json:"ref,omitempty"`
}

// NetworkingConfig says what a limited environment may reach.
type NetworkingConfig struct {
	AllowedHosts []string `json:"allowed_hosts,omitzero"`
}

// Environments lists environments, newest first.
func (c *Client) Environments(ctx context.Context) ([]Environment, error) {
	return data[[]Environment](ctx, c, http.MethodGet, "/api/environments", nil)
}

// Environment reads one environment.
func (c *Client) Environment(ctx context.Context, id string) (Environment, error) {
	return data[Environment](ctx, c, http.MethodGet, apiPath("environments", id), nil)
}

// CreateEnvironment makes an environment.
func (c *Client) CreateEnvironment(ctx context.Context, input EnvironmentInput) (Environment, error) {
	return data[Environment](ctx, c, http.MethodPost, "/api/environments", input)
}

// UpdateEnvironment changes the fields that are present in input.
func (c *Client) UpdateEnvironment(ctx context.Context, id string, input EnvironmentInput) (Environment, error) {
	return data[Environment](ctx, c, http.MethodPatch, apiPath("environments", id), input)
}

// DeleteEnvironment removes an environment with its secrets.
func (c *Client) DeleteEnvironment(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("environments", id), nil, nil)
}
