package egress

import (
	"context"
	"errors"

	"fountain/client"
	"fountain/internal/endpoint"
	"fountain/internal/runtimes"
)

// CheckEndpoint says why a tenant's model endpoint could not serve an agent.
func (g *Gateway) CheckEndpoint(ctx context.Context, userID, id string) error {
	target, err := g.options.Endpoints.Target(ctx, g.options.Store.Read(), userID, id)
	if err != nil {
		return err
	}
	return target.Check(ctx, g.guarded)
}

// smallModels are cheap and quick, for one-line jobs. They are in order of preference.
var smallModels = []struct{ credential, model string }{
	{client.ClaudeCodeOAuthToken, "anthropic/claude-haiku-4-5"},
	{client.AnthropicAPIKey, "anthropic/claude-haiku-4-5"},
	{client.OpenAIAPIKey, "openai/gpt-5-mini"},
	{client.GeminiAPIKey, "google/gemini-3.5-flash"},
}

// ErrNoModel means that the account has no credential for the agent's vendor.
var ErrNoModel = errors.New("no model to ask")

// Ask gets a short answer on an agent's behalf. The prompt goes only where the agent's own
// prompts do: to its endpoint and model, or else to a small model of its vendor.
func (g *Gateway) Ask(ctx context.Context, userID string, a client.Agent, prompt string) (string, error) {
	q := g.options.Store.Read()
	if a.ModelEndpointID != nil {
		target, err := g.options.Endpoints.Target(ctx, q, userID, *a.ModelEndpointID)
		if err != nil {
			return "", err
		}
		_, model := runtimes.SplitModel(a.Model)
		return target.Complete(ctx, g.guarded, model, prompt)
	}
	held, err := g.options.Accounts.InferenceCredentials(ctx, q, userID)
	if err != nil {
		return "", err
	}
	err = ErrNoModel
	for _, small := range smallModels {
		vendor, key := endpoint.VendorOfModel(small.model), held[small.credential]
		if key == "" || vendor != endpoint.VendorOfModel(a.Model) {
			continue
		}
		target := endpoint.ForCredential(small.credential, key, g.options.BaseURLs)
		_, model := runtimes.SplitModel(small.model)
		var answer string
		if answer, err = target.Complete(ctx, g.trusted, model, prompt); err == nil {
			return answer, nil
		}
	}
	return "", err
}
