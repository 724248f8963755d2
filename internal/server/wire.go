package server

import (
	"context"

	"fountain/internal/account"
	"fountain/internal/agent"
	"fountain/internal/api"
	"fountain/internal/environment"
	"fountain/internal/vault"
)

// wire builds the domain services and joins their hooks. A part that has
// something to close calls s.onStop, and one that has jobs adds to s.workers.
func (s *Server) wire(ctx context.Context) (api.Services, error) {
	cfg := s.cfg
	services := api.Services{
		Config: cfg, Version: s.options.Version, Log: s.log, Store: s.Store,
		Vendors:      account.Vendors{Anthropic: cfg.AnthropicBaseURL, OpenAI: cfg.OpenAIBaseURL, Gemini: cfg.GeminiBaseURL},
		Accounts:     s.Accounts,
		Agents:       agent.New(nil),
		Environments: environment.New(s.Keyring),
		Vaults:       vault.New(s.Keyring),
	}
	if err := s.wireNode(&services); err != nil {
		return services, err
	}
	if err := s.wireEgress(ctx, &services); err != nil {
		return services, err
	}
	if err := s.wireAccounts(&services); err != nil {
		return services, err
	}
	if err := s.wireEngine(ctx, &services); err != nil {
		return services, err
	}
	s.wireOperations(&services)
	if err := s.wireTelemetry(&services); err != nil {
		return services, err
	}
	s.wireTeam(&services)
	s.wireUpkeep()
	return services, nil
}
