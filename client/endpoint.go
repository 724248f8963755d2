package client

import (
	"context"
	"net/http"
	"time"
)

// The protocols that a model endpoint can speak.
const (
	ProtocolAnthropic       = "anthropic"
	ProtocolOpenAIResponses = "openai_responses"
	ProtocolOpenAIChat      = "openai_chat"
	ProtocolGemini          = "gemini"
)

// ModelEndpoint is a gateway or model server that agents can use instead of a vendor.
type ModelEndpoint struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	BaseURL     string    `json:"base_url"`
	Protocol    string    `json:"protocol"`
	HeaderNames []string  `json:"header_names" doc:"The extra headers. Their values are never returned."`
	HasAPIKey   bool      `json:"has_api_key"`
	InsertedAt  time.Time `json:"inserted_at"`
	UpdatedAt   time.Time `json:"updated_at"`
}

// ModelEndpointInput creates an endpoint, or changes the fields that are present.
type ModelEndpointInput struct {
	Name     Optional[string]            `json:"name,omitzero" doc:"Required at creation; unique among your endpoints."`
	BaseURL  Optional[string]            `json:"base_url,omitzero" doc:"Required at creation. What the vendor's SDK would take as its base URL."`
	Protocol Optional[string]            `json:"protocol,omitzero" doc:"Required at creation, then fixed: anthropic, openai_responses, openai_chat or gemini."`
	Headers  Optional[map[string]string] `json:"headers,omitzero" doc:"Sent with every request. Write-only."`
	APIKey   Optional[string]            `json:"api_key,omitzero" doc:"Sent in the protocol's usual header. Write-only."`
}

// ModelEndpoints lists endpoints, newest first.
func (c *Client) ModelEndpoints(ctx context.Context) ([]ModelEndpoint, error) {
	return data[[]ModelEndpoint](ctx, c, http.MethodGet, "/api/model-endpoints", nil)
}

// CreateModelEndpoint makes an endpoint.
func (c *Client) CreateModelEndpoint(ctx context.Context, input ModelEndpointInput) (ModelEndpoint, error) {
	return data[ModelEndpoint](ctx, c, http.MethodPost, "/api/model-endpoints", input)
}

// UpdateModelEndpoint changes the fields that are present in input.
func (c *Client) UpdateModelEndpoint(ctx context.Context, id string, input ModelEndpointInput) (ModelEndpoint, error) {
	return data[ModelEndpoint](ctx, c, http.MethodPatch, apiPath("model-endpoints", id), input)
}

// CheckModelEndpoint has the server ask an endpoint for its models, and returns why that failed.
func (c *Client) CheckModelEndpoint(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodPost, apiPath("model-endpoints", id, "check"), nil, nil)
}

// DeleteModelEndpoint removes an endpoint that no agent uses.
func (c *Client) DeleteModelEndpoint(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("model-endpoints", id), nil, nil)
}

// ModelEndpoint reads one endpoint.
func (c *Client) ModelEndpoint(ctx context.Context, id string) (ModelEndpoint, error) {
	return data[ModelEndpoint](ctx, c, http.MethodGet, apiPath("model-endpoints", id), nil)
}
