package client

import (
	"context"
	"encoding/json"
	"net/http"
)

// Manifest is the compiled form of a fountain.yml.
type Manifest struct {
	Resources []Resource `json:"resources" maxItems:"1000"`
}

// Resource is one document of a manifest.
type Resource struct {
	Kind string                     `json:"kind" required:"false" doc:"Environment, Vault or Agent."`
	Name string                     `json:"name" required:"false"`
	Spec map[string]json.RawMessage `json:"spec,omitempty" doc:"The kind's own fields. Also secrets, on environments and vaults, and environment, a name, on agents."`
}

// ApplyResults holds one result for each resource.
type ApplyResults struct {
	Results []ApplyResult `json:"results"`
}

// ApplyResult is what became of one resource.
type ApplyResult struct {
	Kind    string              `json:"kind"`
	Name    string              `json:"name"`
	Action  string              `json:"action" enum:"created,updated,error"`
	Errors  map[string][]string `json:"errors" nullable:"true"`
	Secrets []ApplySecretResult `json:"secrets"`
}

// ApplySecretResult is what became of one secret.
type ApplySecretResult struct {
	Key    string              `json:"key"`
	Action string              `json:"action" enum:"upserted,error"`
	Errors map[string][]string `json:"errors" nullable:"true"`
}

// Apply creates or updates each resource by name. A failed one is a result, not an error.
func (c *Client) Apply(ctx context.Context, resources []Resource) ([]ApplyResult, error) {
	applied, err := data[ApplyResults](ctx, c, http.MethodPost, "/api/apply", Manifest{resources})
	return applied.Results, err
}
