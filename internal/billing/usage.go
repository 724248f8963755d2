package billing

import (
	"context"
	"math"
	"time"

	"fountain/client"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// The kinds of usage.
const (
	turnSpan    = "turn"
	sandboxSpan = "sandbox"
)

// ownMachine is the provider that the tenant pays for, and the operator does not.
const ownMachine = "runner"

// OnTurnEnd is the engine's hook that meters and charges a turn.
func (s *Service) OnTurnEnd(ctx context.Context, tx *store.Tx, c db.Conversation, turn db.Turn) error {
	if turn.StartedAt == 0 {
		return nil
	}
	sandbox, err := tx.GetSandbox(ctx, db.GetSandboxParams{UserID: c.UserID, ID: c.SandboxID})
	if err != nil {
		return err
	}
	err = tx.InsertUsageSpan(ctx, db.InsertUsageSpanParams{
		UserID: c.UserID, Kind: turnSpan, SubjectID: c.ID, Provider: sandbox.Provider, StartedAt: turn.StartedAt, EndedAt: turn.EndedAt,
	})
	if err != nil || sandbox.Provider == ownMachine {
		return err
	}
	seconds := max(0, int64(turn.EndedAt.Time().Sub(turn.StartedAt.Time())/time.Second))
	return Charge(ctx, tx, c.UserID, "turn:"+turn.ID, (seconds*int64(s.Config.CreditTurnHourCents)+1800)/3600)
}

// OnSandbox is the hook that meters the time for which a sandbox is awake. That time is free.
func (s *Service) OnSandbox(ctx context.Context, tx *store.Tx, sandbox db.Sandbox) error {
	if sandbox.Status != "ready" {
		return tx.EndUsageSpan(ctx, db.EndUsageSpanParams{UserID: sandbox.UserID, SubjectID: sandbox.ID, EndedAt: db.Now()})
	}
	return tx.InsertUsageSpan(ctx, db.InsertUsageSpanParams{
		UserID: sandbox.UserID, Kind: sandboxSpan, SubjectID: sandbox.ID, Provider: sandbox.Provider, StartedAt: db.Now(),
	})
}

// Summary returns an account's credit and its use this month. The caller adds the sandbox cap.
func (s *Service) Summary(ctx context.Context, q *db.Queries, user db.User) (summary client.Billing, err error) {
	if err := s.CheckEnabled(); err != nil {
		return summary, err
	}
	balance, err := currentBalance(ctx, q, user.ID)
	if err != nil {
		return summary, err
	}
	year, month, _ := time.Now().UTC().Date()
	start := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	summary = client.Billing{Comped: user.Comped, Period: client.BillingPeriod{Start: start, End: start.AddDate(0, 1, 0)}, Credits: client.Credits{
		BalanceCents: balance.Cents, ExpiringCents: balance.ExpiringCents, ExpiresAt: balance.ExpiresAt.SecondsOrNil(), PurchasedCents: balance.PurchasedCents,
		TurnHourCents: s.Config.CreditTurnHourCents, PacksCents: append([]int{}, s.Config.CreditPacksCents...),
	}}
	if summary.HasStripeCustomer, err = q.HasStripePayment(ctx, &user.ID); err != nil {
		return summary, err
	}
	summary.Usage, err = usageSince(ctx, q, user.ID, db.At(start))
	return summary, err
}

func usageSince(ctx context.Context, q *db.Queries, userID string, since db.Time) (usage client.BillingUsage, err error) {
	sums, err := q.SumUsage(ctx, db.SumUsageParams{UserID: userID, SinceAt: since, Now: int64(db.Now())})
	if err != nil {
		return usage, err
	}
	var inTurns, awake time.Duration
	usage.SandboxMinutesByProvider = map[string]float64{}
	for _, sum := range sums {
		if length := time.Duration(sum.Microseconds) * time.Microsecond; sum.Kind == turnSpan {
			usage.Turns, inTurns = usage.Turns+sum.Spans, inTurns+length
		} else {
			usage.SandboxMinutesByProvider[sum.Provider], awake = rounded(length.Minutes()), awake+length
		}
	}
	usage.TurnHours, usage.SandboxMinutes = rounded(inTurns.Hours()), rounded(awake.Minutes())
	if usage.Conversations, err = q.CountUsageSubjects(ctx, db.CountUsageSubjectsParams{UserID: userID, Kind: turnSpan, EndedAt: since}); err != nil {
		return usage, err
	}
	change, err := q.SumLedger(ctx, db.SumLedgerParams{UserID: userID, Kind: burned, InsertedAt: since})
	usage.CreditBurnedCents = -change
	return usage, err
}

func rounded(n float64) float64 { return math.Round(n*100) / 100 }
