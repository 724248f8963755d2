// Package machine keeps each sandbox's machine in step with its row.
//
// Requests only change rows, in their own transaction. One owner for each live
// sandbox then carries out what its row says, and nothing else touches the
// machine. A server that starts up is no special case: owners start and read
// the rows. Among several nodes, the row names the one whose owner may act.
//
//	pending ──► ready ──► suspended
//	              ▲           │
//	              └─ starting ◄┘        any ──► terminated | failed
package machine

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"fountain/internal/cluster"
	"fountain/internal/guest"
	"fountain/internal/keeper"
	"fountain/internal/sandbox"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// The statuses of a sandbox.
const (
	Pending    = "pending"  // being built
	Starting   = "starting" // being woken
	Ready      = "ready"
	Suspended  = "suspended"
	Terminated = "terminated"
	Failed     = "failed"
)

// Statuses lists them all.
var Statuses = []string{Pending, Starting, Ready, Suspended, Terminated, Failed}

// The modes of a sandbox.
const (
	Ephemeral  = "ephemeral"  // ends with its last conversation
	Persistent = "persistent" // an agent's home, which outlives them
)

// Dead reports whether a status is final.
func Dead(status string) bool { return status == Terminated || status == Failed }

// Occupants is the conversations' side of a sandbox. A *fault.Error from Disk,
// Mounts or Prepare is final; after any other error the owner tries again.
type Occupants interface {
	// Allowance is how long a new sandbox may take to be ready.
	Allowance(ctx context.Context, sb db.Sandbox) (time.Duration, error)
	// Disk returns what a new sandbox's disk starts from.
	Disk(ctx context.Context, sb db.Sandbox) (sandbox.Disk, error)
	// Mounts returns what the machine needs from the host each time that it starts.
	Mounts(ctx context.Context, sb db.Sandbox) ([]sandbox.Mount, error)
	// Outbound returns what serves the connections that leave the sandbox.
	Outbound(sb db.Sandbox) func(ctx context.Context, conn net.Conn, host string, port int)
	// Prepare runs on each new link, before Drive. The sandbox is Pending if it
	// is new, Starting if it is waking, and Ready if only the link is new.
	Prepare(ctx context.Context, sb db.Sandbox, link *guest.Link) error
	// Drive runs the sandbox's conversations until ctx ends.
	Drive(ctx context.Context, sb db.Sandbox, link *guest.Link)
	// Changed runs in the transaction in which an owner changes a sandbox.
	Changed(ctx context.Context, tx *store.Tx, sb db.Sandbox, change Change) error
}

// Change is something that an owner did or found.
type Change struct {
	Kind ChangeKind
	// Reason is a code, and Message the same for a person.
	Reason, Message string
}

// ChangeKind tells what a Change is.
type ChangeKind int

// The kinds of Change.
const (
	Built       ChangeKind = iota // it is ready for the first time
	Woken                         // it is ready again
	Parked                        // its processes end and its disk stays
	Reclaimed                     // its disk is gone, or is about to go
	BuildFailed                   // it will never be ready
	Unreached                     // it could not be woken or reached, and is parked
)

// The reasons for parking or reclaiming a sandbox.
const (
	ReasonIdle        = "idle"
	ReasonMaxLifetime = "max_lifetime"
	ReasonLost        = "lost"
	ReasonDrain       = "drain"
	ReasonFork        = "fork"
)

// Options are a Manager's settings. A zero bound is no bound.
type Options struct {
	Node *cluster.Node
	// Providers has the default one first.
	Providers    []sandbox.Provider
	IdleTimeout  time.Duration
	MaxLifetime  time.Duration
	FleetCeiling int
	// TenantCap returns how many awake sandboxes an account may have.
	TenantCap func(ctx context.Context, q *db.Queries, userID string) (int, error)
	// OnSave, unless nil, sees each new state of a sandbox, in the transaction that stores it.
	OnSave func(ctx context.Context, tx *store.Tx, sb db.Sandbox) error
	// Patience is how long a wake is retried; 30 seconds by default. A sandbox
	// that may be in mid-turn is waited for twenty times as long.
	Patience time.Duration
	// OnCleanUp runs after a machine has been stopped or destroyed.
	OnCleanUp func()
	Logger    *slog.Logger
}

// Manager changes sandboxes' rows and runs their owners.
type Manager struct {
	Options
	store     *store.Store
	occupants Occupants
	owners    *keeper.Group
	// background counts the goroutines that are not owners.
	background sync.WaitGroup
	cancel     context.CancelFunc
	ctx        context.Context
	// steps holds, by sandbox id, the function that cancels its owner's current step.
	steps sync.Map
	// linked holds, by sandbox id, the *linked of each ready sandbox.
	linked  sync.Map
	started atomic.Bool
	// working counts the owners that are running, and drains the calls of Drain that hold.
	working, drains atomic.Int64
}

// New returns a Manager of the sandboxes that occupants run on.
func New(s *store.Store, occupants Occupants, options Options) *Manager {
	if options.Patience == 0 {
		options.Patience = 30 * time.Second
	}
	m := &Manager{Options: options, store: s, occupants: occupants}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.owners = keeper.New(m.ctx, options.Logger.With("part", "sandbox"))
	m.hearOtherNodes()
	return m
}

// Start gives every live sandbox its owner, and starts the reaper.
func (m *Manager) Start() {
	m.started.Store(true)
	m.background.Go(func() { m.reapUntilDone(m.ctx) })
}

// Stop ends the owners. Machines keep running, for the next server to take over.
func (m *Manager) Stop() {
	m.cancel()
	m.owners.Stop()
	m.background.Wait()
}

// Provider returns the provider of that name, or the default one for "".
func (m *Manager) Provider(name string) (sandbox.Provider, bool) {
	for _, provider := range m.Providers {
		if name == "" || provider.Name() == name {
			return provider, true
		}
	}
	return nil, false
}

func (m *Manager) poke(userID, id string) { m.Node.Everywhere(pokeHint, userID, id) }

func (m *Manager) pokeHere(userID, id string) {
	if m.started.Load() { // Start finds any that came before
		m.owners.Poke(id, (&owner{Manager: m, userID: userID, id: id}).run)
	}
}
