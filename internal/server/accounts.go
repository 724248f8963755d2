package server

import (
	"context"

	"fountain/internal/api"
	"fountain/internal/audit"
	"fountain/internal/mail"
	"fountain/internal/manifest"
	"fountain/internal/oauth"
	"fountain/internal/support"
	"fountain/internal/vault"
)

const mailWorkers = 4

// wireAccounts adds sign-in, mail and the other services around an account.
func (s *Server) wireAccounts(services *api.Services) (err error) {
	if services.OAuth, err = oauth.New(s.Store, s.Accounts, s.cfg.PublicURL, s.cfg.OAuthClients); err != nil {
		return err
	}
	services.Support = &support.Service{Store: s.Store, Mailer: s.Mailer, Config: s.cfg}
	services.Manifests = &manifest.Applier{Store: s.Store, Kinds: manifest.Configuration(services.Environments, services.Vaults, services.Agents)}

	s.queues[mail.Queue] = mailWorkers
	s.Mailer.AddWorkers(s.workers)
	s.Accounts.AddWorkers(s.workers)
	services.Support.AddWorkers(s.workers)

	s.chores["dead keys"] = s.Accounts.Prune
	s.chores["device grants"] = services.OAuth.Prune
	s.chores["audit trail"] = func(ctx context.Context) error { return audit.Prune(ctx, s.Store, s.cfg.AuditRetention) }
	s.chores["secret expiry"] = func(ctx context.Context) error {
		return vault.MailExpiries(ctx, s.Store, s.Mailer, s.cfg.SecretExpiryNotice)
	}
	return nil
}
