// Package provision gives a new sandbox what its environment describes: an
// image, packages, repositories and the result of a setup script.
//
// Where the provider has layers, each step runs once, in a machine of its own
// that has no conversation's variables, and later sandboxes start from its
// result. Launches that need the same layer at once share one build, and each
// sees its events.
//
//	image ──► packages ──► clones and setup ──► refresh
//
// A step that cannot be a layer runs in the conversation's own sandbox.
package provision

import (
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"fountain/client"
	"fountain/internal/egress"
	"fountain/internal/environment"
	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/layer"
	"fountain/internal/runtimes"
	"fountain/internal/sandbox"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/vault"
)

// Options are what a Provisioner works with.
type Options struct {
	Store        *store.Store
	Environments *environment.Service
	Vaults       *vault.Service
	Gateway      *egress.Gateway
	Installer    *runtimes.Installer
	Layers       *layer.Cache
	// Registries carries the requests for images.
	Registries http.RoundTripper
}

// Provisioner builds sandboxes' disks. Its errors are a *fault.Error when trying
// again would not help.
type Provisioner struct {
	Options
	builds builds
	// remaining holds, by sandbox id, the step that Disk left for Prepare.
	remaining sync.Map
}

// New returns a Provisioner.
func New(options Options) *Provisioner { return &Provisioner{Options: options} }

// Request is a sandbox to provision.
type Request struct {
	Scope    egress.Scope
	Provider sandbox.Provider
	Runtime  string
	// Repositories are the launch's own. One replaces the environment's at the same path.
	Repositories []client.Repository
	// Report adds events to the transcript.
	Report func(...*eventlog.Event) error
	// AfterPackages is reported between the packages and the clones.
	AfterPackages []*eventlog.Event
}

// step is work in a machine.
type step func(ctx context.Context, link *guest.Link, j *journal) error

// Disk builds the layers that are missing, and returns what the sandbox starts
// from. ctx must end, and not before the sandbox has been created and prepared.
func (p *Provisioner) Disk(ctx context.Context, req Request) (sandbox.Disk, error) {
	s, err := p.read(ctx, req)
	if err != nil {
		return sandbox.Disk{}, err
	}
	b := &build{spec: s}
	b.layered, _ = req.Provider.(sandbox.Layered)
	if err := b.run(ctx); err != nil {
		return sandbox.Disk{}, err
	}
	if len(b.inline) > 0 {
		p.remaining.Store(req.Scope.SandboxID, b)
		context.AfterFunc(ctx, func() { p.remaining.CompareAndDelete(req.Scope.SandboxID, b) })
	}
	return b.disk, nil
}

// Mounts adds to a runtime's mounts what the environment's packages need to run.
func (p *Provisioner) Mounts(ctx context.Context, scope egress.Scope, mounts []sandbox.Mount) ([]sandbox.Mount, error) {
	e, err := p.environment(ctx, scope)
	if err != nil || len(e.Packages.Names("npm")) == 0 {
		return mounts, err
	}
	node, err := p.Installer.EnsureNode(ctx, io.Discard)
	if err != nil || slices.Contains(mounts, node) {
		return mounts, err
	}
	return append(slices.Clone(mounts), node), nil
}

// Prepare runs on each new link to a sandbox. In a new one it runs the steps that
// Disk left, and once for each boot it runs the start script.
func (p *Provisioner) Prepare(ctx context.Context, req Request, link *guest.Link) error {
	var steps []step
	if left, ok := p.remaining.LoadAndDelete(req.Scope.SandboxID); ok {
		steps = left.(*build).inline
	}
	if req.Scope.EnvironmentID != "" {
		s, err := p.read(ctx, req)
		if err != nil {
			return err
		}
		steps = append(steps, s.start)
	}
	if len(steps) == 0 {
		return nil
	}
	_, err := p.builds.join(ctx, "sandbox "+req.Scope.SandboxID, req.Report, func(ctx context.Context, j *journal) (db.Layer, error) {
		return db.Layer{}, sequence(steps...)(ctx, link, j)
	})
	return err
}

// Allowance is how long all of a sandbox's provisioning may take.
func (p *Provisioner) Allowance(ctx context.Context, scope egress.Scope) (time.Duration, error) {
	s, err := p.read(ctx, Request{Scope: scope})
	return 2 * max(defaultTimeout, s.timeout()), err
}

// Paths returns where a sandbox's repositories are.
func (p *Provisioner) Paths(ctx context.Context, req Request) ([]string, error) {
	s, err := p.read(ctx, req)
	if err != nil {
		return nil, err
	}
	return s.paths(), nil
}

// Wait stops until every build has ended, as each does once nobody waits for it.
func (p *Provisioner) Wait() { p.builds.running.Wait() }

// environment is empty for a sandbox that has none, or whose one was deleted.
func (p *Provisioner) environment(ctx context.Context, scope egress.Scope) (client.Environment, error) {
	if scope.EnvironmentID == "" {
		return client.Environment{}, nil
	}
	e, err := p.Environments.Get(ctx, p.Store.Read(), scope.UserID, scope.EnvironmentID)
	if fault.Is(err, fault.NotFound) {
		return client.Environment{}, nil
	}
	return e, err
}

func sequence(steps ...step) step {
	return func(ctx context.Context, link *guest.Link, j *journal) error {
		for _, next := range steps {
			if err := next(ctx, link, j); err != nil {
				return err
			}
		}
		return nil
	}
}
