// Package api is Fountain's HTTP surface: routes, authentication, errors and
// streams. It holds no business rules.
//
// Every route goes through [register], which makes it declare who may call it
// and puts it in the OpenAPI document.
package api

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"fountain/internal/account"
	"fountain/internal/admin"
	"fountain/internal/agent"
	"fountain/internal/billing"
	"fountain/internal/comms"
	"fountain/internal/config"
	"fountain/internal/conversation"
	"fountain/internal/egress"
	"fountain/internal/endpoint"
	"fountain/internal/environment"
	"fountain/internal/eventlog"
	"fountain/internal/export"
	"fountain/internal/layer"
	"fountain/internal/manifest"
	"fountain/internal/oauth"
	"fountain/internal/preview"
	"fountain/internal/runner"
	"fountain/internal/schedule"
	"fountain/internal/search"
	"fountain/internal/store"
	"fountain/internal/support"
	"fountain/internal/team"
	"fountain/internal/telemetry"
	"fountain/internal/vault"
	"fountain/internal/webhook"
)

// Services is what the routes call.
type Services struct {
	Config  config.Config
	Version string
	Log     *slog.Logger
	Store   *store.Store

	Manifests *manifest.Applier
	OAuth     *oauth.Service
	Support   *support.Service
	Webhooks  *webhook.Service
	Search    *search.Index
	Billing   *billing.Service
	Exports   *export.Service
	Admin     *admin.Service
	// OnRequest, unless nil, is told of each request that has been answered.
	OnRequest func(telemetry.Request)

	Vendors      account.Vendors
	Accounts     *account.Service
	Agents       *agent.Service
	Environments *environment.Service
	Vaults       *vault.Service
	Endpoints    *endpoint.Service
	Gateway      *egress.Gateway
	Runners      *runner.Hub
	Layers       *layer.Cache
	Events       *eventlog.Log
	Engine       *conversation.Engine
	Team         *team.Service
	Schedules    *schedule.Service
	Comms        *comms.Service
	Previews     preview.Hosts
}

// API serves every route.
type API struct {
	Services
	mux     *http.ServeMux
	huma    huma.API
	limiter limiter

	closing      context.Context
	closeStreams context.CancelFunc
}

// New registers the routes.
func New(services Services) *API {
	a := &API{Services: services, mux: http.NewServeMux()}
	a.closing, a.closeStreams = context.WithCancel(context.Background())
	a.huma = huma.NewAPI(humaConfig(a.Version), adapter{a})
	a.mux.HandleFunc("/", a.unrouted)

	a.metaRoutes()
	a.keyRoutes()
	a.signInRoutes()
	a.signInPages()
	a.oauthRoutes()
	a.oauthPages()
	a.auditRoutes()
	a.supportRoutes()
	a.webhookRoutes()
	a.searchRoutes()
	a.billingRoutes()
	a.accountRoutes()
	a.adminRoutes()
	a.discoveryRoutes()
	a.applyRoutes()
	a.avatarRoutes()
	a.credentialRoutes()
	a.agentRoutes()
	a.environmentRoutes()
	a.layerRoutes()
	a.vaultRoutes()
	a.endpointRoutes()
	a.bindingRoutes()
	a.egressRoutes()
	a.conversationRoutes()
	a.turnRoutes()
	a.eventRoutes()
	a.sandboxRoutes()
	a.runnerRoutes()
	a.workspaceRoutes()
	a.terminalRoutes()
	a.previewRoutes()
	a.embedRoutes()
	a.appRoutes()
	a.teamRoutes()
	a.scheduleRoutes()
	a.contactRoutes()
	a.mcpRoutes()
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if target, ok := a.Previews.Target(r.Host); ok && r.Context().Value(sandboxKey{}) == nil {
		a.servePreview(w, r, target)
		return
	}
	header := w.Header()
	header["X-Content-Type-Options"] = []string{"nosniff"}
	if a.secure() {
		header.Set("Strict-Transport-Security", "max-age=31536000")
	}
	if answered := a.allowOrigin(w, r); !answered {
		a.mux.ServeHTTP(w, r)
	}
}

// OpenAPI returns the document that /api/openapi.json serves.
func (a *API) OpenAPI() *huma.OpenAPI { return a.huma.OpenAPI() }

// CloseStreams ends every event stream, so that a shutdown need not wait for
// them. Clients reconnect from their cursors.
func (a *API) CloseStreams() { a.closeStreams() }

type sandboxKey struct{}

// InsideSandbox marks the requests of a connection that comes out of a sandbox.
// Only that sandbox's tokens are accepted on it.
func InsideSandbox(ctx context.Context, sandboxID string) context.Context {
	return context.WithValue(ctx, sandboxKey{}, sandboxID)
}
