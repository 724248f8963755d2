package machine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"fountain/internal/store"
)

const (
	reapEvery = 30 * time.Minute
	// firstReap keeps the listing of every parked machine out of the server's start.
	firstReap = 30 * time.Second
)

func (m *Manager) reapUntilDone(ctx context.Context) {
	sleep := func(d time.Duration) bool {
		select {
		case <-time.After(d):
			return true
		case <-ctx.Done():
			return false
		}
	}
	for err := m.adopt(ctx); err != nil && sleep(time.Second); err = m.adopt(ctx) {
		m.Logger.Error("cannot read the sandboxes", "error", err)
	}
	for wait := firstReap; sleep(wait); wait = reapEvery {
		if err := m.Reconcile(ctx); err != nil && ctx.Err() == nil {
			m.Logger.Warn("the reaper left some machines for later", "error", err)
		}
	}
}

// adopt makes sure that each sandbox with work to do has an owner.
func (m *Manager) adopt(ctx context.Context) error {
	m.pokeQueue()
	rows, err := m.store.Read().ListSandboxesNeedingOwners(ctx)
	gone := map[string]bool{}
	for i := 0; i < len(rows) && err == nil; i++ {
		row := rows[i]
		provider, _ := m.Provider(row.Provider)
		_, placed := provider.(Placer)
		_, linked := m.linked.Load(row.ID) // which it may have lost
		concerns := m.Node.Is(row.NodeID) || placed || linked
		if _, asked := gone[row.NodeID]; !concerns && !asked {
			gone[row.NodeID], err = m.Node.Gone(ctx, m.store.SQL(), row.NodeID)
		}
		if concerns || gone[row.NodeID] {
			m.pokeHere(row.UserID, row.ID)
		}
	}
	return err
}

// Reconcile compares the providers' machines with the rows, and has any that
// should be gone destroyed. One failure does not stop it.
func (m *Manager) Reconcile(ctx context.Context) error {
	errs := []error{m.adopt(ctx)}
	for _, provider := range m.Providers {
		names, err := provider.List(ctx)
		if err != nil {
			errs = append(errs, fmt.Errorf("list %s: %w", provider.Name(), err))
			continue
		}
		for _, name := range names {
			errs = append(errs, m.reap(ctx, name))
		}
	}
	return errors.Join(errs...)
}

func (m *Manager) reap(ctx context.Context, name string) error {
	sb, err := m.store.Read().GetSandboxByName(ctx, name)
	if store.IsNoRows(err) {
		// A row is stored before its machine is made and is never deleted, so this
		// is no leak. It is more likely an agent's memory under another database.
		m.Logger.Debug("leaving a machine that this database does not know", "name", name)
		return nil
	}
	if err != nil || !Dead(sb.Status) || sb.CleanupDue {
		return err
	}
	sb.CleanupDue = true
	return m.store.Write(ctx, sb.UserID, func(tx *store.Tx) error { return m.save(ctx, tx, sb) })
}
