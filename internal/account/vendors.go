package account

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/fault"
)

// Vendors holds the operator's stand-ins for the model vendors. An empty one is the vendor itself.
type Vendors struct{ Anthropic, OpenAI, Gemini string }

const checkTimeout = 5 * time.Second

// A redirect would carry the credential's header to another host.
var vendorClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// OpenAIURL returns the address of an OpenAI route, such as "/models".
func (v Vendors) OpenAIURL(route string) string {
	return strings.TrimSuffix(cmp.Or(v.OpenAI, "https://api.openai.com"), "/v1") + "/v1" + route
}

// Check asks a credential's provider whether it works, by listing its models.
func (v Vendors) Check(ctx context.Context, provider, value string) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	address, header := v.modelList(provider, value)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	req.Header = header
	const skip = `To store it unchecked, send "validate": false.`
	resp, err := vendorClient.Do(req)
	if errors.Is(err, context.DeadlineExceeded) {
		return fault.New(fault.Timeout, "timeout", "%s did not answer within %s. %s", req.URL.Host, checkTimeout, skip).With("reason", "timeout")
	}
	if cause, ok := errors.AsType[*url.Error](err); ok {
		return fault.New(fault.Unreachable, "network", "The server could not reach %s (%v). %s", req.URL.Host, cause.Err, skip).With("reason", "network")
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch status := resp.StatusCode; {
	case status/100 == 2:
		return nil
	case status == http.StatusBadRequest, status == http.StatusUnauthorized, status == http.StatusForbidden:
		return invalidCredential("invalid", "%s rejected the credential with status %d. %s", req.URL.Host, status, skip).With("provider_status", status)
	default:
		return fault.New(fault.Unreachable, "network", "%s answered %d, which says nothing about the credential. %s", req.URL.Host, status, skip).
			With("reason", "network").With("provider_status", status)
	}
}

func (v Vendors) modelList(provider, value string) (address string, header http.Header) {
	anthropic := cmp.Or(v.Anthropic, "https://api.anthropic.com") + "/v1/models"
	switch provider {
	case client.AnthropicAPIKey:
		return anthropic, http.Header{"X-Api-Key": {value}, "Anthropic-Version": {"2023-06-01"}}
	case client.ClaudeCodeOAuthToken:
		return anthropic, http.Header{"Authorization": {"Bearer " + value}, "Anthropic-Version": {"2023-06-01"}, "Anthropic-Beta": {"oauth-2025-04-20"}}
	case client.OpenAIAPIKey:
		return v.OpenAIURL("/models"), http.Header{"Authorization": {"Bearer " + value}}
	default:
		return cmp.Or(v.Gemini, "https://generativelanguage.googleapis.com") + "/v1beta/models", http.Header{"X-Goog-Api-Key": {value}}
	}
}
