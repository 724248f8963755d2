package account

import (
	"context"
	"crypto/sha256"
	"sync"
	"time"

	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Principal is who a request acts as.
type Principal struct {
	UserID string
	KeyID  string // empty for a browser session
	Role   string
	// ConversationID and SandboxID are set for a sandbox's token.
	ConversationID string
	SandboxID      string
	// Grant and SubjectID are set for a token that reaches one thing only.
	Grant     Grant
	SubjectID string
	ExpiresAt db.Time
}

// IsSandbox reports whether the principal is a sandbox's token.
func (p Principal) IsSandbox() bool { return p.ConversationID != "" }

// In these refusals clients expect a sentence in "error" and the code in "reason".
var (
	ErrInvalidKey  = refusal(fault.Unauthenticated, "api_key_invalid", "Invalid or missing API key", "Send a valid key in the header Authorization: Bearer <key>.")
	errRevokedKey  = refusal(fault.Unauthenticated, "api_key_revoked", "API key has been revoked", "This key was revoked. Use a current one.")
	errExpiredKey  = refusal(fault.Unauthenticated, "api_key_expired", "API key has expired", "This key has expired. Sign in again or make a new one.")
	errUnavailable = refusal(fault.Unauthenticated, "account_unavailable", "Account is unavailable", "This account is suspended. Ask the server's operator.")
	errUnverified  = refusal(fault.Forbidden, "email_unverified", "Email address is not verified", "Follow the link in the verification mail first.")
)

func refusal(kind fault.Kind, reason, sentence, remedy string) *fault.Error {
	return fault.New(kind, sentence, "%s", remedy).With("reason", reason)
}

const (
	// trustFor bounds how long another process's revocation goes unnoticed.
	// This process's own take effect at once.
	trustFor      = time.Second
	touchInterval = time.Minute
	maxKnownKeys  = 4096
)

// Authenticate returns the principal behind a bearer key.
func (s *Service) Authenticate(ctx context.Context, key string) (Principal, error) {
	hash, now := sha256.Sum256([]byte(key)), db.Now()
	row, generation, known := s.known.lookup(hash, now)
	if !known {
		var err error
		if row, err = s.store.Read().FindAPIKey(ctx, hash[:]); store.IsNoRows(err) {
			return Principal{}, ErrInvalidKey
		} else if err != nil {
			return Principal{}, err
		}
		s.known.remember(hash, row, generation, now)
	}
	switch {
	case row.RevokedAt != 0:
		return Principal{}, errRevokedKey
	case row.ExpiresAt != 0 && row.ExpiresAt <= now:
		return Principal{}, errExpiredKey
	case row.SuspendedAt != 0:
		return Principal{}, errUnavailable
	case row.EmailVerifiedAt == 0:
		return Principal{}, errUnverified
	}
	if !known && row.LastUsedAt.Add(touchInterval) < now {
		go s.touch(row, now)
	}
	return Principal{row.UserID, row.ID, row.Role, row.ConversationID, row.SandboxID, Grant(row.GrantKind), row.SubjectID, row.ExpiresAt}, nil
}

// touch runs outside the request, so that a read never waits for the disk.
func (s *Service) touch(row db.FindAPIKeyRow, now db.Time) {
	ctx, cancel := context.WithTimeout(context.Background(), trustFor)
	defer cancel()
	err := s.store.Write(ctx, row.UserID, func(tx *store.Tx) error {
		return tx.TouchAPIKey(ctx, db.TouchAPIKeyParams{ID: row.ID, LastUsedAt: now})
	})
	if err != nil {
		s.log.Debug("could not record a key's use", "error", err)
	}
}

// knownKeys spares a busy key its query on every request.
type knownKeys struct {
	mu         sync.RWMutex
	generation uint64
	keys       map[[sha256.Size]byte]knownKey
}

type knownKey struct {
	row   db.FindAPIKeyRow
	until db.Time
}

func (k *knownKeys) lookup(hash [sha256.Size]byte, now db.Time) (row db.FindAPIKeyRow, generation uint64, ok bool) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	key := k.keys[hash]
	return key.row, k.generation, now < key.until
}

// remember drops a row that was read before the latest change.
func (k *knownKeys) remember(hash [sha256.Size]byte, row db.FindAPIKeyRow, generation uint64, now db.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.keys == nil || len(k.keys) >= maxKnownKeys {
		k.keys = map[[sha256.Size]byte]knownKey{}
	}
	if generation == k.generation {
		k.keys[hash] = knownKey{row, now.Add(trustFor)}
	}
}

// forgetAfter must be called by any transaction that changes what FindAPIKey returns.
func (k *knownKeys) forgetAfter(tx *store.Tx) {
	tx.AfterCommit(func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.generation++
		k.keys = nil
	})
}
