// Package audit keeps each account's append-only trail of who changed what.
//
// A row commits with the change that it describes. Its metadata holds names,
// sizes and field names, never a value or a prompt.
package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"fountain/internal/store"
	"fountain/internal/store/db"
)

// The actors.
const (
	Browser = "ui"
	APIKey  = "api"
	Sandbox = "sprite"
	System  = "system"
)

// Entry is one change.
type Entry struct {
	UserID       string
	Action       string
	ResourceType string
	ResourceID   string
	Metadata     map[string]any
}

// Request attributes the changes made under a context to their caller.
type Request struct {
	Actor string
	IP    string
	// Entry, unless its action is empty, describes the request itself. It joins
	// the first transaction that records a change, and so costs no commit.
	Entry Entry

	joined   atomic.Pointer[store.Tx]
	recorded atomic.Bool
}

type requestKey struct{}

// WithRequest returns a context whose changes are attributed to request.
func WithRequest(ctx context.Context, request *Request) context.Context {
	return context.WithValue(ctx, requestKey{}, request)
}

// AsSystem returns a context whose changes are Fountain's own, whoever set them off.
func AsSystem(ctx context.Context) context.Context { return WithRequest(ctx, &Request{Actor: System}) }

// Recorded reports whether the request's own entry is on disk.
func (r *Request) Recorded() bool { return r.recorded.Load() }

// Record adds entry to the trail. With no request in ctx, the actor is System.
func Record(ctx context.Context, tx *store.Tx, entry Entry) error {
	request, ok := ctx.Value(requestKey{}).(*Request)
	if !ok {
		request = &Request{Actor: System}
	}
	if err := request.insert(ctx, tx, entry); err != nil {
		return err
	}
	return request.join(ctx, tx)
}

// RecordRequest adds only the entry of the request in ctx, for a write that has none of its own.
func RecordRequest(ctx context.Context, tx *store.Tx) error {
	if request, ok := ctx.Value(requestKey{}).(*Request); ok {
		return request.join(ctx, tx)
	}
	return nil
}

func (r *Request) join(ctx context.Context, tx *store.Tx) error {
	if r.Entry.Action == "" || r.Recorded() || r.joined.Swap(tx) == tx {
		return nil
	}
	tx.AfterCommit(func() { r.recorded.Store(true) })
	return r.insert(ctx, tx, r.Entry)
}

func (r *Request) insert(ctx context.Context, tx *store.Tx, entry Entry) error {
	metadata := []byte("{}")
	if len(entry.Metadata) > 0 {
		var err error
		if metadata, err = json.Marshal(entry.Metadata); err != nil {
			return fmt.Errorf("audit %s: %w", entry.Action, err)
		}
	}
	return tx.InsertAuditEvent(ctx, db.InsertAuditEventParams{
		UserID: entry.UserID, Actor: r.Actor, Action: entry.Action,
		ResourceType: entry.ResourceType, ResourceID: entry.ResourceID,
		Metadata: string(metadata), RequestIp: r.IP, InsertedAt: db.Now(),
	})
}

// Saved describes the creation or update of a named resource by the input
// that caused it, of which only the field names are kept.
func Saved(userID, resourceType, id, name string, created bool, input any) Entry {
	entry := Entry{userID, resourceType + ".created", resourceType, id, map[string]any{"name": name}}
	if !created {
		var fields map[string]json.RawMessage
		encoded, _ := json.Marshal(input) // it was decoded from JSON
		_ = json.Unmarshal(encoded, &fields)
		entry.Action = resourceType + ".updated"
		entry.Metadata["changed"] = slices.Sorted(maps.Keys(fields))
	}
	return entry
}

// Deleted describes the deletion of a named resource.
func Deleted(userID, resourceType, id, name string) Entry {
	return Entry{userID, resourceType + ".deleted", resourceType, id, map[string]any{"name": name}}
}
