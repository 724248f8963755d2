// Package binding holds secret bindings: which secret the broker attaches to requests for which host, and how.
package binding

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	kind = "secret_binding"
	// maxBindings bounds the work that the broker does for each request.
	maxBindings = 500
)

// List returns a tenant's bindings by key and host.
func List(ctx context.Context, q *db.Queries, userID string) ([]client.SecretBinding, error) {
	rows, err := q.ListSecretBindings(ctx, userID)
	bindings := make([]client.SecretBinding, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		bindings[i], err = fromRow(rows[i])
	}
	slices.SortFunc(bindings, func(a, b client.SecretBinding) int {
		return cmp.Or(strings.Compare(a.Key, b.Key), strings.Compare(a.Host, b.Host))
	})
	return bindings, err
}

// Create makes a binding.
func Create(ctx context.Context, tx *store.Tx, userID string, input client.SecretBindingInput) (client.SecretBinding, error) {
	existing, err := List(ctx, tx.Queries, userID)
	if err != nil {
		return client.SecretBinding{}, err
	}
	if len(existing) >= maxBindings {
		return client.SecretBinding{}, fault.Fields{"key": {fmt.Sprintf("an account has at most %d bindings", maxBindings)}}
	}
	b := client.SecretBinding{ID: uuid.NewString(), SecretBindingSettings: client.SecretBindingSettings{Enabled: true}}
	return save(ctx, tx, userID, b, input, existing)
}

// Update changes the fields that are present in input.
func Update(ctx context.Context, tx *store.Tx, userID, id string, input client.SecretBindingInput) (client.SecretBinding, error) {
	existing, err := List(ctx, tx.Queries, userID)
	if err != nil {
		return client.SecretBinding{}, err
	}
	i := slices.IndexFunc(existing, func(b client.SecretBinding) bool { return b.ID == id })
	if i < 0 {
		return client.SecretBinding{}, fault.Missing("secret binding")
	}
	return save(ctx, tx, userID, existing[i], input, existing)
}

func save(ctx context.Context, tx *store.Tx, userID string, b client.SecretBinding, input client.SecretBindingInput, existing []client.SecretBinding) (client.SecretBinding, error) {
	assign(&b.SecretBindingSettings, input)
	problems := check(b.SecretBindingSettings)
	if slices.ContainsFunc(existing, func(o client.SecretBinding) bool { return o.ID != b.ID && o.Key == b.Key && o.Host == b.Host }) {
		problems.Add("host", fault.Taken)
	}
	if err := problems.Err(); err != nil {
		return b, err
	}
	settings, err := json.Marshal(b.SecretBindingSettings)
	if err != nil {
		return b, err
	}
	row, err := tx.PutSecretBinding(ctx, db.PutSecretBindingParams{
		ID: b.ID, UserID: userID, Key: b.Key, Host: b.Host, Settings: string(settings), UpdatedAt: db.Now(),
	})
	if err != nil {
		return b, err
	}
	entry := audit.Saved(userID, kind, b.ID, b.Key, b.CreatedAt.IsZero(), input)
	entry.Metadata["host"] = b.Host
	if err := audit.Record(ctx, tx, entry); err != nil {
		return b, err
	}
	return fromRow(row)
}

// Delete removes a binding.
func Delete(ctx context.Context, tx *store.Tx, userID, id string) error {
	row, err := tx.DeleteSecretBinding(ctx, db.DeleteSecretBindingParams{UserID: userID, ID: id})
	if err != nil {
		return store.OrMissing(err, "secret binding")
	}
	return audit.Record(ctx, tx, audit.Deleted(userID, kind, id, row.Key))
}

func fromRow(row db.SecretBinding) (client.SecretBinding, error) {
	b := client.SecretBinding{ID: row.ID, CreatedAt: row.CreatedAt.Seconds(), UpdatedAt: row.UpdatedAt.Seconds()}
	err := json.Unmarshal([]byte(row.Settings), &b.SecretBindingSettings)
	return b, err
}
