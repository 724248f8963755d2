package provision

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/binding"
	"fountain/internal/egress"
	"fountain/internal/guest"
	"fountain/internal/redact"
	"fountain/internal/runtimes"
	"fountain/internal/sandbox"
	"fountain/internal/store/db"
)

// defaultTimeout is for a launch with repositories and no environment.
const defaultTimeout = 15 * time.Minute

// spec is a request with its environment, as they were at one moment.
type spec struct {
	*Provisioner
	Request
	env          client.Environment
	repositories []client.Repository
}

func (p *Provisioner) read(ctx context.Context, req Request) (*spec, error) {
	e, err := p.environment(ctx, req.Scope)
	kept := slices.DeleteFunc(slices.Clone(e.Repositories), func(r client.Repository) bool {
		return slices.ContainsFunc(req.Repositories, func(own client.Repository) bool { return path.Clean(own.MountPath) == path.Clean(r.MountPath) })
	})
	return &spec{Provisioner: p, Request: req, env: e, repositories: append(kept, req.Repositories...)}, err
}

func (s *spec) timeout() time.Duration {
	if s.env.SetupTimeoutSeconds == 0 {
		return defaultTimeout
	}
	return time.Duration(s.env.SetupTimeoutSeconds) * time.Second
}

// needsNode gives a build the Node that the sandbox will have.
func (s *spec) needsNode() bool {
	runtime, known := runtimes.Lookup(s.Runtime)
	return len(s.env.Packages.Names("npm")) > 0 || known && runtime.NeedsModel()
}

// access is the secrets and the network that a step has.
type access struct {
	scope    egress.Scope
	versions []db.Secret
	values   map[string]string
	kit      egress.Kit
}

// grant reads the secrets in scope.OnlySecrets, or all if that is nil.
func (s *spec) grant(ctx context.Context, scope egress.Scope) (*access, error) {
	q, a := s.Store.Read(), &access{scope: scope, values: map[string]string{}}
	versions := map[string]db.Secret{}
	// The vault wins. Versions are read before values, so a change in between
	// outdates the layer and cannot hide in it.
	for _, source := range []struct {
		id  string
		box secretBox
	}{{scope.EnvironmentID, s.Environments.Box}, {scope.VaultID, s.Vaults.Box}} {
		if source.id == "" {
			continue
		}
		rows, err := source.box.List(ctx, q, scope.UserID, source.id)
		if err != nil {
			return nil, err
		}
		values, err := source.box.Values(ctx, q, scope.UserID, source.id)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if scope.OnlySecrets == nil || slices.Contains(scope.OnlySecrets, row.Key) {
				versions[row.Key], a.values[row.Key] = row, values[row.Key]
			}
		}
	}
	keys := slices.Sorted(maps.Keys(versions))
	for _, key := range keys {
		a.versions = append(a.versions, versions[key])
	}
	// A secret that is added while the build runs is not in its key, so the broker withholds it.
	a.scope.OnlySecrets = append([]string{}, keys...)
	var err error
	a.kit, err = s.Gateway.Equip(ctx, q, a.scope, runtimes.Credential{}, a.values)
	return a, err
}

type secretBox interface {
	List(ctx context.Context, q *db.Queries, userID, ownerID string) ([]db.Secret, error)
	Values(ctx context.Context, q *db.Queries, userID, ownerID string) (map[string]string, error)
}

// packagesAccess has no secrets and no network policy.
func (s *spec) packagesAccess(ctx context.Context) (*access, error) {
	return s.grant(ctx, egress.Scope{UserID: s.Scope.UserID, SandboxID: s.Scope.SandboxID})
}

// buildAccess has the sandbox's network policy, no model, and the secrets that
// build_secrets and the repositories name.
func (s *spec) buildAccess(ctx context.Context) (*access, error) {
	scope := s.Scope
	scope.AgentID = ""
	if s.env.BuildSecrets != nil {
		scope.OnlySecrets = append([]string{}, s.env.BuildSecrets...)
		for _, r := range s.repositories {
			scope.OnlySecrets = append(scope.OnlySecrets, r.SecretKey)
		}
	}
	return s.grant(ctx, scope)
}

// conditions is what an access adds to a layer's key, beside its secrets' versions.
func (s *spec) conditions(ctx context.Context, a *access) (any, error) {
	q := s.Store.Read()
	conditions := []any{a.kit.BrokeredKeys}
	for _, id := range a.scope.NetworkEnvironmentIDs {
		network, err := s.Environments.Network(ctx, q, a.scope.UserID, id)
		if err != nil {
			return nil, err
		}
		if network.Limited {
			conditions = append(conditions, network)
		}
	}
	bindings, err := binding.List(ctx, q, a.scope.UserID)
	for _, b := range bindings {
		if _, given := a.values[b.Key]; given {
			conditions = append(conditions, b.SecretBindingSettings)
		}
	}
	return conditions, err
}

func (a *access) redactor() *redact.Set { return redact.New(slices.Collect(maps.Values(a.values))) }

// process returns a command with the environment's variables and a's secrets.
func (s *spec) process(a *access, argv ...string) guest.Process {
	variables := map[string]string{}
	maps.Copy(variables, a.kit.Env)
	for name, value := range s.env.EnvVars {
		if _, isSecret := a.values[name]; !isSecret {
			variables[name] = value
		}
	}
	variables["PATH"] = strings.TrimPrefix(variables["PATH"]+":"+runtimes.Path, ":")
	p := guest.Process{Argv: argv, Files: slices.Clone(a.kit.Files), MergeStderr: true, Env: []string{"HOME=" + sandbox.Home}}
	for name, value := range variables {
		p.Env = append(p.Env, name+"="+value)
	}
	return p
}
