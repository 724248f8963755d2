package client

import (
	"context"
	"net/http"
	"strconv"
	"time"
)

// SecretBinding keeps a secret out of sandboxes, and has the broker attach it to requests for one host.
type SecretBinding struct {
	ID string `json:"id"`
	SecretBindingSettings
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// SecretBindingSettings is the part of a binding that its owner writes.
type SecretBindingSettings struct {
	Key      string            `json:"key"`
	Host     string            `json:"host"`
	AuthType string            `json:"auth_type"`
	Header   *string           `json:"header"`
	Prefix   *string           `json:"prefix"`
	Username *string           `json:"username"`
	Headers  map[string]string `json:"headers"`
	Enabled  bool              `json:"enabled"`
}

// SecretBindingInput creates a binding, or changes the fields that are present.
type SecretBindingInput struct {
	Key      Optional[string]            `json:"key,omitzero" doc:"Required at creation. The name of a secret, in any environment or vault."`
	Host     Optional[string]            `json:"host,omitzero" doc:"Required at creation. name[:port][/path]; the name may start with *. and the path may hold *."`
	AuthType Optional[string]            `json:"auth_type,omitzero" doc:"substitute (the default), bearer, basic, api_key or custom."`
	Header   Optional[*string]           `json:"header,omitzero" doc:"For api_key. By default, Authorization."`
	Prefix   Optional[*string]           `json:"prefix,omitzero" doc:"For api_key: the text before the value."`
	Username Optional[*string]           `json:"username,omitzero" doc:"Required for basic."`
	Headers  Optional[map[string]string] `json:"headers,omitzero" doc:"Required for custom. A value may hold {{ KEY }}."`
	Enabled  Optional[*bool]             `json:"enabled,omitzero" doc:"True by default."`
}

// SecretBindingPreset is how a well-known service takes its credential.
type SecretBindingPreset struct {
	ID           string            `json:"id"`
	Name         string            `json:"name"`
	Host         string            `json:"host"`
	Description  *string           `json:"description"`
	AuthType     string            `json:"auth_type"`
	SuggestedKey *string           `json:"suggested_key"`
	Header       *string           `json:"header"`
	Prefix       *string           `json:"prefix"`
	Username     *string           `json:"username"`
	Headers      map[string]string `json:"headers"`
	Usable       bool              `json:"usable" doc:"False when it cannot be saved as it stands; the description says why."`
}

// EgressRow is one request or connection that left a sandbox, or was refused.
type EgressRow struct {
	ID             int64     `json:"id"`
	At             time.Time `json:"at"`
	Method         string    `json:"method" doc:"CONNECT for a connection whose contents the broker did not see."`
	Host           string    `json:"host"`
	Path           string    `json:"path" doc:"Without the query."`
	Service        *string   `json:"service" doc:"The host pattern of the binding that matched."`
	CredentialKeys []string  `json:"credential_keys"`
	Status         *int64    `json:"status"`
	LatencyMS      int64     `json:"latency_ms"`
	Error          *string   `json:"error"`
}

// EgressPage is part of a conversation's egress log, newest first.
type EgressPage struct {
	Data     []EgressRow `json:"data"`
	Next     *int64      `json:"next" doc:"Pass it as before to get older rows. Null on the last page."`
	Brokered bool        `json:"brokered"`
}

// SecretBindings lists bindings by key and host.
func (c *Client) SecretBindings(ctx context.Context) ([]SecretBinding, error) {
	return data[[]SecretBinding](ctx, c, http.MethodGet, "/api/secret-bindings", nil)
}

// SecretBindingPresets lists the well-known services.
func (c *Client) SecretBindingPresets(ctx context.Context) ([]SecretBindingPreset, error) {
	return data[[]SecretBindingPreset](ctx, c, http.MethodGet, "/api/secret-bindings/presets", nil)
}

// CreateSecretBinding makes a binding.
func (c *Client) CreateSecretBinding(ctx context.Context, input SecretBindingInput) (SecretBinding, error) {
	return bare[SecretBinding](ctx, c, http.MethodPost, "/api/secret-bindings", input)
}

// UpdateSecretBinding changes the fields that are present in input.
func (c *Client) UpdateSecretBinding(ctx context.Context, id string, input SecretBindingInput) (SecretBinding, error) {
	return bare[SecretBinding](ctx, c, http.MethodPatch, apiPath("secret-bindings", id), input)
}

// DeleteSecretBinding removes a binding.
func (c *Client) DeleteSecretBinding(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("secret-bindings", id), nil, nil)
}

// Egress reads a page of a conversation's egress log. A before of 0 starts at the newest row.
func (c *Client) Egress(ctx context.Context, conversationID string, before int64) (EgressPage, error) {
	path := withQuery(apiPath("conversations", conversationID, "egress"), "before", strconv.FormatInt(before, 10))
	return bare[EgressPage](ctx, c, http.MethodGet, path, nil)
}
