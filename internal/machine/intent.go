package machine

import (
	"context"

	"github.com/google/uuid"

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
	// Wait has it wait for room, rather than be refused at a cap.
	Wait bool
	// Limited is set, for a Placer, if its network policy must bind.
	Limited bool
}

// Get returns one of a tenant's sandboxes.
func Get(ctx context.Context, q *db.Queries, userID, id string) (db.Sandbox, error) {
	sb, err := q.GetSandbox(ctx, db.GetSandboxParams{UserID: userID, ID: id})
	return sb, store.OrMissing(err, "sandbox")
}

// Reserve stores a new sandbox, which is built once tx commits.
func (m *Manager) Reserve(ctx context.Context, tx *store.Tx, spec Spec) (db.Sandbox, error) {
	queuedAt, err := m.admitOrQueue(ctx, tx, spec.UserID, spec.Wait)
	if err != nil {
		return db.Sandbox{}, err
	}
	id, name := newNames(spec.UserID)
	provider, _ := m.Provider(spec.Provider) // the caller has checked
	if placer, places := provider.(Placer); places {
		prefix, err := placer.Place(ctx, tx.Queries, spec.UserID, spec.Limited)
		if err != nil {
			return db.Sandbox{}, err
		}
		name = prefix + id[len(id)-12:]
	}
	tx.AfterCommit(func() { m.poke(spec.UserID, id) })
	return tx.InsertSandbox(ctx, db.InsertSandboxParams{
		ID: id, UserID: spec.UserID, Name: name, Status: Pending, QueuedAt: queuedAt, Provider: spec.Provider, Mode: spec.Mode, Runtime: spec.Runtime,
		AgentID: db.Null(spec.AgentID), EnvironmentID: db.Null(spec.EnvironmentID), VaultID: db.Null(spec.VaultID),
		NetworkEnvironmentIds: db.List(spec.NetworkEnvironmentIDs), Repositories: spec.Repositories, LastActiveAt: db.Now(),
		NodeID: m.Node.ID, Site: provider.Capabilities().Site,
	})
}

func newNames(userID string) (id, name string) {
	id = uuid.NewString()
	// Twelve digits, since names are never reused and eight would collide in a busy account.
	return id, "fountain-" + userID[:8] + "-" + id[len(id)-12:]
}

// Wake has a suspended sandbox started once tx commits. wait is as in Spec.
func (m *Manager) Wake(ctx context.Context, tx *store.Tx, sb db.Sandbox, wait bool) (err error) {
	if sb.QueuedAt, err = m.admitOrQueue(ctx, tx, sb.UserID, wait); err != nil {
		return err
	}
	sb.Status = Starting
	return m.save(ctx, tx, sb)
}

// Park suspends a sandbox that is ready or waking. Its machine is stopped once tx commits.
func (m *Manager) Park(ctx context.Context, tx *store.Tx, sb db.Sandbox, reason, message string) error {
	tx.AfterCommit(func() { m.poke(sb.UserID, sb.ID) })
	return m.apply(ctx, tx, sb, Change{Parked, reason, message})
}

// Retire ends a sandbox. Its machine and disk are destroyed once tx commits.
func (m *Manager) Retire(ctx context.Context, tx *store.Tx, sb db.Sandbox) error {
	if Dead(sb.Status) {
		return nil
	}
	tx.AfterCommit(func() { m.Node.Everywhere(cancelHint, sb.ID, "") }) // a build may have minutes to go
	sb.Status, sb.CleanupDue, sb.UnreachableAt = Terminated, true, 0
	return m.save(ctx, tx, sb)
}

// save stores a sandbox's state and tells its owner.
func (m *Manager) save(ctx context.Context, tx *store.Tx, sb db.Sandbox) error {
	tx.AfterCommit(func() { m.poke(sb.UserID, sb.ID) })
	return m.saveState(ctx, tx, sb)
}

func (m *Manager) saveState(ctx context.Context, tx *store.Tx, sb db.Sandbox) error {
	if sb.Status == Suspended || Dead(sb.Status) {
		sb.QueuedAt = 0
		tx.AfterCommit(m.pokeQueue)
	}
	if m.OnSave != nil {
		if err := m.OnSave(ctx, tx, sb); err != nil {
			return err
		}
	}
	return tx.SaveSandboxState(ctx, db.SaveSandboxStateParams{
		UserID: sb.UserID, ID: sb.ID, Status: sb.Status, CleanupDue: sb.CleanupDue, UnreachableAt: sb.UnreachableAt,
		QueuedAt: sb.QueuedAt, ForkOf: sb.ForkOf, LastResumedAt: sb.LastResumedAt, LastActiveAt: sb.LastActiveAt, UpdatedAt: db.Now(),
	})
}
