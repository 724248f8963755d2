package account

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Every key starts with KeyPrefix, except that of a Grant.
const (
	KeyPrefix   = "ftn_"
	GrantPrefix = "ftg_"
)

const keyPrefixLength = 8

// Grant is what a token that reaches one thing may do with it.
type Grant string

// The grants.
const (
	GrantRead    Grant = "read"    // a conversation
	GrantPrompt  Grant = "prompt"  // the same, and prompt it
	GrantPreview Grant = "preview" // open what a sandbox serves
)

// Allows reports whether g covers what a call needs.
func (g Grant) Allows(need Grant) bool { return g == need || g == GrantPrompt && need == GrantRead }

// IssueGrant makes a token for one conversation or sandbox.
func (s *Service) IssueGrant(ctx context.Context, tx *store.Tx, userID string, grant Grant, subjectID string, lifetime time.Duration) (client.NewAPIKey, error) {
	return issue(ctx, tx, db.ApiKey{
		UserID: userID, Name: string(grant) + ":" + subjectID, GrantKind: string(grant), SubjectID: subjectID, ExpiresAt: db.Now().Add(lifetime),
	})
}

// IssueKey makes a full-scope key. With a lifetime of zero it never expires.
func (s *Service) IssueKey(ctx context.Context, tx *store.Tx, userID, name string, lifetime time.Duration) (client.NewAPIKey, error) {
	if strings.TrimSpace(name) == "" {
		return client.NewAPIKey{}, fault.New(fault.Invalid, "name is required", "Give the key a name that says where it is used.").
			With("errors", fault.Fields{"name": {fault.Blank}})
	}
	problems := fault.Fields{}
	if problems.Limit("name", name, fault.MaxName); len(problems) > 0 {
		return client.NewAPIKey{}, problems
	}
	row := db.ApiKey{UserID: userID, Name: name}
	if lifetime > 0 {
		row.ExpiresAt = db.Now().Add(lifetime)
	}
	return issue(ctx, tx, row)
}

// IssueSandboxKey makes the token of one conversation. It works until it is revoked.
func (s *Service) IssueSandboxKey(ctx context.Context, tx *store.Tx, userID, conversationID, sandboxID string) (plaintext string, err error) {
	name := "sprite:" + conversationID[:min(len(conversationID), keyPrefixLength)]
	key, err := issue(ctx, tx, db.ApiKey{UserID: userID, Name: name, ConversationID: conversationID, SandboxID: sandboxID})
	return key.Key, err
}

func issue(ctx context.Context, tx *store.Tx, row db.ApiKey) (client.NewAPIKey, error) {
	plaintext := KeyPrefix + hex.EncodeToString(secret.NewKey())
	if row.GrantKind != "" {
		plaintext = GrantPrefix + plaintext[len(KeyPrefix):]
	}
	hash := sha256.Sum256([]byte(plaintext))
	row.ID, row.Prefix, row.CreatedAt = uuid.NewString(), plaintext[:keyPrefixLength], db.Now()
	err := tx.InsertAPIKey(ctx, db.InsertAPIKeyParams{
		ID: row.ID, UserID: row.UserID, Name: row.Name, Prefix: row.Prefix, Hash: hash[:],
		ConversationID: row.ConversationID, SandboxID: row.SandboxID, GrantKind: row.GrantKind, SubjectID: row.SubjectID,
		CreatedAt: row.CreatedAt, ExpiresAt: row.ExpiresAt,
	})
	if err != nil {
		return client.NewAPIKey{}, err
	}
	key := client.NewAPIKey{APIKey: describeKey(row), Key: plaintext}
	return key, audit.Record(ctx, tx, audit.Entry{
		UserID: row.UserID, Action: "api_key.created", ResourceType: "api_key", ResourceID: row.ID,
		Metadata: map[string]any{"name": row.Name, "key_prefix": row.Prefix, "scopes": key.Scopes},
	})
}

// Keys lists the keys that are not revoked, newest first.
func (s *Service) Keys(ctx context.Context, q *db.Queries, userID string) ([]client.APIKey, error) {
	rows, err := q.ListAPIKeys(ctx, userID)
	keys := make([]client.APIKey, len(rows))
	for i, row := range rows {
		keys[i] = describeKey(row)
	}
	return keys, err
}

// RevokeKey makes a key stop working.
func (s *Service) RevokeKey(ctx context.Context, tx *store.Tx, userID, id string) error {
	row, err := tx.RevokeAPIKey(ctx, db.RevokeAPIKeyParams{UserID: userID, ID: id, RevokedAt: db.Now()})
	if err != nil {
		return store.OrMissing(err, "API key")
	}
	s.known.forgetAfter(tx)
	return audit.Record(ctx, tx, audit.Entry{
		UserID: userID, Action: "api_key.revoked", ResourceType: "api_key", ResourceID: id,
		Metadata: map[string]any{"name": row.Name, "key_prefix": row.Prefix},
	})
}

// RevokeSandboxKeys revokes every token of a conversation.
func (s *Service) RevokeSandboxKeys(ctx context.Context, tx *store.Tx, userID, conversationID string) error {
	revoked, err := tx.RevokeSandboxKeys(ctx, db.RevokeSandboxKeysParams{UserID: userID, ConversationID: conversationID, RevokedAt: db.Now()})
	if revoked > 0 {
		s.known.forgetAfter(tx)
	}
	return err
}

func describeKey(row db.ApiKey) client.APIKey {
	scope := cmp.Or(row.GrantKind, "full")
	if row.ConversationID != "" {
		scope = "sprite"
	}
	return client.APIKey{
		ID: row.ID, Name: row.Name, Prefix: row.Prefix, Scopes: []string{scope},
		CreatedAt: row.CreatedAt.Seconds(), LastUsedAt: row.LastUsedAt.SecondsOrNil(), ExpiresAt: row.ExpiresAt.SecondsOrNil(),
	}
}

// deadKeyRetention is how long a revoked or expired key still gets its exact refusal.
const deadKeyRetention = 30 * 24 * time.Hour

// Prune deletes the keys and tokens that have long been dead.
func (s *Service) Prune(ctx context.Context) error {
	return s.store.Write(ctx, "", func(tx *store.Tx) error {
		if err := tx.PruneTokens(ctx, db.Now().Add(-deadKeyRetention)); err != nil {
			return err
		}
		return tx.PruneAPIKeys(ctx, db.Now().Add(-deadKeyRetention))
	})
}
