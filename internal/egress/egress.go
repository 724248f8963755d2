// Package egress decides every connection that leaves a sandbox, and attaches
// the credentials that the sandbox never holds.
//
// A connection arrives with the name and port that the program asked for. If
// the network policies allow it, it is dialled and relayed untouched. Only for a
// host with a binding, or a model that is served elsewhere, does the broker end
// TLS and send each request on over a connection that it verified itself.
package egress

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"fountain/internal/account"
	"fountain/internal/agent"
	"fountain/internal/endpoint"
	"fountain/internal/environment"
	"fountain/internal/outbound"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/vault"
)

// The addresses that exist only inside a sandbox.
const (
	APIURL = "http://" + apiHost
	// SkillsURL serves, read-only, the GitHub repositories that hold the agent's skills.
	SkillsURL = "http://" + skillsHost

	apiHost    = "fountain.internal"
	skillsHost = "skills.fountain.internal"
)

// Options configures a Gateway.
type Options struct {
	Store        *store.Store
	Keyring      *secret.Keyring
	Accounts     *account.Service
	Agents       *agent.Service
	Environments *environment.Service
	Vaults       *vault.Service
	Endpoints    *endpoint.Service
	Logger       *slog.Logger

	// Broker keeps bound secrets out of sandboxes.
	Broker bool
	// Network bounds the addresses that tenants may reach.
	Network outbound.Options
	// BaseURLs holds the operator's stand-in for each model provider that has one.
	BaseURLs  map[string]string
	GitHubURL string
	// LogRetention is how long the log outlives its conversation. Zero is for ever.
	LogRetention time.Duration

	// DialerOf, unless it is nil or returns nil, gives a machine another way to make plain connections.
	DialerOf func(machine string) func(ctx context.Context, host string, port int) (net.Conn, error)
	// ServeAPI takes over a connection to APIURL, and closes it.
	ServeAPI func(conn net.Conn, sandboxID string)
}

// Scope is whose sandbox a connection comes from.
type Scope struct {
	UserID, SandboxID, AgentID, EnvironmentID, VaultID string
	// Machine is the sandbox's name at its provider.
	Machine string
	// NetworkEnvironmentIDs are the environments whose policies must all allow a connection.
	NetworkEnvironmentIDs []string
	// OnlySecrets, unless nil, narrows the secrets that the broker attaches.
	OnlySecrets []string
}

// Gateway is the way out for all sandboxes.
type Gateway struct {
	// Meter, if set before the first connection, returns what to tell of a model request's tokens, or nil.
	Meter func(context.Context, Scope) (charge func(tokens int64) error, err error)

	options   Options
	authority *authority
	// guarded reaches addresses that tenants chose, and trusted those that the operator did.
	guarded, trusted *outbound.Client
	broker           *http.Server
	accepted         *outbound.Listener
	log              *requestLog
	modelRequests    atomic.Int64
}

// New starts a gateway. The first one on a database makes the broker's certificate authority.
func New(ctx context.Context, options Options) (*Gateway, error) {
	authority, err := loadAuthority(ctx, options.Store, options.Keyring)
	if err != nil {
		return nil, err
	}
	unguarded := options.Network
	unguarded.Unguarded = true
	g := &Gateway{
		options: options, authority: authority,
		guarded: outbound.New(options.Network), trusted: outbound.New(unguarded),
		accepted: outbound.NewListener(), log: newRequestLog(options.Store, options.Logger),
	}
	g.broker = newBrokerServer(g)
	go func() { _ = g.broker.Serve(g.accepted) }()
	return g, nil
}

// Brokered reports whether bound secrets stay out of sandboxes.
func (g *Gateway) Brokered() bool { return g.options.Broker }

// Drain waits until no model request is under way, or ctx ends.
func (g *Gateway) Drain(ctx context.Context) {
	for g.modelRequests.Load() > 0 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}

// Close cuts brokered connections and stores what is left of the log.
func (g *Gateway) Close() error {
	err := errors.Join(g.broker.Close(), g.accepted.Close())
	g.guarded.CloseIdleConnections()
	g.trusted.CloseIdleConnections()
	g.log.close()
	return err
}

// Outbound returns the function that takes over each connection out of one sandbox.
func (g *Gateway) Outbound(scope Scope) func(ctx context.Context, conn net.Conn, host string, port int) {
	origin := &origin{Scope: scope, gateway: g}
	return func(ctx context.Context, conn net.Conn, host string, port int) {
		to := destination{strings.ToLower(strings.TrimSuffix(host, ".")), port}
		if to == (destination{apiHost, 80}) {
			g.options.ServeAPI(conn, scope.SandboxID)
			return
		}
		rules, err := origin.rules(ctx)
		if err != nil {
			if ctx.Err() == nil {
				g.options.Logger.Error("read a sandbox's network rules", "sandbox", scope.SandboxID, "error", err)
			}
			reset(conn)
			return
		}
		switch {
		case to == destination{skillsHost, 80}:
			g.intercept(ctx, conn, origin, to, "http")
		case rules.refusal(to) == nil && rules.brokers(to):
			g.intercept(ctx, conn, origin, to, "https")
		case rules.refusal(to) == nil && port == 80 && g.guarded.Proxies("http", to.host):
			// Company proxies seldom open a tunnel to port 80, but they forward requests to it.
			g.intercept(ctx, conn, origin, to, "http")
		default:
			g.tunnel(ctx, conn, origin, rules, to)
		}
	}
}
