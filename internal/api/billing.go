package api

import (
	"context"
	"fmt"
	"slices"

	"fountain/client"
	"fountain/internal/billing"
)

type stripeEvent struct {
	Signature string `header:"Stripe-Signature"`
	RawBody   []byte `contentType:"*/*"` // the signature is of the bytes as sent
}

type received struct {
	Received bool `json:"received"`
}

func (a *API) billingRoutes() {
	register(a, route{pattern: "GET /api/account/billing", id: "getBilling", summary: "Read the balance, the sandbox cap and this month's usage", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[client.Billing], error) {
			return enveloped(a.billingOf(ctx, who.UserID))
		})

	register(a, route{pattern: "POST /api/account/billing/credits/checkout", id: "buyCredit", summary: "Get a Stripe page at which to buy a pack of credit", access: fullKey},
		func(ctx context.Context, who caller, in *body[*client.CreditPack]) (*data[client.Checkout], error) {
			return enveloped(a.checkout(ctx, who.UserID, orEmpty(in.Body).Cents))
		})

	register(a, route{pattern: "POST /api/stripe/webhook", id: "receiveStripeEvent", summary: "Take an event that Stripe has signed", access: public, maxBody: 1 << 20},
		func(ctx context.Context, _ caller, in *stripeEvent) (*body[received], error) {
			return bare(received{true}, a.Billing.ReceiveEvent(ctx, in.Signature, in.RawBody))
		})

	a.page(billing.PagePath, route{}, a.billingPage)
}

// orEmpty reads a missing body as {}.
func orEmpty[T any](body *T) (value T) {
	if body != nil {
		value = *body
	}
	return value
}

func (a *API) billingOf(ctx context.Context, userID string) (summary client.Billing, err error) {
	q := a.Store.Read()
	user, err := a.Accounts.Get(ctx, q, userID)
	if err == nil {
		summary, err = a.Billing.Summary(ctx, q, user)
	}
	if err == nil {
		summary.SandboxCap, err = a.Admin.SandboxCap(ctx, q, user)
	}
	return summary, err
}

func (a *API) checkout(ctx context.Context, userID string, cents int) (client.Checkout, error) {
	user, err := a.Accounts.Get(ctx, a.Store.Read(), userID)
	if err != nil {
		return client.Checkout{}, err
	}
	return a.Billing.Checkout(ctx, user, cents)
}

func dollars(cents int64) string { return fmt.Sprintf("$%.2f", float64(cents)/100) }

// billingPage is where a 402 and Stripe send a person.
func (a *API) billingPage(v visit) (view, error) {
	if v.who.UserID == "" {
		return signInFirst(v)
	}
	summary, err := a.billingOf(v.Context(), v.who.UserID)
	if err != nil {
		return view{}, err
	}
	if summary.Comped {
		return view{Title: "Credit", Text: "This account is free."}, nil
	}
	shown := view{Title: "Credit", Text: fmt.Sprintf("Your balance is %s. An hour of turns costs %s.",
		dollars(summary.Credits.BalanceCents), dollars(int64(summary.Credits.TurnHourCents)))}
	if v.FormValue("checkout") == "paid" {
		shown.Text += " A payment shows here once Stripe confirms it, usually within seconds."
	}
	if a.Config.StripeSecretKey == "" {
		return shown, nil
	}
	for _, cents := range summary.Credits.PacksCents {
		shown.Buttons = append(shown.Buttons, "Buy "+dollars(int64(cents)))
	}
	if chosen := slices.Index(shown.Buttons, v.PostFormValue("decision")); chosen >= 0 {
		var checkout client.Checkout
		checkout, err = a.checkout(v.Context(), v.who.UserID, summary.Credits.PacksCents[chosen])
		shown.RedirectTo = checkout.URL
	}
	return shown, err
}
