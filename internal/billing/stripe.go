package billing

import (
	"cmp"
	"context"
	"crypto/hmac"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"fountain/internal/fault"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const signatureTolerance = 5 * time.Minute

func (s *Service) isStripes(header string, body []byte) bool {
	var timestamp string
	var signatures []string
	for field := range strings.SplitSeq(header, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); name {
		case "t":
			timestamp = value
		case "v1":
			signatures = append(signatures, value)
		}
	}
	seconds, _ := strconv.ParseInt(timestamp, 10, 64) // anything else is 1970
	want := []byte(secret.Sign(s.Config.StripeWebhookSecret, timestamp, body))
	return s.Config.StripeWebhookSecret != "" && time.Since(time.Unix(seconds, 0)).Abs() <= signatureTolerance &&
		slices.ContainsFunc(signatures, func(signature string) bool { return hmac.Equal([]byte(signature), want) })
}

// factsIn returns what an event says of a payment, or the zero value if it says nothing.
func factsIn(event gjson.Result) (facts db.StripePayment) {
	object := event.Get("data.object")
	facts.PaymentIntent = db.Text(object.Get("payment_intent").String())
	switch event.Get("type").String() {
	case "checkout.session.completed", "checkout.session.async_payment_succeeded":
		facts.UserID, facts.PaidCents = new(db.Text(object.Get("client_reference_id").String())), object.Get("metadata."+centsKey).Int()
		if object.Get("payment_status").String() != "paid" || facts.PaidCents <= 0 {
			return db.StripePayment{}
		}
	case "charge.refunded":
		facts.RefundedCents = object.Get("amount_refunded").Int() // a running total
	case "charge.dispute.created", "charge.dispute.closed":
		status := object.Get("status").String()
		facts.DisputedCents, facts.DisputeWon = object.Get("amount").Int(), status == "won" || status == "warning_closed"
	default:
		return db.StripePayment{}
	}
	return facts
}

// ReceiveEvent acts on a call to Stripe's webhook. Each event only adds to what
// is known of its payment, and the ledger is then brought into line with all of
// that, so neither repeats nor order matter.
func (s *Service) ReceiveEvent(ctx context.Context, signature string, body []byte) error {
	if err := s.CheckEnabled(); err != nil {
		return err
	}
	if !s.isStripes(signature, body) {
		return fault.New(fault.BadRequest, "invalid_signature", "Stripe-Signature does not match STRIPE_WEBHOOK_SECRET, or is more than 5 minutes old.")
	}
	facts := factsIn(gjson.ParseBytes(body))
	if facts.PaymentIntent == "" {
		return nil
	}
	// The account's transaction can begin only once the account is known.
	var payer *string
	err := s.changePayment(ctx, db.String(facts.UserID), facts.PaymentIntent, func(tx *store.Tx, known *db.StripePayment) error {
		if facts.UserID != nil {
			if _, err := tx.GetUser(ctx, *facts.UserID); store.IsNoRows(err) {
				s.Log.Warn("a payment came for an account that is not here; if it was deleted, refund it in Stripe", "payment_intent", facts.PaymentIntent)
				facts.UserID = nil
			} else if err != nil {
				return err
			}
		}
		known.UserID, known.PaidCents = cmp.Or(known.UserID, facts.UserID), max(known.PaidCents, facts.PaidCents)
		known.RefundedCents, known.DisputedCents = max(known.RefundedCents, facts.RefundedCents), max(known.DisputedCents, facts.DisputedCents)
		known.DisputeWon, payer = known.DisputeWon || facts.DisputeWon, known.UserID
		return nil
	})
	if err != nil || payer == nil {
		return err
	}
	return s.changePayment(ctx, *payer, facts.PaymentIntent, func(tx *store.Tx, known *db.StripePayment) error { return settle(ctx, tx, known) })
}

func (s *Service) changePayment(ctx context.Context, tenant, intent string, change func(*store.Tx, *db.StripePayment) error) error {
	return s.Store.Write(ctx, tenant, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, "payment:"+intent); err != nil {
			return err
		}
		payment, err := store.IgnoreNoRows(tx.GetStripePayment(ctx, intent))
		if err != nil {
			return err
		}
		payment.PaymentIntent, payment.InsertedAt = intent, cmp.Or(payment.InsertedAt, db.Now())
		if err := change(tx, &payment); err != nil {
			return err
		}
		return tx.PutStripePayment(ctx, db.PutStripePaymentParams(payment))
	})
}

// settle credits a payment, and takes back whatever of it was refunded or is in dispute.
func settle(ctx context.Context, tx *store.Tx, p *db.StripePayment) error {
	if p.UserID == nil {
		return nil // its account has just been deleted
	}
	if err := post(ctx, tx, *p.UserID, entry{kind: purchased, key: "stripe:" + p.PaymentIntent, cents: p.PaidCents}); err != nil {
		return err
	}
	lost := p.RefundedCents
	if !p.DisputeWon {
		lost += p.DisputedCents
	}
	adjustment := entry{kind: clawedBack, cents: p.TakenCents - min(lost, p.PaidCents)}
	if adjustment.cents == 0 {
		return nil
	}
	if adjustment.cents > 0 {
		adjustment.kind = restored
	}
	p.TakenCents, p.Adjustments = p.TakenCents-adjustment.cents, p.Adjustments+1
	adjustment.key = fmt.Sprintf("stripe:%s:%d", p.PaymentIntent, p.Adjustments)
	return post(ctx, tx, *p.UserID, adjustment)
}
