package client

import (
	"context"
	"net/http"
	"time"
)

// TokenRequest asks for a token that reaches one conversation.
type TokenRequest struct {
	Scope      string `json:"scope,omitempty" enum:"read,prompt" doc:"read (the default), or prompt, which can also prompt and interrupt."`
	TTLSeconds int    `json:"ttl_seconds,omitempty" minimum:"0" maximum:"86400" doc:"900 by default."`
}

// ConversationToken is safe to hand to a browser.
type ConversationToken struct {
	ID        string    `json:"id" doc:"Revoke it as an API key with this id."`
	Token     string    `json:"token"`
	Scope     string    `json:"scope"`
	ExpiresAt time.Time `json:"expires_at"`
}

// ConversationToken makes a short-lived token for one conversation.
func (c *Client) ConversationToken(ctx context.Context, id string, request TokenRequest) (ConversationToken, error) {
	return data[ConversationToken](ctx, c, http.MethodPost, apiPath("conversations", id, "tokens"), request)
}

// PreviewRequest asks for a link to what a sandbox serves.
type PreviewRequest struct {
	Port       int `json:"port,omitempty" minimum:"0" maximum:"65535" doc:"By default, the first of the usual ports of a dev server that answers."`
	TTLSeconds int `json:"ttl_seconds,omitempty" minimum:"0" maximum:"604800" doc:"43,200 by default."`
}

// PreviewLink opens a sandbox's previews, on any port, to whoever has it.
type PreviewLink struct {
	ID        string    `json:"id" doc:"Revoke it as an API key with this id."`
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// PreviewLink makes a link that signs a browser in to a sandbox's previews.
func (c *Client) PreviewLink(ctx context.Context, sandboxID string, request PreviewRequest) (PreviewLink, error) {
	return data[PreviewLink](ctx, c, http.MethodPost, apiPath("sandboxes", sandboxID, "preview"), request)
}
