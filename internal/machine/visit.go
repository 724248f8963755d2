package machine

import (
	"context"
	"sync/atomic"
	"time"

	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	visitPatience = 50 * time.Second
	visitPoll     = 3 * time.Millisecond
)

// linked is a ready sandbox's link, and who is using it apart from its agents.
type linked struct {
	link     *guest.Link
	visitors atomic.Int64
	left     atomic.Int64 // when the last one did
}

// lastVisit is the time until which a sandbox was not idle because of visitors.
func (m *Manager) lastVisit(id string) db.Time {
	found, ok := m.linked.Load(id)
	if !ok {
		return 0
	}
	if l := found.(*linked); l.visitors.Load() == 0 {
		return db.Time(l.left.Load())
	}
	return db.Now()
}

// Visit returns the link to a sandbox, which it wakes if need be. The sandbox
// is not idle until ctx ends.
func (m *Manager) Visit(ctx context.Context, userID, id string) (db.Sandbox, *guest.Link, error) {
	woken, deadline := false, time.Now().Add(visitPatience)
	for wait := visitPoll; ; wait = min(wait+wait/4, 100*visitPoll) {
		sb, err := Get(ctx, m.store.Read(), userID, id)
		if err != nil {
			return sb, nil, err
		}
		if sb.Status == Ready {
			if link, ok := m.visitOwner(ctx, sb); ok {
				return sb, link, nil
			}
		}
		switch {
		case Dead(sb.Status), sb.Status == Suspended && woken, time.Now().After(deadline):
			return sb, nil, fault.New(fault.Conflict, "sandbox_not_ready", "The sandbox is %s, and could not be made ready.", sb.Status).With("status", sb.Status)
		case sb.Status == Suspended:
			if woken, err = true, m.wakeIfSuspended(ctx, userID, id); err != nil {
				return sb, nil, err
			}
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return sb, nil, ctx.Err()
		}
	}
}

// VisitPath, with a sandbox's id, is where a node shares its link with the others.
const VisitPath = "/internal/visit/"

func (m *Manager) visitOwner(ctx context.Context, sb db.Sandbox) (*guest.Link, bool) {
	if m.Node.Is(sb.NodeID) {
		return m.VisitHere(ctx, sb.ID)
	}
	conn, err := m.Node.Dial(ctx, m.store.SQL(), sb.NodeID, VisitPath+sb.ID)
	var link *guest.Link
	if err == nil {
		link, err = guest.Connect(ctx, conn, nil)
	}
	if err != nil {
		m.Logger.Warn("cannot reach a sandbox's node; check NODE_URL there", "node", sb.NodeID, "error", err)
		return nil, false
	}
	context.AfterFunc(ctx, link.Close)
	return link, true
}

// VisitHere is Visit for a sandbox that this node is linked to.
func (m *Manager) VisitHere(ctx context.Context, id string) (*guest.Link, bool) {
	found, ok := m.linked.Load(id)
	if !ok {
		return nil, false
	}
	l := found.(*linked)
	l.visitors.Add(1)
	context.AfterFunc(ctx, func() {
		l.left.Store(int64(db.Now()))
		l.visitors.Add(-1)
	})
	return l.link, true
}

func (m *Manager) wakeIfSuspended(ctx context.Context, userID, id string) error {
	return m.store.Write(ctx, userID, func(tx *store.Tx) error {
		sb, err := Get(ctx, tx.Queries, userID, id)
		if err != nil || sb.Status != Suspended {
			return err
		}
		return m.Wake(ctx, tx, sb, false)
	})
}
