package server

import (
	"context"

	"fountain/client"
	"fountain/internal/admin"
	"fountain/internal/api"
	"fountain/internal/binding"
	"fountain/internal/export"
	"fountain/internal/keeper"
	"fountain/internal/outbound"
	"fountain/internal/search"
	"fountain/internal/store/db"
	"fountain/internal/webhook"
)

// wireOperations adds what stands around the engine: webhooks, search, billing, exports and admin.
func (s *Server) wireOperations(services *api.Services) {
	engine := services.Engine
	s.background = keeper.New(context.Background(), s.log.With("part", "background"))
	s.background.Around = s.node.Exclusive(s.Store.SQL())
	s.onStop(func(context.Context) error {
		s.background.Stop()
		services.Webhooks.Network.CloseIdleConnections()
		return nil
	})

	services.Webhooks = &webhook.Service{
		Store: s.Store, Keyring: s.Keyring, Mailer: s.Mailer, Config: s.cfg, Background: s.background,
		Network: outbound.New(outbound.Options{AllowPrivate: s.cfg.WebhookAllowPrivate, Setting: "WEBHOOK_ALLOW_PRIVATE"}),
	}
	engine.OnStage = append(engine.OnStage, services.Webhooks.OnStage)

	services.Search = &search.Index{Store: s.Store, Background: s.background}
	engine.OnStage = append(engine.OnStage, services.Search.OnStage)
	engine.OnTitle = append(engine.OnTitle, services.Search.OnTitle)
	engine.OnTurnStart = append(engine.OnTurnStart, services.Search.OnTurnStart)
	engine.OnTurnEnd = append(engine.OnTurnEnd, services.Search.OnTurnEnd)

	if services.Billing = s.Billing; s.cfg.CreditsEnabled {
		engine.Admit = append(engine.Admit, s.Billing.Admit)
		engine.OnTurnEnd = append(engine.OnTurnEnd, s.Billing.OnTurnEnd)
		s.chores["credit"] = s.Billing.Upkeep
	}

	services.Exports = &export.Service{Store: s.Store, Keyring: s.Keyring, Background: s.background, Log: s.log, Sections: s.exportSections(services)}
	services.Admin = &admin.Service{
		Store: s.Store, Keyring: s.Keyring, Accounts: s.Accounts, Billing: s.Billing, Engine: engine, Background: s.background, SandboxCap: s.capOf,
	}
	services.Admin.OnErased = append(services.Admin.OnErased, services.Layers.SourceChanged)

	s.resumes["webhooks"], s.resumes["search"] = services.Webhooks.Resume, services.Search.Resume
	s.resumes["exports"], s.resumes["deletions"] = services.Exports.Resume, services.Admin.Resume
	s.chores["webhook deliveries"] = services.Webhooks.Prune
	s.chores["unverified accounts"] = func(ctx context.Context) error {
		return services.Admin.PruneUnverified(ctx, s.cfg.UnverifiedPruneAfter)
	}
	s.chores["transcripts"] = func(ctx context.Context) error { return services.Events.Prune(ctx, s.cfg.LogRetention) }
}

// exportSections lists what an export holds. A later part appends to services.Exports.Sections.
func (s *Server) exportSections(services *api.Services) []export.Section {
	return []export.Section{
		export.Account,
		export.Listed("api_keys", s.Accounts.Keys),
		export.Listed("agents", func(ctx context.Context, q *db.Queries, userID string) ([]client.Agent, error) {
			return services.Agents.List(ctx, q, userID, client.AgentFilter{})
		}),
		export.WithSecrets("environments", services.Environments, func(e client.Environment) string { return e.ID }),
		export.WithSecrets("vaults", services.Vaults, func(v client.Vault) string { return v.ID }),
		export.Listed("secret_bindings", binding.List),
		export.Listed("model_endpoints", services.Endpoints.List),
		export.Listed("webhooks", webhook.List),
		export.Listed("support_reports", func(ctx context.Context, _ *db.Queries, userID string) ([]client.SupportReport, error) {
			return services.Support.List(ctx, userID)
		}),
		export.Conversations(services.Engine),
		export.CreditLedger,
		export.AuditTrail(s.Store),
	}
}
