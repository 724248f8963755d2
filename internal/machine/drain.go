package machine

import (
	"context"
	"time"

	"fountain/internal/store"
	"fountain/internal/store/db"
)

// drainPoll is how often a draining node looks whether a sandbox's turns have ended.
const drainPoll = 100 * time.Millisecond

// Draining reports whether this node starts no more sandboxes.
func (m *Manager) Draining() bool { return m.drains.Load() > 0 }

// Drain waits for this node's running turns, and parks its sandboxes. It starts
// no more until the server is restarted. If ctx ends first, it goes back to work.
func (m *Manager) Drain(ctx context.Context) error {
	m.drains.Add(1)
	err := m.adopt(ctx)
	for quiet := 0; err == nil && quiet < 2; {
		select {
		case <-time.After(drainPoll):
		case <-ctx.Done():
			err = ctx.Err()
		}
		if quiet++; m.working.Load() > 0 {
			quiet = 0
		}
	}
	if err != nil {
		m.drains.Add(-1)
		m.Adopt()
	}
	return err
}

// handOver leaves a sandbox that is about to start for another node, or else for this one's next server.
func (o *owner) handOver(ctx context.Context, sb db.Sandbox) error {
	if sb.Site == "" || !o.Node.Shared() {
		return nil
	}
	return o.write(ctx, func(tx *store.Tx, sb db.Sandbox) error { return o.assign(ctx, tx, sb, "") })
}
