package client

import (
	"context"
	"net/http"
	"time"
)

// The statuses of a webhook endpoint.
const (
	WebhookActive   = "active"
	WebhookDisabled = "disabled"
)

// Webhook is an endpoint that is sent an account's events.
type Webhook struct {
	ID                  string     `json:"id"`
	URL                 string     `json:"url"`
	Description         *string    `json:"description"`
	EventTypes          []string   `json:"event_types"`
	Status              string     `json:"status" enum:"active,disabled"`
	ConsecutiveFailures int64      `json:"consecutive_failures" doc:"The events in a row that used up every attempt."`
	DisabledAt          *time.Time `json:"disabled_at"`
	DisabledReason      *string    `json:"disabled_reason"`
	InsertedAt          time.Time  `json:"inserted_at"`
	UpdatedAt           time.Time  `json:"updated_at"`
}

// WebhookInput creates an endpoint, or changes the fields that are present.
type WebhookInput struct {
	URL         Optional[string]   `json:"url,omitzero"`
	Description Optional[string]   `json:"description,omitzero"`
	EventTypes  Optional[[]string] `json:"event_types,omitzero" doc:"Each is a type, a family such as conversation.turn.*, or *."`
	Status      Optional[string]   `json:"status,omitzero" doc:"active or disabled."`
}

// WebhookWithSecret is the only answer that shows an endpoint's signing secret.
type WebhookWithSecret struct {
	Data   Webhook `json:"data"`
	Secret string  `json:"secret"`
}

// WebhookDelivery is one attempt to send an event.
type WebhookDelivery struct {
	ID           string    `json:"id"`
	EventID      string    `json:"event_id"`
	EventType    string    `json:"event_type"`
	Attempt      int64     `json:"attempt"`
	StatusCode   *int64    `json:"status_code"`
	DurationMS   int64     `json:"duration_ms"`
	Error        *string   `json:"error"`
	ResponseBody *string   `json:"response_body" doc:"Its first 4096 bytes."`
	InsertedAt   time.Time `json:"inserted_at"`
}

// WebhookQueued says that an event will be sent.
type WebhookQueued struct {
	Queued    bool   `json:"queued"`
	EventType string `json:"event_type"`
}

// Webhooks lists the account's endpoints, newest first.
func (c *Client) Webhooks(ctx context.Context) ([]Webhook, error) {
	return data[[]Webhook](ctx, c, http.MethodGet, apiPath("webhooks"), nil)
}

// Webhook reads an endpoint.
func (c *Client) Webhook(ctx context.Context, id string) (Webhook, error) {
	return data[Webhook](ctx, c, http.MethodGet, apiPath("webhooks", id), nil)
}

// CreateWebhook registers an endpoint.
func (c *Client) CreateWebhook(ctx context.Context, input WebhookInput) (WebhookWithSecret, error) {
	return bare[WebhookWithSecret](ctx, c, http.MethodPost, apiPath("webhooks"), input)
}

// UpdateWebhook changes an endpoint.
func (c *Client) UpdateWebhook(ctx context.Context, id string, input WebhookInput) (Webhook, error) {
	return data[Webhook](ctx, c, http.MethodPatch, apiPath("webhooks", id), input)
}

// DeleteWebhook deletes an endpoint with its deliveries.
func (c *Client) DeleteWebhook(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("webhooks", id), nil, nil)
}

// RotateWebhookSecret gives an endpoint a new secret.
func (c *Client) RotateWebhookSecret(ctx context.Context, id string) (WebhookWithSecret, error) {
	return bare[WebhookWithSecret](ctx, c, http.MethodPost, apiPath("webhooks", id, "rotate-secret"), nil)
}

// TestWebhook sends an endpoint a webhook.test event.
func (c *Client) TestWebhook(ctx context.Context, id string) (WebhookQueued, error) {
	return bare[WebhookQueued](ctx, c, http.MethodPost, apiPath("webhooks", id, "test"), nil)
}

// WebhookDeliveries lists an endpoint's latest attempts, newest first. A limit of 0 is the default.
func (c *Client) WebhookDeliveries(ctx context.Context, id string, limit int) ([]WebhookDelivery, error) {
	return data[[]WebhookDelivery](ctx, c, http.MethodGet, withQuery(apiPath("webhooks", id, "deliveries"), "limit", number(limit)), nil)
}

// RedeliverWebhook sends a delivery's event again.
func (c *Client) RedeliverWebhook(ctx context.Context, id, deliveryID string) (WebhookQueued, error) {
	return bare[WebhookQueued](ctx, c, http.MethodPost, apiPath("webhooks", id, "deliveries", deliveryID, "redeliver"), nil)
}
