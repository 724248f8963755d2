// Package account holds tenants: who they are, how they prove it, and the model
// credentials that their agents run on.
package account

import (
	"context"
	"log/slog"
	netmail "net/mail"
	"strings"

	"fountain/internal/audit"
	"fountain/internal/config"
	"fountain/internal/fault"
	"fountain/internal/mail"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// The roles.
const (
	RoleUser  = "user"
	RoleAdmin = "admin"
)

// Service manages accounts.
type Service struct {
	store   *store.Store
	keyring *secret.Keyring
	mailer  *mail.Mailer
	config  config.Config
	log     *slog.Logger
	known   knownKeys

	// OnVerified runs once for each account, when its address is first verified.
	OnVerified store.Hooks
	// OnCredentialChange runs with the provider's name when an inference credential is set or cleared.
	OnCredentialChange store.Hooks
}

// New returns the service.
func New(s *store.Store, keyring *secret.Keyring, mailer *mail.Mailer, cfg config.Config, log *slog.Logger) *Service {
	return &Service{store: s, keyring: keyring, mailer: mailer, config: cfg, log: log}
}

// NewUser describes an account to create.
type NewUser struct {
	ID           string
	Email        string
	PasswordHash string
	Role         string
	Verified     bool
}

// Create makes an account with its encryption key.
func (s *Service) Create(ctx context.Context, tx *store.Tx, user NewUser) error {
	email, ok := NormalEmail(user.Email)
	if !ok {
		return fault.Fields{"email": {invalidEmail}}
	}
	inserted, err := tx.InsertUser(ctx, db.InsertUserParams{
		ID: user.ID, Email: email, PasswordHash: user.PasswordHash, Role: user.Role, InsertedAt: db.Now(),
	})
	if err != nil {
		return err
	}
	if inserted == 0 {
		return fault.Fields{"email": {fault.Taken}}
	}
	if err := s.keyring.CreateTenantKey(ctx, tx, user.ID); err != nil {
		return err
	}
	if err := record(ctx, tx, user.ID, "account.registered", nil); err != nil || !user.Verified {
		return err
	}
	return s.markVerified(ctx, tx, user.ID)
}

// Get reads an account.
func (s *Service) Get(ctx context.Context, q *db.Queries, userID string) (db.User, error) {
	user, err := q.GetUser(ctx, userID)
	return user, store.OrMissing(err, "account")
}

// ByEmail reads the account that has an address.
func (s *Service) ByEmail(ctx context.Context, q *db.Queries, email string) (db.User, error) {
	email, _ = NormalEmail(email)
	user, err := q.GetUserByEmail(ctx, email)
	if store.IsNoRows(err) {
		err = fault.New(fault.NotFound, "not_found", "No account has the address %s.", email)
	}
	return user, err
}

func (s *Service) markVerified(ctx context.Context, tx *store.Tx, userID string) error {
	changed, err := tx.MarkEmailVerified(ctx, db.MarkEmailVerifiedParams{ID: userID, EmailVerifiedAt: db.Now()})
	if err != nil || changed == 0 {
		return err
	}
	s.known.forgetAfter(tx)
	if err := s.OnVerified.Run(ctx, tx, userID, userID); err != nil {
		return err
	}
	return record(ctx, tx, userID, "auth.email.verified", nil)
}

const (
	invalidEmail  = "must be a valid email address"
	maxEmailBytes = 254
)

// NormalEmail returns an address as it is stored, and whether it is one.
func NormalEmail(text string) (email string, ok bool) {
	email = strings.ToLower(strings.TrimSpace(text))
	parsed, err := netmail.ParseAddress(email)
	_, domain, _ := strings.Cut(email, "@")
	return email, err == nil && parsed.Address == email && strings.Contains(domain, ".") && len(email) <= maxEmailBytes
}

// record audits a change to the account itself.
func record(ctx context.Context, tx *store.Tx, userID, action string, metadata map[string]any) error {
	return audit.Record(ctx, tx, audit.Entry{UserID: userID, Action: action, ResourceType: "user", ResourceID: userID, Metadata: metadata})
}
