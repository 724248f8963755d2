package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/local/inside"
)

const maxProcesses = 2048

// Provider implements sandbox.Provider.
type Provider struct {
	dir        string
	logger     *slog.Logger
	limits     inside.Limits
	ids        identity
	cgroups    hierarchies
	systemDirs []string
	guest      *sharedLayer
	names      nameLocks

	baseMu sync.Mutex
	base   *sharedLayer
}

// New checks that this host can run sandboxes. If it cannot, the error says how
// to fix that. Nothing falls back to less isolation.
func New(config Config) (*Provider, error) { return open(config, identities()) }

func open(config Config, candidates []identity) (*Provider, error) {
	p := &Provider{
		logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		limits: inside.Limits{
			Memory:    int64(cmp.Or(config.MemoryMB, 4096)) << 20,
			Disk:      int64(cmp.Or(config.DiskGB, 20) * (1 << 30)),
			CPUs:      cmp.Or(config.CPUs, 2),
			Processes: maxProcesses,
		},
		systemDirs: findSystemDirs(),
	}
	if err := p.makeDirs(config.Dir); err != nil {
		return nil, fmt.Errorf("prepare the sandbox directory: %w", err)
	}
	if err := p.chooseIdentity(candidates); err != nil {
		return nil, err
	}
	p.cgroups = findHierarchies(p.dir, p.limits)
	p.logger.Debug("local sandboxes are available", "mode", p.ids.mode, "cgroups", len(p.cgroups) > 0)
	return p, nil
}

func (p *Provider) makeDirs(dir string) (err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if p.dir, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	for _, system := range p.systemDirs {
		if strings.HasPrefix(p.dir, system+"/") {
			return fmt.Errorf("sandboxes can see %s, so set FOUNTAIN_DATA_DIR to a directory outside it", system)
		}
	}
	// Disks hold files that are set-id or open to all, so nobody else may enter.
	errs := []error{os.Chmod(p.dir, 0o700)}
	subdirs := []string{"machines", "layers", "guests", "bases", "staging", "scratch"}
	for _, name := range inside.ScratchDirs {
		subdirs = append(subdirs, "scratch/"+name)
	}
	for _, name := range subdirs {
		errs = append(errs, os.MkdirAll(p.path(name), 0o755), os.Chmod(p.path(name), 0o755))
	}
	return errors.Join(errs...)
}

func (p *Provider) path(parts ...string) string { return filepath.Join(p.dir, filepath.Join(parts...)) }

// Mode says whose ids sandboxes run under, and whether cgroups hold their limits.
func (p *Provider) Mode() (ids string, cgroups bool) { return string(p.ids.mode), len(p.cgroups) > 0 }

// Name implements sandbox.Provider.
func (*Provider) Name() string { return "local" }

// Capabilities implements sandbox.Provider.
func (*Provider) Capabilities() sandbox.Capabilities {
	return sandbox.Capabilities{Suspend: true, NetworkPolicy: true}
}

// Create implements sandbox.Provider.
func (p *Provider) Create(ctx context.Context, name string, disk sandbox.Disk) error {
	return p.withName(ctx, name, func() error {
		if _, err := os.Stat(p.path("machines", name)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return p.createDisk(ctx, name, disk)
	})
}

// Start implements sandbox.Provider.
func (p *Provider) Start(ctx context.Context, name string, mounts []sandbox.Mount) (conn io.ReadWriteCloser, err error) {
	err = p.withName(ctx, name, func() error {
		dir, err := p.openMachine(name)
		if err != nil {
			return err
		}
		defer func() { _ = dir.Close() }()
		if conn, err = dial(ctx, dir); err == nil {
			return nil
		} else if !nobodyListens(err) {
			return err
		}
		// Clears up after a guest that died, or that is dying still.
		if err := p.stop(ctx, name); err != nil {
			return err
		}
		if err := p.boot(ctx, name, dir, mounts); err != nil {
			return errors.Join(err, p.stop(context.WithoutCancel(ctx), name))
		}
		conn, err = dial(ctx, dir)
		return err
	})
	return conn, err
}

// openMachine reports a machine as gone only if its siblings' directory is
// there: a volume that is not mounted is an outage.
func (p *Provider) openMachine(name string) (*os.File, error) {
	dir, err := os.Open(p.path("machines", name))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(p.path("machines")); err != nil {
			return nil, err
		}
		return nil, sandbox.ErrNotFound
	}
	return dir, err
}

// Stop implements sandbox.Provider.
func (p *Provider) Stop(ctx context.Context, name string) error {
	return p.withName(ctx, name, func() error { return p.stop(ctx, name) })
}

// Destroy implements sandbox.Provider.
func (p *Provider) Destroy(ctx context.Context, name string) error {
	return p.withName(ctx, name, func() error {
		if err := p.stop(ctx, name); err != nil {
			return err
		}
		return p.destroyDisk(ctx, name)
	})
}

// List implements sandbox.Provider.
func (p *Provider) List(context.Context) ([]string, error) { return listDir(p.path("machines")) }

func listDir(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, nil
}
