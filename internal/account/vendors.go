package account

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"fountain/client"
	"fountain/internal/endpoint"
	"fountain/internal/fault"
	"fountain/internal/runtimes"
)

// Vendors holds the operator's stand-ins for the model vendors. An empty one is the vendor itself.
type Vendors struct{ Anthropic, OpenAI, Gemini string }

const checkTimeout = 5 * time.Second

// A redirect would carry the credential's header to another host.
var vendorClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// OpenAIURL returns the address of an OpenAI route, such as "/models".
func (v Vendors) OpenAIURL(route string) string {
	return v.target(client.OpenAIAPIKey, "").URL(route)
}

// Check asks a credential's provider whether it works, by listing its models.
func (v Vendors) Check(ctx context.Context, provider, value string) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	target := v.target(provider, value)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.URL("/models"), nil)
	if err != nil {
		return err
	}
	target.Introduce(req.Header)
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

func (v Vendors) target(provider, value string) endpoint.Target {
	return endpoint.ForCredential(provider, value, v.BaseURLs())
}

// BaseURLs returns the stand-ins by model provider.
func (v Vendors) BaseURLs() map[string]string {
	return map[string]string{runtimes.Anthropic: v.Anthropic, runtimes.OpenAI: v.OpenAI, runtimes.Google: v.Gemini}
}
