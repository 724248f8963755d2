package client

import (
	"context"
	"net/http"
	"time"
)

// Me is the account behind a key.
type Me struct {
	ID                  string     `json:"id"`
	Email               string     `json:"email"`
	Role                string     `json:"role" enum:"user,admin"`
	EmailVerified       bool       `json:"email_verified"`
	OnboardingState     string     `json:"onboarding_state"`
	OnboardingCompleted bool       `json:"onboarding_completed"`
	Comped              *bool      `json:"comped" doc:"Null when the server takes no payment."`
	Brokered            bool       `json:"brokered" doc:"Whether credentials stay outside sandboxes."`
	ExpiresAt           *time.Time `json:"expires_at" doc:"When the presented key expires."`
	ConversationID      *string    `json:"conversation_id" doc:"Set for a sandbox's token."`
}

// Onboarding says whether an account has been through its first steps.
type Onboarding struct {
	State       string     `json:"state"`
	Completed   bool       `json:"completed"`
	CompletedAt *time.Time `json:"completed_at"`
}

// APIKey describes a key. The key itself is shown only at creation.
type APIKey struct {
	ID         string     `json:"id"`
	Name       string     `json:"name"`
	Prefix     string     `json:"prefix"`
	Scopes     []string   `json:"scopes"`
	CreatedAt  time.Time  `json:"created_at"`
	LastUsedAt *time.Time `json:"last_used_at" doc:"To within a minute."`
	ExpiresAt  *time.Time `json:"expires_at"`
}

// NewAPIKey is a key that was just made.
type NewAPIKey struct {
	APIKey
	Key string `json:"key"`
}

// APIKeyInput names a new key.
type APIKeyInput struct {
	Name string `json:"name" required:"false"`
}

// The kinds of inference credential.
const (
	AnthropicAPIKey      = "anthropic_api_key"
	ClaudeCodeOAuthToken = "claude_code_oauth_token"
	OpenAIAPIKey         = "openai_api_key"
	GeminiAPIKey         = "gemini_api_key"
)

// InferenceCredential says whether the account holds one kind of model credential.
type InferenceCredential struct {
	Provider string `json:"provider"`
	Set      bool   `json:"set"`
}

// InferenceCredentialInput stores a model credential.
type InferenceCredentialInput struct {
	Value    string `json:"value" required:"false"`
	Validate *bool  `json:"validate,omitempty" doc:"False stores it without asking the provider."`
}

// Me reads the account behind the client's key.
func (c *Client) Me(ctx context.Context) (Me, error) {
	return bare[Me](ctx, c, http.MethodGet, "/api/auth/me", nil)
}

// APIKeys lists the keys that are not revoked, newest first.
func (c *Client) APIKeys(ctx context.Context) ([]APIKey, error) {
	return data[[]APIKey](ctx, c, http.MethodGet, "/api/auth/api-keys", nil)
}

// CreateAPIKey makes a full-scope key.
func (c *Client) CreateAPIKey(ctx context.Context, name string) (NewAPIKey, error) {
	return bare[NewAPIKey](ctx, c, http.MethodPost, "/api/auth/api-keys", APIKeyInput{name})
}

// RevokeAPIKey makes a key stop working.
func (c *Client) RevokeAPIKey(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("auth", "api-keys", id), nil, nil)
}

// InferenceCredentials says which model credentials are set.
func (c *Client) InferenceCredentials(ctx context.Context) ([]InferenceCredential, error) {
	return data[[]InferenceCredential](ctx, c, http.MethodGet, "/api/account/inference-credentials", nil)
}

// SetInferenceCredential stores a model credential. With validate, the server
// first checks it with the provider.
func (c *Client) SetInferenceCredential(ctx context.Context, provider, value string, validate bool) error {
	return c.Do(ctx, http.MethodPut, apiPath("account", "inference-credentials", provider), InferenceCredentialInput{value, &validate}, nil)
}

// DeleteInferenceCredential clears a model credential.
func (c *Client) DeleteInferenceCredential(ctx context.Context, provider string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("account", "inference-credentials", provider), nil, nil)
}

// Onboarding says whether the account has been through its first steps.
func (c *Client) Onboarding(ctx context.Context) (Onboarding, error) {
	return data[Onboarding](ctx, c, http.MethodGet, "/api/account/onboarding", nil)
}

// CompleteOnboarding records that it has.
func (c *Client) CompleteOnboarding(ctx context.Context) (Onboarding, error) {
	return data[Onboarding](ctx, c, http.MethodPost, "/api/account/onboarding/complete", nil)
}
