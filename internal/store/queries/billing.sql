-- name: InsertLedgerRow :execrows
INSERT INTO credit_ledger (user_id, kind, cents, idempotency_key, inserted_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING;

-- name: PageLedger :many
SELECT * FROM credit_ledger WHERE user_id = $1 AND id > $2 ORDER BY id LIMIT 1000;

-- name: SumLedger :one
SELECT CAST(coalesce(sum(cents), 0) AS BIGINT) FROM credit_ledger WHERE user_id = $1 AND kind = $2 AND inserted_at >= $3;

-- name: GetCreditBalance :one
SELECT * FROM credit_balances WHERE user_id = $1;

-- name: PutCreditBalance :exec
INSERT INTO credit_balances (user_id, cents, expiring_cents, purchased_cents, expires_at) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (user_id) DO UPDATE
SET cents = excluded.cents, expiring_cents = excluded.expiring_cents, purchased_cents = excluded.purchased_cents, expires_at = excluded.expires_at;

-- name: ListExpiredBalances :many
SELECT user_id FROM credit_balances WHERE expiring_cents > 0 AND expires_at <= $1;

-- name: GetStripePayment :one
SELECT * FROM stripe_payments WHERE payment_intent = $1;

-- name: PutStripePayment :exec
INSERT INTO stripe_payments (payment_intent, user_id, paid_cents, refunded_cents, disputed_cents, dispute_won, taken_cents, adjustments, inserted_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
ON CONFLICT (payment_intent) DO UPDATE
SET user_id = excluded.user_id, paid_cents = excluded.paid_cents, refunded_cents = excluded.refunded_cents,
    disputed_cents = excluded.disputed_cents, dispute_won = excluded.dispute_won,
    taken_cents = excluded.taken_cents, adjustments = excluded.adjustments;

-- name: HasStripePayment :one
SELECT EXISTS (SELECT 1 FROM stripe_payments WHERE user_id = $1);

-- name: PruneUnclaimedStripePayments :exec
DELETE FROM stripe_payments WHERE user_id IS NULL AND inserted_at < $1;

-- name: InsertUsageSpan :exec
INSERT INTO usage_spans (user_id, kind, subject_id, provider, started_at, ended_at) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING;

-- name: EndUsageSpan :exec
UPDATE usage_spans SET ended_at = $3 WHERE user_id = $1 AND subject_id = $2 AND ended_at IS NULL;

-- name: SumUsage :many
SELECT kind, provider, count(*) AS spans,
    CAST(sum(coalesce(ended_at, CAST(@now AS BIGINT)) - CASE WHEN started_at > @since_at THEN started_at ELSE @since_at END) AS BIGINT) AS microseconds
FROM usage_spans WHERE user_id = @user_id AND (ended_at >= @since_at OR ended_at IS NULL) GROUP BY kind, provider;

-- name: CountUsageSubjects :one
SELECT count(DISTINCT subject_id) FROM usage_spans WHERE user_id = $1 AND kind = $2 AND ended_at >= $3;

-- name: PruneUsageSpans :execrows
DELETE FROM usage_spans WHERE id IN (
    SELECT oldest.id FROM (SELECT s.id, s.ended_at FROM usage_spans s WHERE s.ended_at IS NOT NULL ORDER BY s.id LIMIT 1000) oldest
    WHERE oldest.ended_at < CAST(@before AS BIGINT)
);

-- name: DeleteAbandonedUsageSpans :exec
DELETE FROM usage_spans
WHERE ended_at IS NULL AND NOT EXISTS (SELECT 1 FROM sandboxes s WHERE s.id = usage_spans.subject_id AND s.status = 'ready');
