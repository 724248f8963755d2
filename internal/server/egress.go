package server

import (
	"context"

	"fountain/internal/api"
	"fountain/internal/egress"
	"fountain/internal/endpoint"
	"fountain/internal/outbound"
)

func (s *Server) wireEgress(ctx context.Context, services *api.Services) (err error) {
	cfg := s.cfg
	services.Endpoints = endpoint.New(s.Keyring)
	services.Endpoints.OnDelete = append(services.Endpoints.OnDelete, services.Agents.RefuseIfEndpointInUse)
	services.Gateway, err = egress.New(ctx, egress.Options{
		Store: s.Store, Keyring: s.Keyring, Logger: s.log,
		Accounts: s.Accounts, Agents: services.Agents, Environments: services.Environments, Vaults: services.Vaults, Endpoints: services.Endpoints,
		Broker:    cfg.BrokerEnabled,
		Network:   outbound.Options{AllowPrivate: cfg.SandboxAllowPrivate, Setting: "SANDBOX_ALLOW_PRIVATE"},
		BaseURLs:  services.Vendors.BaseURLs(),
		GitHubURL: cfg.GitHubURL, LogRetention: cfg.BrokerLogRetention, ServeAPI: s.ServeSandbox, DialerOf: s.runners.Dialer,
	})
	if err != nil {
		return err
	}
	s.chores["egress log"] = services.Gateway.PruneLog
	s.onStop(func(context.Context) error { return services.Gateway.Close() })
	return nil
}
