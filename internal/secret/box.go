package secret

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// MaxValueBytes keeps "KEY=value" under Linux's limit of 128 KiB on one variable.
const MaxValueBytes = 120 << 10

var keyPattern = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)

// CheckKey records what is wrong with a secret's name.
func CheckKey(problems fault.Fields, field, key string) {
	problems.Require(field, key, fault.MaxName)
	if key != "" && !keyPattern.MatchString(key) {
		problems.Add(field, "must be UPPER_SNAKE_CASE")
	}
}

// CheckValue returns why text cannot be the value of a variable, or "".
func CheckValue(text string) string {
	switch {
	case len(text) > MaxValueBytes:
		return fmt.Sprintf("should be at most %d bytes, the most that a variable can hold", MaxValueBytes)
	case strings.ContainsRune(text, 0):
		return "must not contain NUL, which no variable can hold"
	}
	return ""
}

// Box holds the named secrets of one kind of owner: environments or vaults.
// Its caller checks that the owner exists.
type Box struct {
	keyring   *Keyring
	ownerKind string

	// OnChange runs with the owner's id when a secret gets a new value or is deleted.
	OnChange store.Hooks
}

// NewBox returns the box of owners that the audit trail calls ownerKind.
func NewBox(keyring *Keyring, ownerKind string) *Box {
	return &Box{keyring: keyring, ownerKind: ownerKind}
}

// Put stores a secret byte for byte. Its updated_at moves only when the value
// does, so that applying the same manifest again keeps cached builds.
func (b *Box) Put(ctx context.Context, tx *store.Tx, userID, ownerID string, input client.SecretInput, expiry client.Optional[*time.Time]) (db.Secret, error) {
	problems := fault.Fields{}
	CheckKey(problems, "key", input.Key)
	if strings.TrimSpace(input.Value) == "" {
		problems.Add("value", fault.Blank)
	} else if problem := CheckValue(input.Value); problem != "" {
		problems.Add("value", problem)
	}
	if err := problems.Err(); err != nil {
		return db.Secret{}, err
	}
	cipher, err := b.keyring.Cipher(ctx, tx.Queries, userID)
	if err != nil {
		return db.Secret{}, err
	}
	old, err := store.IgnoreNoRows(tx.GetSecret(ctx, db.GetSecretParams{UserID: userID, OwnerID: ownerID, Key: input.Key}))
	if err != nil {
		return db.Secret{}, err
	}
	label := secretLabel(ownerID, input.Key)
	params := db.PutSecretParams{
		ID: uuid.NewString(), UserID: userID, OwnerID: ownerID, Key: input.Key,
		Sealed: old.Sealed, ExpiresAt: old.ExpiresAt, UpdatedAt: old.UpdatedAt,
	}
	if expiry.Present {
		if params.ExpiresAt = 0; expiry.Value != nil {
			params.ExpiresAt = db.At(*expiry.Value)
		}
	}
	if previous, err := cipher.Open(old.Sealed, label); err != nil || string(previous) != input.Value {
		params.Sealed, params.UpdatedAt = cipher.Seal([]byte(input.Value), label), db.Now()
		if err := b.OnChange.Run(ctx, tx, userID, ownerID); err != nil {
			return db.Secret{}, err
		}
	}
	row, err := tx.PutSecret(ctx, params)
	if err != nil {
		return db.Secret{}, err
	}
	return row, b.record(ctx, tx, userID, ownerID, "write", input.Key)
}

// List returns an owner's secrets, still sealed, by key.
func (b *Box) List(ctx context.Context, q *db.Queries, userID, ownerID string) ([]db.Secret, error) {
	rows, err := q.ListSecrets(ctx, db.ListSecretsParams{UserID: userID, OwnerID: ownerID})
	// Sorted here, since PostgreSQL's order depends on its locale.
	slices.SortFunc(rows, func(a, b db.Secret) int { return strings.Compare(a.Key, b.Key) })
	return rows, err
}

// Values opens an owner's secrets. An unknown owner has none.
func (b *Box) Values(ctx context.Context, q *db.Queries, userID, ownerID string) (map[string]string, error) {
	rows, err := b.List(ctx, q, userID, ownerID)
	if err != nil {
		return nil, err
	}
	cipher, err := b.keyring.Cipher(ctx, q, userID)
	if err != nil {
		return nil, err
	}
	values := make(map[string]string, len(rows))
	for _, row := range rows {
		plain, err := cipher.Open(row.Sealed, secretLabel(ownerID, row.Key))
		if err != nil {
			return nil, err
		}
		values[row.Key] = string(plain)
	}
	return values, nil
}

// Delete removes one secret.
func (b *Box) Delete(ctx context.Context, tx *store.Tx, userID, ownerID, key string) error {
	deleted, err := tx.DeleteSecret(ctx, db.DeleteSecretParams{UserID: userID, OwnerID: ownerID, Key: key})
	if err != nil {
		return err
	}
	if deleted == 0 {
		return fault.Missing("Secret")
	}
	if err := b.OnChange.Run(ctx, tx, userID, ownerID); err != nil {
		return err
	}
	return b.record(ctx, tx, userID, ownerID, "delete", key)
}

// DeleteAll removes the secrets of an owner that is being deleted.
func (b *Box) DeleteAll(ctx context.Context, tx *store.Tx, userID, ownerID string) error {
	deleted, err := tx.DeleteSecretsOf(ctx, db.DeleteSecretsOfParams{UserID: userID, OwnerID: ownerID})
	if err != nil || deleted == 0 {
		return err
	}
	return b.OnChange.Run(ctx, tx, userID, ownerID)
}

func (b *Box) record(ctx context.Context, tx *store.Tx, userID, ownerID, verb, key string) error {
	return audit.Record(ctx, tx, audit.Entry{
		UserID: userID, Action: b.ownerKind + ".secret." + verb,
		ResourceType: b.ownerKind, ResourceID: ownerID, Metadata: map[string]any{"key": key},
	})
}

// Describe returns what the API shows of a secret.
func Describe(row db.Secret) client.Secret {
	return client.Secret{ID: row.ID, Key: row.Key, InsertedAt: row.InsertedAt.Seconds(), UpdatedAt: row.UpdatedAt.Seconds()}
}

func secretLabel(ownerID, key string) string { return "secret " + ownerID + " " + key }
