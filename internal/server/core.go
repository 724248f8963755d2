package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/google/uuid"

	"fountain/internal/account"
	"fountain/internal/billing"
	"fountain/internal/config"
	"fountain/internal/datadir"
	"fountain/internal/mail"
	"fountain/internal/secret"
	"fountain/internal/store"
)

// Core is the database and its accounts. The `fountain admin` commands open it
// too, whether or not a server is running.
type Core struct {
	Store    *store.Store
	Keyring  *secret.Keyring
	Mailer   *mail.Mailer
	Accounts *account.Service
	Billing  *billing.Service
}

// OpenCore opens the database and checks the master key against it.
func OpenCore(ctx context.Context, cfg config.Config, log *slog.Logger) (*Core, error) {
	s, err := store.Open(ctx, store.Config{DataDir: cfg.DataDir, DatabaseURL: cfg.DatabaseURL, PoolSize: cfg.PoolSize, Logger: log})
	if err != nil {
		return nil, err
	}
	keyring, err := openKeyring(ctx, cfg, s)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	mailer := mail.New(cfg.Mail)
	core := &Core{
		Store: s, Keyring: keyring, Mailer: mailer,
		Accounts: account.New(s, keyring, mailer, cfg, log), Billing: &billing.Service{Store: s, Config: cfg, Log: log},
	}
	if cfg.CreditsEnabled {
		core.Accounts.OnVerified = append(core.Accounts.OnVerified, core.Billing.GrantOpening)
	}
	return core, nil
}

func openKeyring(ctx context.Context, cfg config.Config, s *store.Store) (*secret.Keyring, error) {
	key, err := masterKey(ctx, cfg, s)
	if err != nil {
		return nil, err
	}
	keyring, err := secret.NewKeyring(key)
	if err == nil {
		err = keyring.Verify(ctx, s.Read())
	}
	if errors.Is(err, secret.ErrWrongMasterKey) {
		err = fmt.Errorf("%w: put the key that it was written with in MASTER_SECRETS_KEY, or in %s/%s", err, cfg.DataDir, datadir.MasterKeyFile)
	}
	return keyring, err
}

func masterKey(ctx context.Context, cfg config.Config, s *store.Store) ([]byte, error) {
	if cfg.MasterKey != "" {
		key, err := datadir.ParseMasterKey(cfg.MasterKey)
		if err != nil {
			return nil, fmt.Errorf("MASTER_SECRETS_KEY %w", err)
		}
		return key, nil
	}
	// Asked first: another process writes the key before it makes an account.
	used, err := s.Read().AnyUserExists(ctx)
	if err != nil {
		return nil, err
	}
	key, err := datadir.ReadMasterKey(cfg.DataDir)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return key, err
	case used:
		return nil, fmt.Errorf("the database has accounts, but its master key is missing: set MASTER_SECRETS_KEY, or restore %s/%s", cfg.DataDir, datadir.MasterKeyFile)
	}
	return datadir.CreateMasterKey(cfg.DataDir)
}

// CreateUser makes a verified account with no password, and returns its first key.
func (c *Core) CreateUser(ctx context.Context, email, role string) (key string, err error) {
	id := uuid.NewString()
	err = c.Store.Write(ctx, id, func(tx *store.Tx) error {
		if err := c.Accounts.Create(ctx, tx, account.NewUser{ID: id, Email: email, Role: role, Verified: true}); err != nil {
			return err
		}
		issued, err := c.Accounts.IssueKey(ctx, tx, id, "first key", 0)
		key = issued.Key
		return err
	})
	return key, err
}

// OwnerEmail is the address of the admin account that the first start makes.
const OwnerEmail = "owner@fountain.local"

// CreateOwner makes that account if there are none yet, and returns its key, or else "".
func (c *Core) CreateOwner(ctx context.Context) (key string, err error) {
	if used, err := c.Store.Read().AnyUserExists(ctx); used || err != nil {
		return "", err
	}
	return c.CreateUser(ctx, OwnerEmail, account.RoleAdmin)
}

// OwnerKey returns a new key of the oldest admin, who is made if there is none.
func (c *Core) OwnerKey(ctx context.Context) (string, error) {
	owner, err := c.Store.Read().GetFirstAdmin(ctx)
	if store.IsNoRows(err) {
		return c.CreateUser(ctx, OwnerEmail, account.RoleAdmin)
	}
	if err != nil {
		return "", err
	}
	return c.CreateKey(ctx, owner.Email)
}

// CreateKey returns a new key of an account.
func (c *Core) CreateKey(ctx context.Context, email string) (key string, err error) {
	user, err := c.Accounts.ByEmail(ctx, c.Store.Read(), email)
	if err != nil {
		return "", err
	}
	err = c.Store.Write(ctx, user.ID, func(tx *store.Tx) error {
		issued, err := c.Accounts.IssueKey(ctx, tx, user.ID, "made on the server's host", 0)
		key = issued.Key
		return err
	})
	return key, err
}
