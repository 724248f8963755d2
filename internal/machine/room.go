package machine

import (
	"context"
	"errors"
	"time"

	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	// MaxQueued is the most sandboxes that one account may have waiting for room.
	MaxQueued = 1000
	// queueRecheck notices room that no change here made, as when a cap is raised.
	queueRecheck = 2 * time.Second
)

// admit refuses one more awake sandbox when the tenant or the server has no room for it.
func (m *Manager) admit(ctx context.Context, tx *store.Tx, userID string) error {
	limit, err := m.TenantCap(ctx, tx.Queries, userID)
	if err != nil {
		return err
	}
	active, err := tx.CountAwakeSandboxes(ctx, userID)
	if err != nil {
		return err
	}
	if active >= int64(limit) {
		return fault.New(fault.TooMany, "sandbox_quota_exceeded",
			"This account has %d of its %d sandboxes awake. Terminate a conversation, or wait for one to be suspended.", active, limit).
			With("active_sandboxes", active).With("limit", limit)
	}
	if m.FleetCeiling == 0 {
		return nil
	}
	if err := tx.Lock(ctx, "fleet"); err != nil {
		return err
	}
	fleet, err := tx.CountAwakeFleet(ctx)
	if err == nil && fleet >= int64(m.FleetCeiling) {
		return fault.New(fault.Unavailable, "fleet_full", "The server is running as many sandboxes as it can. Try again shortly.").After(time.Minute)
	}
	return err
}

// admitOrQueue is admit for a sandbox that may wait instead. It returns when its wait began, or zero.
func (m *Manager) admitOrQueue(ctx context.Context, tx *store.Tx, userID string, wait bool) (db.Time, error) {
	refusal := m.admit(ctx, tx, userID)
	if !wait || (refusal != nil && !isFinal(refusal)) {
		return 0, refusal
	}
	ahead, err := tx.CountQueuedSandboxes(ctx, userID)
	switch {
	case err != nil || (refusal == nil && ahead == 0):
		return 0, err
	case ahead >= MaxQueued:
		return 0, fault.New(fault.TooMany, "queue_full", "This account already has %d sandboxes waiting for room. Terminate some conversations.", ahead)
	}
	tx.AfterCommit(m.pokeQueue)
	return db.Now(), nil
}

func (m *Manager) pokeQueue() { m.owners.Poke("queue", m.serveQueue) }

// serveQueue lets waiting sandboxes in as room appears: each account's in order, and the accounts in turn.
func (m *Manager) serveQueue(ctx context.Context, pokes <-chan struct{}) error {
	for {
		tenants, err := m.store.Read().ListQueuedTenants(ctx)
		if err != nil || len(tenants) == 0 {
			return err
		}
		wait := queueRecheck
		for _, userID := range tenants {
			if refusal := m.admitNext(ctx, userID); refusal == nil {
				wait = 0
			} else if !isFinal(refusal) {
				err = errors.Join(err, refusal)
			}
		}
		if err != nil {
			return err
		}
		select {
		case <-pokes:
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *Manager) admitNext(ctx context.Context, userID string) error {
	return m.store.Write(ctx, userID, func(tx *store.Tx) error {
		sb, err := store.IgnoreNoRows(tx.FirstQueuedSandbox(ctx, userID))
		if err != nil || sb.ID == "" {
			return err
		}
		if err := m.admit(ctx, tx, userID); err != nil {
			return err
		}
		sb.QueuedAt, sb.LastResumedAt = 0, db.Now() // its lifetime starts now
		return m.save(ctx, tx, sb)
	})
}
