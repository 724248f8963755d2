package machine

import (
	"context"
	"time"

	"github.com/google/uuid"

	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Spec is what a sandbox is built for. An empty id is none.
type Spec struct {
	UserID, AgentID, EnvironmentID, VaultID string
	Provider, Mode, Runtime                 string
	NetworkEnvironmentIDs                   []string
	// Repositories is a JSON list of the launch's own, or empty.
	Repositories string
}

// Get returns one of a tenant's sandboxes.
func Get(ctx context.Context, q *db.Queries, userID, id string) (db.Sandbox, error) {
	sb, err := q.GetSandbox(ctx, db.GetSandboxParams{UserID: userID, ID: id})
	return sb, store.OrMissing(err, "sandbox")
}

// Reserve stores a new sandbox, which is built once tx commits.
func (m *Manager) Reserve(ctx context.Context, tx *store.Tx, spec Spec) (db.Sandbox, error) {
	if err := m.admit(ctx, tx, spec.UserID); err != nil {
		return db.Sandbox{}, err
	}
	id := uuid.NewString()
	// Twelve digits, since names are never reused and eight would collide in a busy account.
	name := "fountain-" + spec.UserID[:8] + "-" + id[len(id)-12:]
	tx.AfterCommit(func() { m.poke(spec.UserID, id) })
	return tx.InsertSandbox(ctx, db.InsertSandboxParams{
		ID: id, UserID: spec.UserID, Name: name, Provider: spec.Provider, Mode: spec.Mode, Runtime: spec.Runtime,
		AgentID: db.Null(spec.AgentID), EnvironmentID: db.Null(spec.EnvironmentID), VaultID: db.Null(spec.VaultID),
		NetworkEnvironmentIds: db.List(spec.NetworkEnvironmentIDs), Repositories: spec.Repositories, LastActiveAt: db.Now(),
	})
}

// Wake has a suspended sandbox started once tx commits.
func (m *Manager) Wake(ctx context.Context, tx *store.Tx, sb db.Sandbox) error {
	if err := m.admit(ctx, tx, sb.UserID); err != nil {
		return err
	}
	sb.Status = Starting
	return m.save(ctx, tx, sb)
}

// Retire ends a sandbox. Its machine and disk are destroyed once tx commits.
func (m *Manager) Retire(ctx context.Context, tx *store.Tx, sb db.Sandbox) error {
	if Dead(sb.Status) {
		return nil
	}
	tx.AfterCommit(func() {
		// A build may have minutes to go.
		if cancel, ok := m.steps.Load(sb.ID); ok {
			cancel.(context.CancelFunc)()
		}
	})
	sb.Status, sb.CleanupDue, sb.UnreachableAt = Terminated, true, 0
	return m.save(ctx, tx, sb)
}

// save stores a sandbox's state and tells its owner.
func (m *Manager) save(ctx context.Context, tx *store.Tx, sb db.Sandbox) error {
	tx.AfterCommit(func() { m.poke(sb.UserID, sb.ID) })
	return m.saveState(ctx, tx, sb)
}

func (m *Manager) saveState(ctx context.Context, tx *store.Tx, sb db.Sandbox) error {
	if m.OnSave != nil {
		if err := m.OnSave(ctx, tx, sb); err != nil {
			return err
		}
	}
	return tx.SaveSandboxState(ctx, db.SaveSandboxStateParams{
		UserID: sb.UserID, ID: sb.ID, Status: sb.Status, CleanupDue: sb.CleanupDue, UnreachableAt: sb.UnreachableAt,
		LastResumedAt: sb.LastResumedAt, LastActiveAt: sb.LastActiveAt, UpdatedAt: db.Now(),
	})
}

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
