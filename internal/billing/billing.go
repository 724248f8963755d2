// Package billing sells credit, and charges it for the time that turns run.
//
// Every change to a balance is a row of an append-only ledger, under a key that
// names its cause, so nothing is credited or charged twice.
package billing

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"fountain/internal/config"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// PagePath is where a person buys credit.
const PagePath = "/account/billing"

// Service keeps accounts' credit. Its hooks are wired only with credits on.
type Service struct {
	Store  *store.Store
	Config config.Config
	Log    *slog.Logger
}

func disabled(why string) error {
	return fault.New(fault.NotFound, "billing_disabled", "%s", why).With("billing", "disabled")
}

// CheckEnabled refuses a request about payment when credits are off.
func (s *Service) CheckEnabled() error {
	if !s.Config.CreditsEnabled {
		return disabled("This server charges nothing. Its operator can set CREDITS_ENABLED.")
	}
	return nil
}

var errNoCredit = fault.New(fault.PaymentRequired, "insufficient_credits", "This account has no credit left. Buy more, or ask the server's operator.").
	With("upgrade_url", PagePath)

// Admit is the engine's hook that refuses a launch or a prompt of an account with no credit.
func (s *Service) Admit(ctx context.Context, tx *store.Tx, userID, _ string) error {
	if cents, err := Balance(ctx, tx.Queries, userID); err != nil || cents > 0 {
		return err
	}
	if user, err := tx.GetUser(ctx, userID); err != nil || user.Comped {
		return store.OrMissing(err, "account")
	}
	return errNoCredit
}

// SandboxCap is how many awake sandboxes an account's credit earns.
func (s *Service) SandboxCap(ctx context.Context, q *db.Queries, user db.User) (int, error) {
	const defaultCeiling = 20
	ceiling := cmp.Or(s.Config.SandboxCapCeiling, defaultCeiling)
	if user.Comped || s.Config.SandboxReserveCents == 0 {
		return ceiling, nil
	}
	cents, err := Balance(ctx, q, user.ID)
	return min(max(int(cents)/s.Config.SandboxReserveCents, s.Config.SandboxCapFloor), ceiling), err
}

// GrantOpening is the hook that gives a newly verified account its first credit.
func (s *Service) GrantOpening(ctx context.Context, tx *store.Tx, userID, _ string) error {
	grant := entry{kind: granted, key: "opening:" + userID, cents: int64(s.Config.CreditOpeningCents)}
	if s.Config.CreditOpeningLife > 0 {
		grant.expiresAt = db.Now().Add(s.Config.CreditOpeningLife)
	}
	return post(ctx, tx, userID, grant)
}

// Grant gives an account credit that never expires.
func Grant(ctx context.Context, tx *store.Tx, userID string, cents int64) error {
	return post(ctx, tx, userID, entry{kind: granted, key: "grant:" + uuid.NewString(), cents: cents})
}

// Charge takes credit for something that an account has used, once for each key,
// even if that leaves it in debt. A comped account pays nothing.
func Charge(ctx context.Context, tx *store.Tx, userID, key string, cents int64) error {
	if cents == 0 {
		return nil
	}
	user, err := store.IgnoreNoRows(tx.GetUser(ctx, userID))
	if err != nil || user.ID == "" || user.Comped {
		return err
	}
	return post(ctx, tx, userID, entry{kind: burned, key: key, cents: -cents})
}

const (
	usageRetention = 400 * 24 * time.Hour
	// unclaimedRetention is far longer than Stripe retries an event.
	unclaimedRetention = 90 * 24 * time.Hour
)

// Upkeep writes off the grants that have lapsed, and deletes old records.
func (s *Service) Upkeep(ctx context.Context) error {
	lapsed, err := s.Store.Read().ListExpiredBalances(ctx, db.Now())
	for i := 0; i < len(lapsed) && err == nil; i++ {
		err = s.Store.Write(ctx, lapsed[i], func(tx *store.Tx) error { return post(ctx, tx, lapsed[i], entry{}) })
	}
	if err != nil {
		return err
	}
	return s.Store.WriteUntilDone(ctx, "", func(tx *store.Tx) (int64, error) {
		if err := tx.PruneUnclaimedStripePayments(ctx, db.Now().Add(-unclaimedRetention)); err != nil {
			return 0, err
		}
		// Their sandboxes stopped while credits were off.
		if err := tx.DeleteAbandonedUsageSpans(ctx); err != nil {
			return 0, err
		}
		return tx.PruneUsageSpans(ctx, int64(db.Now().Add(-usageRetention)))
	})
}
