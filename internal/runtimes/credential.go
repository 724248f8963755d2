package runtimes

import "slices"

// The model providers, as they prefix a model's id.
const (
	Anthropic = "anthropic"
	OpenAI    = "openai"
	Google    = "google"
)

// ModelProviders lists the prefixes that a model may have.
var ModelProviders = []string{Anthropic, OpenAI, Google}

// Credential is an inference credential as an agent receives it.
type Credential struct {
	Provider string // its name among the account's inference credentials
	Variable string
	Value    string
}

var (
	claudeToken  = Credential{Provider: "claude_code_oauth_token", Variable: "CLAUDE_CODE_OAUTH_TOKEN"}
	anthropicKey = Credential{Provider: "anthropic_api_key", Variable: "ANTHROPIC_API_KEY"}
	openAIKey    = Credential{Provider: "openai_api_key", Variable: "OPENAI_API_KEY"}
	geminiKey    = Credential{Provider: "gemini_api_key", Variable: "GEMINI_API_KEY"}
)

var (
	anthropicModels = []string{
		"anthropic/claude-opus-5", "anthropic/claude-sonnet-5", "anthropic/claude-opus-4-8",
		"anthropic/claude-sonnet-4-6", "anthropic/claude-haiku-4-5",
	}
	openAIModels = []string{"openai/gpt-5.5", "openai/gpt-5-codex", "openai/gpt-5"}
	googleModels = []string{
		"google/gemini-3.1-pro-preview", "google/gemini-3.7-flash", "google/gemini-3.6-flash", "google/gemini-3.5-flash",
	}
)

// Accepts lists the credentials that work for a model, best first and without values.
func (r *Runtime) Accepts(model string) []Credential {
	provider, _ := SplitModel(model)
	return slices.Clone(r.credentials[provider])
}

// Credential picks the one credential that the agent gets, from those the account
// holds. It is zero, and ok, when none is needed or vars already supply one.
func (r *Runtime) Credential(model string, held, vars map[string]string) (credential Credential, ok bool) {
	accepted := r.Accepts(model)
	if !r.NeedsModel() || slices.ContainsFunc(accepted, func(c Credential) bool { return vars[c.Variable] != "" }) {
		return Credential{}, true
	}
	for _, candidate := range accepted {
		if candidate.Value = held[candidate.Provider]; candidate.Value != "" {
			return candidate, true
		}
	}
	return Credential{}, false
}
