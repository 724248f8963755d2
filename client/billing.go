package client

import (
	"context"
	"net/http"
	"time"
)

// Billing is an account's credit, and what it has used this month.
type Billing struct {
	Comped            bool          `json:"comped"`
	HasStripeCustomer bool          `json:"has_stripe_customer" doc:"Whether the account has ever paid through Stripe."`
	SandboxCap        int           `json:"sandbox_cap"`
	Period            BillingPeriod `json:"period"`
	Credits           Credits       `json:"credits"`
	Usage             BillingUsage  `json:"usage"`
}

// BillingPeriod is a calendar month in UTC.
type BillingPeriod struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end" doc:"Exclusive."`
}

// Credits is a balance, and the prices.
type Credits struct {
	BalanceCents   int64      `json:"balance_cents"`
	ExpiringCents  int64      `json:"expiring_cents" doc:"The part of the balance that lapses at expires_at."`
	ExpiresAt      *time.Time `json:"expires_at"`
	PurchasedCents int64      `json:"purchased_cents" doc:"The part of the balance that was bought."`
	TurnHourCents  int        `json:"turn_hour_cents"`
	PacksCents     []int      `json:"packs_cents"`
}

// BillingUsage is what an account has used in a period.
type BillingUsage struct {
	Conversations            int64              `json:"conversations" doc:"Those that ran a turn."`
	Turns                    int64              `json:"turns"`
	TurnHours                float64            `json:"turn_hours"`
	CreditBurnedCents        int64              `json:"credit_burned_cents"`
	SandboxMinutes           float64            `json:"sandbox_minutes"`
	SandboxMinutesByProvider map[string]float64 `json:"sandbox_minutes_by_provider"`
}

// CreditPack chooses what to buy.
type CreditPack struct {
	Cents int `json:"cents,omitempty" doc:"One of packs_cents."`
}

// Checkout is where to pay.
type Checkout struct {
	URL string `json:"url"`
}

// Billing reads the account's credit and usage.
func (c *Client) Billing(ctx context.Context) (Billing, error) {
	return data[Billing](ctx, c, http.MethodGet, "/api/account/billing", nil)
}

// Checkout returns a Stripe page at which to buy a pack of credit.
func (c *Client) Checkout(ctx context.Context, cents int) (Checkout, error) {
	return data[Checkout](ctx, c, http.MethodPost, "/api/account/billing/credits/checkout", CreditPack{cents})
}
