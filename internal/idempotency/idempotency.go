// Package idempotency makes a request safe to repeat. Its answer is stored in
// the transaction of its effect, so there is never one without the other.
package idempotency

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"time"

	"fountain/internal/account"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Retention is how long a key is remembered, at least.
const Retention = 24 * time.Hour

// Request is a key and what was asked with it. The zero Request has no key.
type Request struct {
	userID, key string
	hash        []byte
}

// NewRequest digests a request, which takes long enough to belong outside a transaction.
func NewRequest(who account.Principal, key string, parts ...any) (Request, error) {
	if key == "" {
		return Request{}, nil
	}
	digest := sha256.New()
	err := json.NewEncoder(digest).Encode(parts)
	// A confined token has keys of its own, so that it cannot spoil the owner's.
	return Request{who.UserID, who.ConversationID + who.SubjectID + ":" + key, digest.Sum(nil)}, err
}

// Once runs change, unless the request has succeeded before, and returns the first success's result.
func Once[T any](ctx context.Context, tx *store.Tx, r Request, change func(*store.Tx) (T, error)) (result T, err error) {
	if r.key == "" {
		return change(tx)
	}
	switch first, err := tx.GetIdempotentAnswer(ctx, db.GetIdempotentAnswerParams{UserID: r.userID, Key: r.key}); {
	case err == nil && bytes.Equal(first.RequestHash, r.hash):
		err = json.Unmarshal([]byte(first.Answer), &result)
		return result, err
	case err == nil:
		return result, fault.New(fault.Invalid, "idempotency_key_reused", "This Idempotency-Key was used for a different request. Give each request a key of its own.")
	case !store.IsNoRows(err):
		return result, err
	}
	if result, err = change(tx); err != nil {
		return result, err
	}
	answer, err := json.Marshal(result)
	if err != nil {
		return result, err
	}
	return result, tx.InsertIdempotentAnswer(ctx, db.InsertIdempotentAnswerParams{
		UserID: r.userID, Key: r.key, RequestHash: r.hash, Answer: string(answer), InsertedAt: db.Now(),
	})
}

// Prune forgets the keys that are past their retention.
func Prune(ctx context.Context, s *store.Store) error {
	return s.WriteUntilDone(ctx, "", func(tx *store.Tx) (int64, error) { return tx.PruneIdempotentAnswers(ctx, db.Now().Add(-Retention)) })
}
