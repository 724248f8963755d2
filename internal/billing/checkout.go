package billing

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/outbound"
	"fountain/internal/store/db"
)

const (
	stripeVersion = "2026-09-30.endive"
	// centsKey marks a Checkout session as a credit pack, among whatever else the Stripe account sells.
	centsKey = "fountain_credit_cents"
)

// Checkout returns the Stripe page at which an account can buy a pack. The credit comes with Stripe's event.
func (s *Service) Checkout(ctx context.Context, user db.User, cents int) (checkout client.Checkout, err error) {
	switch err := s.CheckEnabled(); {
	case err != nil:
		return checkout, err
	case s.Config.StripeSecretKey == "":
		return checkout, disabled("This server sells no credit. Ask its operator for some.")
	case user.Comped:
		return checkout, fault.New(fault.Invalid, "comped", "This account is free, so it needs no credit.")
	case !slices.Contains(s.Config.CreditPacksCents, cents):
		return checkout, fault.New(fault.Invalid, "unknown_pack", "cents must be one of %v.", s.Config.CreditPacksCents)
	}
	amount, page := strconv.Itoa(cents), s.Config.PublicURL+PagePath
	err = outbound.Call{
		URL: s.Config.StripeBaseURL + "/v1/checkout/sessions", Bearer: s.Config.StripeSecretKey,
		Header: http.Header{"Stripe-Version": {stripeVersion}, "Idempotency-Key": {uuid.NewString()}},
		Form: url.Values{
			"mode": {"payment"}, "success_url": {page + "?checkout=paid"}, "cancel_url": {page},
			"client_reference_id": {user.ID}, "customer_email": {user.Email},
			"metadata[" + centsKey + "]":                      {amount},
			"payment_intent_data[metadata][fountain_user_id]": {user.ID},
			"line_items[0][quantity]":                         {"1"},
			"line_items[0][price_data][currency]":             {"usd"},
			"line_items[0][price_data][unit_amount]":          {amount},
			"line_items[0][price_data][product_data][name]":   {s.Config.ProductName + " credit"},
		},
	}.Do(ctx, &checkout)
	if err != nil || checkout.URL == "" {
		s.Log.Warn("Stripe gave no Checkout page", "error", err)
		return checkout, fault.New(fault.Unreachable, "stripe_unreachable", "Stripe could not be reached, or refused. Nothing was charged; try again shortly.")
	}
	return checkout, nil
}
