package egress

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"fountain/internal/agent"
	"fountain/internal/binding"
	"fountain/internal/endpoint"
	"fountain/internal/fault"
	"fountain/internal/runtimes"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// origin is one sandbox.
type origin struct {
	Scope
	gateway *Gateway
	cached  atomic.Pointer[rules]
}

// rules is all that decides a sandbox's connections, as of one moment.
type rules struct {
	version int64
	// limits holds the allowed hosts of each limited environment.
	limits [][]string
	// model is the vendor's host of the agent's model, which is always allowed.
	model destination
	// standIns serve vendors' hosts from elsewhere.
	standIns map[destination]standIn
	// grants are in rising order of precedence.
	grants []grant
	// skillSources and githubToken serve SkillsURL.
	skillSources []string
	githubToken  string
	// secrets hides every secret, bound or not, from the log.
	secrets mask
}

// standIn is a tenant's model endpoint, or the operator's base URL for a vendor.
type standIn struct {
	endpoint.Target
	tenants bool
	mask    mask
}

// rules returns the rules as they are now. Every change to what they are made from commits
// with an audit row, so one indexed read shows whether the last ones still hold, on any node.
func (o *origin) rules(ctx context.Context) (*rules, error) {
	q := o.gateway.options.Store.Read()
	version, err := store.IgnoreNoRows(q.LatestAuditID(ctx, o.UserID))
	if err != nil {
		return nil, err
	}
	if cached := o.cached.Load(); cached != nil && cached.version == version {
		return cached, nil
	}
	r, err := o.gateway.loadRules(ctx, q, o.Scope)
	if err != nil {
		return nil, err
	}
	r.version = version
	o.cached.Store(r)
	return r, nil
}

// brokers reports whether the broker must see the requests for a destination.
func (r *rules) brokers(to destination) bool {
	_, hasStandIn := r.standIns[to]
	return hasStandIn || slices.ContainsFunc(r.grants, func(g grant) bool { return g.pattern.MatchesHost(to.host, to.port) })
}

func (g *Gateway) loadRules(ctx context.Context, q *db.Queries, scope Scope) (*rules, error) {
	r := &rules{standIns: map[destination]standIn{}}
	for _, id := range scope.NetworkEnvironmentIDs {
		network, err := g.options.Environments.Network(ctx, q, scope.UserID, id)
		if err != nil {
			return nil, err
		}
		if network.Limited {
			r.limits = append(r.limits, network.AllowedHosts)
		}
	}
	for _, vendor := range endpoint.Vendors {
		if baseURL := g.options.BaseURLs[vendor.Provider]; baseURL != "" {
			r.standIns[destination{vendor.Host, 443}] = standIn{Target: vendor.Target(baseURL)}
		}
	}

	secrets, err := g.loadSecrets(ctx, q, scope)
	if err != nil {
		return nil, err
	}
	r.secrets, r.githubToken = maskOf(slices.Collect(maps.Values(secrets))...), githubToken(secrets)

	// A sandbox whose agent is gone has no model.
	a, err := g.options.Agents.Get(ctx, q, scope.UserID, scope.AgentID)
	if err != nil && !fault.Is(err, fault.NotFound) {
		return nil, err
	}
	for _, skill := range a.Skills {
		r.skillSources = append(r.skillSources, skill.Source)
	}
	modelKeys, err := g.loadModel(ctx, q, scope.UserID, a, r)
	if err != nil || !g.options.Broker {
		return r, err
	}
	bindings, err := binding.List(ctx, q, scope.UserID)
	r.grants = grantsOf(bindings, secrets, modelKeys)
	return r, err
}

func (g *Gateway) loadSecrets(ctx context.Context, q *db.Queries, scope Scope) (map[string]string, error) {
	secrets, err := g.options.Environments.Secrets(ctx, q, scope.UserID, scope.EnvironmentID)
	if err != nil {
		return nil, err
	}
	fromVault, err := g.options.Vaults.Secrets(ctx, q, scope.UserID, scope.VaultID)
	maps.Copy(secrets, fromVault)
	if scope.OnlySecrets != nil {
		maps.DeleteFunc(secrets, func(key, _ string) bool { return !slices.Contains(scope.OnlySecrets, key) })
	}
	return secrets, err
}

// loadModel adds the agent's model to r. It returns, by variable, the account's credentials that the agent may use.
func (g *Gateway) loadModel(ctx context.Context, q *db.Queries, userID string, a agent.Agent, r *rules) (map[string]string, error) {
	runtime, known := runtimes.Lookup(a.Runtime)
	vendor := endpoint.VendorOfModel(a.Model)
	if !known || !runtime.NeedsModel() || vendor == nil {
		return nil, nil
	}
	r.model = destination{vendor.Host, 443}
	if a.ModelEndpointID != nil {
		target, err := g.options.Endpoints.Target(ctx, q, userID, *a.ModelEndpointID)
		r.standIns[r.model] = standIn{Target: target, tenants: true, mask: maskOf(endpointSecrets(target)...)}
		return nil, err
	}
	held, err := g.options.Accounts.InferenceCredentials(ctx, q, userID)
	keys := map[string]string{}
	for _, credential := range runtime.Accepts(a.Model) {
		keys[credential.Variable] = held[credential.Provider]
	}
	return keys, err
}

// minHeaderSecret spares short header values, such as a project's name, which a reply may well contain.
const minHeaderSecret = 20

func endpointSecrets(target endpoint.Target) []string {
	values := slices.DeleteFunc(slices.Collect(maps.Values(target.Headers)), func(value string) bool { return len(value) < minHeaderSecret })
	return append(values, target.APIKey)
}
