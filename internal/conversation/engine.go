// Package conversation runs agents: it accepts launches and prompts, drives
// each agent's adapter, and stores what it says.
//
// The work has two halves that share nothing but rows. Requests decide and
// store intent in one transaction, and never wait on a sandbox. A session, one
// for each conversation with a live adapter, reads those rows and talks to the
// guest. It commits the adapter's output together with its own position and
// state, so after any failure it simply starts again from the rows.
package conversation

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"fountain/internal/account"
	"fountain/internal/agent"
	"fountain/internal/egress"
	"fountain/internal/environment"
	"fountain/internal/eventlog"
	"fountain/internal/keeper"
	"fountain/internal/machine"
	"fountain/internal/provision"
	"fountain/internal/runtimes"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/vault"
)

// ListChanged is the signal that a tenant's list of conversations has changed,
// and Ended that one conversation will have no more events.
const (
	ListChanged = "conversations"
	Ended       = "ended"
)

// Options are what an Engine works with.
type Options struct {
	Store        *store.Store
	Events       *eventlog.Log
	Keyring      *secret.Keyring
	Accounts     *account.Service
	Agents       *agent.Service
	Environments *environment.Service
	Vaults       *vault.Service
	Installer    *runtimes.Installer
	Gateway      *egress.Gateway
	Provisioner  *provision.Provisioner
	Logger       *slog.Logger

	Machines machine.Options
	MaxDepth int
	// PreviewURL returns the address of what a sandbox serves.
	PreviewURL func(sandboxID string) string
	// OutputBudget is the most bytes that an agent may write in one turn, or 0.
	OutputBudget int64
	Timeouts     Timeouts
}

// Timeouts are how long a session waits for each thing.
type Timeouts struct {
	Handshake  time.Duration // for a new adapter to open its session
	Cancel     time.Duration // for an agent to stop by itself before it is killed
	Kill       time.Duration // for a killed adapter's last output
	Permission time.Duration // for a person's answer
	Check      time.Duration // for a check script
	Silence    time.Duration // before a quiet turn is remarked on
	Autonomous time.Duration // before a quiet turn that the agent began is closed
}

// DefaultTimeouts are those of a server.
var DefaultTimeouts = Timeouts{
	Handshake: 2 * time.Minute, Cancel: 3 * time.Second, Kill: 10 * time.Second,
	Check: 30 * time.Minute, Permission: 5 * time.Minute, Silence: 5 * time.Minute, Autonomous: 10 * time.Minute,
}

// Hooks let other packages take part in the engine's transactions. They are set
// before Start. An error from one fails the transaction.
type Hooks struct {
	// Admit may refuse a launch, a prompt or a person's work in a sandbox. Its id is the agent's, if there is one.
	Admit store.Hooks
	// OnStage sees each stage event, with its id, and the conversation as it commits.
	OnStage []func(ctx context.Context, tx *store.Tx, c db.Conversation, event *eventlog.Event) error
	// OnTurnStart and OnTurnEnd each see every turn once.
	OnTurnStart, OnTurnEnd TurnHooks
	// OnTitle sees a conversation whose title was set or changed.
	OnTitle []func(ctx context.Context, tx *store.Tx, c db.Conversation) error
	// HostedTools each name an MCP server of the API's that a conversation is given, or none.
	HostedTools []func(ctx context.Context, q *db.Queries, c db.Conversation) (name, path string, err error)
	// OnDelete runs before a conversation's rows go.
	OnDelete store.Hooks
}

// TurnHooks are told of a turn. They must not change its conversation.
type TurnHooks []func(ctx context.Context, tx *store.Tx, c db.Conversation, turn db.Turn) error

// Engine runs every conversation of the server.
type Engine struct {
	Options
	Hooks
	machines *machine.Manager
	watchers *keeper.Group // of budgets
	started  db.Time
	crews    sync.Map // by sandbox id, the *crew of each linked sandbox
	drafts   sync.Map // by turn id, the *draft of each turn that is with an adapter
}

// New returns an Engine, and makes it part of the changes that retire sandboxes.
func New(options Options) *Engine {
	e := &Engine{Options: options, started: db.Now(), watchers: keeper.New(context.Background(), options.Logger.With("part", "budget"))}
	options.Machines.Logger = options.Logger
	e.machines = machine.New(options.Store, occupants{e}, options.Machines)
	e.machines.Node.On(sessionHint, e.pokeSessionHere)
	e.machines.Node.OnResync(e.resync)
	for _, hooks := range []*store.Hooks{
		&e.Agents.OnEnvironmentChange, &e.Agents.OnDelete, &e.Environments.OnDelete, &e.Vaults.OnDelete,
	} {
		*hooks = append(*hooks, e.retireHomes)
	}
	return e
}

// Start takes over the sandboxes that are running.
func (e *Engine) Start() {
	e.machines.Start()
	e.watchers.Poke("all", e.watchBudgets)
}

// Stop lets go of the sandboxes. Their turns carry on, for the next server to take over.
func (e *Engine) Stop() {
	e.machines.Stop()
	e.watchers.Stop()
}

// resync reads again the rows whose changes this node may not have heard of.
func (e *Engine) resync() {
	for _, c := range e.crews.Range {
		c.(*crew).sessions.Poke("muster", c.(*crew).muster)
	}
	e.watchers.Poke("all", e.watchBudgets)
}

// Manager returns what owns the engine's machines.
func (e *Engine) Manager() *machine.Manager { return e.machines }

// Reconcile runs the reaper now.
func (e *Engine) Reconcile(ctx context.Context) error { return e.machines.Reconcile(ctx) }
