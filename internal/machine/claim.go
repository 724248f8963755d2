package machine

import (
	"context"
	"errors"

	"fountain/internal/store"
	"fountain/internal/store/db"
)

// The hints that nodes send about a sandbox.
const (
	pokeHint   = "owner"
	cancelHint = "cancel"
)

// Placer is a provider whose machines are each a tenant's own, and are linked to one node at a time.
type Placer interface {
	// Place chooses where a new sandbox goes, and returns the start of its name.
	Place(ctx context.Context, q *db.Queries, userID string, limitedNetwork bool) (string, error)
	// Locate returns the node that reaches a sandbox, or "" if none does.
	Locate(ctx context.Context, q *db.Queries, sb db.Sandbox) (string, error)
}

func (m *Manager) hearOtherNodes() {
	m.Node.On(pokeHint, m.pokeHere)
	m.Node.On(cancelHint, func(id, _ string) {
		if cancel, ok := m.steps.Load(id); ok {
			cancel.(context.CancelFunc)()
		}
	})
	m.Node.OnResync(m.Adopt)
}

// Adopt has every sandbox with work to do looked at again by this node.
func (m *Manager) Adopt() {
	if m.started.Load() {
		m.owners.Poke("adopt", func(ctx context.Context, _ <-chan struct{}) error { return m.adopt(ctx) })
	}
}

// mayOwn reports whether this node owns a sandbox, or may take it. One that only
// its own node can reach waits for that node, however long.
func (m *Manager) mayOwn(ctx context.Context, conn db.DBTX, sb db.Sandbox) (bool, error) {
	provider, enabled := m.Provider(sb.Provider)
	if placer, places := provider.(Placer); places {
		node, err := placer.Locate(ctx, db.New(conn), sb)
		return node == m.Node.ID, err
	}
	switch {
	case m.Node.Is(sb.NodeID):
		return true, nil
	case !enabled || sb.Site == "" || sb.Site != provider.Capabilities().Site || m.Draining():
		return false, nil
	}
	return m.Node.Gone(ctx, conn, sb.NodeID)
}

// claim makes a sandbox this node's, in a new epoch. A write by the last owner either came before it or fails.
func (o *owner) claim(ctx context.Context) error {
	return o.write(ctx, func(tx *store.Tx, sb db.Sandbox) error {
		if may, err := o.mayOwn(ctx, tx.SQL(), sb); err != nil || !may || o.Node.Is(sb.NodeID) {
			return err
		}
		return o.assign(ctx, tx, sb, o.Node.ID)
	})
}

func (m *Manager) assign(ctx context.Context, tx *store.Tx, sb db.Sandbox, node string) error {
	tx.AfterCommit(func() { m.Node.Tell(pokeHint, sb.UserID, sb.ID) })
	return tx.ClaimSandbox(ctx, db.ClaimSandboxParams{UserID: sb.UserID, ID: sb.ID, NodeID: node, ClaimedAt: db.Now()})
}

// fence returns a context under which no write commits once another node has the sandbox.
func (m *Manager) fence(ctx context.Context, sb db.Sandbox) context.Context {
	if !m.Node.Clustered() {
		return ctx
	}
	return store.Fenced(ctx, func(ctx context.Context, tx *store.Tx) error { return m.stillOwns(ctx, tx.Queries, sb) })
}

func (m *Manager) stillOwns(ctx context.Context, q *db.Queries, sb db.Sandbox) error {
	if !m.Node.Shared() {
		return nil
	}
	epoch, err := q.GetSandboxEpoch(ctx, db.GetSandboxEpochParams{UserID: sb.UserID, ID: sb.ID})
	if err == nil && epoch != sb.Epoch {
		m.pokeHere(sb.UserID, sb.ID)
		return errMoved
	}
	return err
}

var errNoLease = errors.New("this node has lost its lease")

// call runs a call to the provider, which knows nothing of epochs, unless the sandbox may be another's by now.
func (o *owner) call(ctx context.Context, sb db.Sandbox, fn func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := o.stillOwns(ctx, o.store.Read(), sb); err != nil {
		return err
	}
	if !o.Node.Holds() {
		return errNoLease
	}
	return fn(ctx)
}
