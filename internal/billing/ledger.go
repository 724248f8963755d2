package billing

import (
	"context"

	"fountain/internal/audit"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// The kinds of ledger row.
const (
	granted    = "granted"
	purchased  = "purchased"
	burned     = "burned"
	expired    = "expired"
	clawedBack = "clawed_back"
	restored   = "restored"
)

// entry is a change to a balance. Only the opening grant has an expiry.
type entry struct {
	kind, key string
	cents     int64
	expiresAt db.Time
}

func storedBalance(ctx context.Context, q *db.Queries, userID string) (db.CreditBalance, error) {
	balance, err := store.IgnoreNoRows(q.GetCreditBalance(ctx, userID))
	balance.UserID = userID
	return balance, err
}

// lapse is the entry that writes off a grant past its date. It has no cents if there is none.
func lapse(balance db.CreditBalance) entry {
	if balance.ExpiresAt > db.Now() {
		return entry{}
	}
	return entry{kind: expired, key: "expiry:" + balance.UserID, cents: -balance.ExpiringCents}
}

func currentBalance(ctx context.Context, q *db.Queries, userID string) (db.CreditBalance, error) {
	balance, err := storedBalance(ctx, q, userID)
	return lapse(balance).applyTo(balance), err
}

// Balance returns the cents that an account has now.
func Balance(ctx context.Context, q *db.Queries, userID string) (int64, error) {
	balance, err := currentBalance(ctx, q, userID)
	return balance.Cents, err
}

// applyTo spends the expiring grant first, and bought credit last.
func (e entry) applyTo(b db.CreditBalance) db.CreditBalance {
	b.Cents += e.cents
	switch {
	case e.expiresAt != 0:
		b.ExpiringCents, b.ExpiresAt = e.cents, e.expiresAt
	case e.kind == burned, e.kind == expired:
		b.ExpiringCents += e.cents
	case e.kind == purchased, e.kind == clawedBack, e.kind == restored:
		b.PurchasedCents += e.cents
	}
	if b.ExpiringCents = max(0, min(b.ExpiringCents, b.Cents)); b.ExpiringCents == 0 {
		b.ExpiresAt = 0
	}
	b.PurchasedCents = max(0, min(b.PurchasedCents, b.Cents-b.ExpiringCents))
	return b
}

// post writes off any lapsed grant, and then adds an entry unless its key is in the ledger.
func post(ctx context.Context, tx *store.Tx, userID string, e entry) error {
	balance, err := storedBalance(ctx, tx.Queries, userID)
	if err != nil {
		return err
	}
	for _, e := range []entry{lapse(balance), e} {
		if e.cents == 0 {
			continue
		}
		added, err := tx.InsertLedgerRow(ctx, db.InsertLedgerRowParams{UserID: userID, Kind: e.kind, Cents: e.cents, IdempotencyKey: e.key, InsertedAt: db.Now()})
		if err != nil || added == 0 {
			return err
		}
		balance = e.applyTo(balance)
		if err := tx.PutCreditBalance(ctx, db.PutCreditBalanceParams(balance)); err != nil {
			return err
		}
		metadata := map[string]any{"cents": e.cents, "balance_cents": balance.Cents, "cause": e.key}
		if err := audit.Record(audit.AsSystem(ctx), tx, audit.Entry{UserID: userID, Action: "credit." + e.kind, ResourceType: "credit", Metadata: metadata}); err != nil {
			return err
		}
	}
	return nil
}
