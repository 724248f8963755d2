package account

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"time"

	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Purpose is what a token is good for. Every token also dies when its account's
// password or address changes.
type Purpose struct {
	Name     string
	Lifetime time.Duration
}

var (
	session      = Purpose{"session", SessionLifetime}
	signInLink   = Purpose{"sign_in", time.Hour}
	verification = Purpose{"verify", 24 * time.Hour}
	reset        = Purpose{"reset", time.Hour}
	emailChange  = Purpose{"change_email", 24 * time.Hour}
)

var (
	errInvalidToken = fault.New(fault.Invalid, "invalid_token", "This link or code is wrong, or has been used. Ask for a new one.")
	errExpiredToken = fault.New(fault.Invalid, "expired", "This link or code has expired. Ask for a new one.")
)

// HashToken returns what is stored of a token.
func HashToken(token string) []byte {
	hash := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return hash[:]
}

// IssueToken makes a token that stands for an account and a payload.
func IssueToken(ctx context.Context, tx *store.Tx, user db.User, purpose Purpose, payload string) (string, error) {
	token := rand.Text()
	return token, tx.InsertToken(ctx, db.InsertTokenParams{
		Hash: HashToken(token), Purpose: purpose.Name, UserID: user.ID, SessionVersion: user.SessionVersion,
		Payload: payload, ExpiresAt: db.Now().Add(purpose.Lifetime),
	})
}

func findToken(ctx context.Context, q *db.Queries, purpose Purpose, token string) (db.FindTokenRow, error) {
	row, err := q.FindToken(ctx, db.FindTokenParams{Hash: HashToken(token), Purpose: purpose.Name})
	switch {
	case store.IsNoRows(err):
		return row, errInvalidToken
	case err == nil && row.ExpiresAt <= db.Now():
		return row, errExpiredToken
	}
	return row, err
}

// withToken runs act in a transaction of the token's account, in which the token is still good.
func (s *Service) withToken(ctx context.Context, purpose Purpose, token string, act func(tx *store.Tx, user db.User, payload string) error) error {
	found, err := findToken(ctx, s.store.Read(), purpose, token)
	if err != nil {
		return err
	}
	return s.store.Write(ctx, found.User.ID, func(tx *store.Tx) error {
		found, err := findToken(ctx, tx.Queries, purpose, token)
		if err != nil {
			return err
		}
		return act(tx, found.User, found.Payload)
	})
}

// Redeem runs act in a transaction of the token's account, and uses the token up if that commits.
func (s *Service) Redeem(ctx context.Context, purpose Purpose, token string, act func(tx *store.Tx, user db.User, payload string) error) error {
	return s.withToken(ctx, purpose, token, func(tx *store.Tx, user db.User, payload string) error {
		if err := tx.DeleteToken(ctx, HashToken(token)); err != nil {
			return err
		}
		return act(tx, user, payload)
	})
}
