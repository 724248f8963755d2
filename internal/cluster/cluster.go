// Package cluster lets several servers share one PostgreSQL database.
//
// Each node holds a lease, which it renews every second. Nodes send each other
// hints that rows have changed, and the rows are the truth: whenever a hint may
// have been lost, every node is told to read all of its rows again. A server on
// SQLite is a node that is always alone, and does none of this.
package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Config is what a node needs to join the others.
type Config struct {
	// DatabaseURL is empty for a node that is alone.
	DatabaseURL string
	// ID is that of its data directory, and URL where the others reach it.
	ID, URL string
	// Key signs what nodes ask of each other.
	Key    string
	Logger *slog.Logger
}

// Node is this server among the others. Handlers are added before Join.
type Node struct {
	Config
	boot     string
	handlers map[string]func(a, b string)
	resyncs  []func()

	// crowded is set for good once another node is known.
	crowded   atomic.Bool
	heldUntil atomic.Pointer[time.Time]
	// steady is set once the lease has lasted long enough for the others to have renewed theirs.
	steady atomic.Bool

	mu     sync.Mutex
	outbox map[string]struct{}
	// wake has the outbox sent, and recount the other nodes counted.
	wake, recount chan struct{}

	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a node that has not joined yet.
func New(config Config) *Node {
	return &Node{
		Config: config, boot: rand.Text(), handlers: map[string]func(a, b string){}, outbox: map[string]struct{}{},
		wake: make(chan struct{}, 1), recount: make(chan struct{}, 1),
	}
}

// Clustered reports whether there could be other nodes.
func (n *Node) Clustered() bool { return n.DatabaseURL != "" }

// Holds reports whether the others must still take this node for alive.
func (n *Node) Holds() bool {
	until := n.heldUntil.Load()
	return !n.Clustered() || until != nil && time.Now().Before(*until)
}

// Shared reports false only if no other node can have written since this one joined.
func (n *Node) Shared() bool { return n.Clustered() && (!n.Holds() || n.crowded.Load()) }

// Is reports whether what belongs to a node is this one's. All is, to one that is alone.
func (n *Node) Is(id string) bool { return id == n.ID || !n.Clustered() }

const nowSQL = `CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)`

// Gone reports whether another node has left, or has let its lease run out.
func (n *Node) Gone(ctx context.Context, conn db.DBTX, id string) (bool, error) {
	var expired bool
	err := conn.QueryRowContext(ctx, `SELECT expires_at < `+nowSQL+` FROM nodes WHERE id = $1`, id).Scan(&expired)
	if store.IsNoRows(err) {
		return true, nil
	}
	// After an outage of the database, every lease has run out.
	return expired && n.steady.Load() && n.Holds(), err
}

// On has a kind of hint from other nodes handled. The handler must not block.
func (n *Node) On(kind string, handler func(a, b string)) { n.handlers[kind] = handler }

// OnResync has fn run whenever hints may have been lost, or the nodes have changed. It must not block.
func (n *Node) OnResync(fn func()) { n.resyncs = append(n.resyncs, fn) }

// Tell sends the other nodes a hint, of two words. It never blocks, and repeats are merged.
func (n *Node) Tell(kind, a, b string) {
	if !n.Shared() {
		return
	}
	n.mu.Lock()
	n.outbox[fmt.Sprint(kind, " ", a, " ", b)] = struct{}{}
	n.mu.Unlock()
	signal(n.wake)
}

// Everywhere handles a hint here, and tells the others.
func (n *Node) Everywhere(kind, a, b string) {
	n.handlers[kind](a, b)
	n.Tell(kind, a, b)
}

// Resync has every node read its rows again.
func (n *Node) Resync() {
	n.resyncHere()
	n.Tell(resyncHint, "", "")
}

func (n *Node) resyncHere() {
	if !n.Holds() {
		return // taking the lease does it
	}
	for _, fn := range n.resyncs {
		fn()
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
