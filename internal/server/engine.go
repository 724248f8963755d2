package server

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"fountain/internal/account"
	"fountain/internal/api"
	"fountain/internal/conversation"
	"fountain/internal/eventlog"
	"fountain/internal/idempotency"
	"fountain/internal/machine"
	"fountain/internal/preview"
	"fountain/internal/store/db"
)

// agentMemory is about what a sandbox takes with a real agent in it.
const agentMemory = 256 << 20

// wireEngine builds the conversation engine. It starts once every hook is set.
func (s *Server) wireEngine(ctx context.Context, services *api.Services) error {
	host := Host{Config: s.cfg, Dir: filepath.Join(s.cfg.DataDir, "sandboxes"), Instance: s.Keyring.Derive("instance")[:10], Log: s.log}
	providers, err := s.providers(ctx, host)
	if err != nil {
		return err
	}
	for _, provider := range providers {
		services.Agents.SandboxProviders = append(services.Agents.SandboxProviders, provider.Name())
	}
	services.Events = eventlog.New(s.Store, s.node)
	services.Events.AddWorkers(s.workers)
	services.Previews = preview.NewHosts(s.cfg.PreviewDomain, s.cfg.PublicURL, s.URL)
	options := conversation.Options{
		Store: s.Store, Events: services.Events, Keyring: s.Keyring, Logger: s.log,
		Accounts: s.Accounts, Agents: services.Agents, Environments: services.Environments, Vaults: services.Vaults,
		Installer: host.Installer(providers[0]), Gateway: services.Gateway,
		MaxDepth: s.cfg.ConversationMaxDepth, OutputBudget: int64(s.cfg.LogOutputBudgetMB * (1 << 20)),
		PreviewURL: func(id string) string { return services.Previews.URL(preview.Target{SandboxID: id}) },
		Timeouts:   conversation.DefaultTimeouts,
		Machines: machine.Options{
			Node: s.node, Providers: providers, IdleTimeout: s.cfg.SandboxIdleTimeout, MaxLifetime: s.cfg.SandboxMaxLifetime,
			FleetCeiling: s.fleetCeiling(), TenantCap: s.sandboxCap,
		},
	}
	if s.cfg.CreditsEnabled {
		options.Machines.OnSave = s.Billing.OnSandbox
	}
	if s.options.Engine != nil {
		s.options.Engine(&options)
	}
	s.wireProvisioning(services, &options)
	services.Engine = conversation.New(options)
	s.runners.Adopt = services.Engine.Manager().Adopt
	services.Engine.MakeTitles(s.workers)
	s.queues[conversation.TitleQueue] = 20
	services.Gateway.Meter = services.Engine.Meter
	s.chores["idempotency keys"] = func(ctx context.Context) error { return idempotency.Prune(ctx, s.Store) }
	if age := s.cfg.SandboxParkedExpiry; age > 0 {
		s.chores["parked sandboxes"] = func(ctx context.Context) error { return services.Engine.ExpireParked(ctx, age) }
	}
	s.onStop(func(ctx context.Context) error {
		services.Gateway.Drain(ctx)
		services.Engine.Stop()
		return nil
	})
	return nil
}

func (s *Server) fleetCeiling() int {
	const least, elsewhere = 4, 1000
	if !slices.Contains([]string{"", "local", "docker", "trusted"}, s.cfg.SandboxProvider) {
		return cmp.Or(s.cfg.SandboxFleetCeiling, elsewhere)
	}
	return cmp.Or(s.cfg.SandboxFleetCeiling, max(least, int(hostMemory()/agentMemory)))
}

// sandboxCap is the most sandboxes that an account may have awake.
func (s *Server) sandboxCap(ctx context.Context, q *db.Queries, userID string) (int, error) {
	user, err := s.Accounts.Get(ctx, q, userID)
	if err != nil {
		return 0, err
	}
	// Suspension destroys every sandbox, so this also stops work that no key asked for.
	if err := account.CheckStanding(user); err != nil {
		return 0, err
	}
	return s.capOf(ctx, q, user)
}

func (s *Server) capOf(ctx context.Context, q *db.Queries, user db.User) (int, error) {
	switch {
	case user.SandboxLimit != nil:
		return int(*user.SandboxLimit), nil
	case s.cfg.CreditsEnabled:
		return s.Billing.SandboxCap(ctx, q, user)
	}
	return cmp.Or(s.cfg.SandboxCapCeiling, s.fleetCeiling()), nil
}
