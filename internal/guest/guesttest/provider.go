// Package guesttest runs real guests inside the test process, for tests that
// need a sandbox's behaviour but not its isolation.
package guesttest

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"fountain/internal/guest"
	"fountain/internal/guest/child"
	"fountain/internal/sandbox"
)

// Machines is a sandbox.Provider whose disks are temporary directories. Files,
// working directories and HOME are placed under the machine's directory; any
// other absolute path that a command uses is the host's. Mounts are ignored.
type Machines struct {
	dir      string
	mu       sync.Mutex
	machines map[string]*machine
}

type machine struct {
	guest *guest.Guest // nil while stopped

	mu      sync.Mutex
	started []child.Process
}

// Provider returns a provider that stops its machines when the test ends.
func Provider(t testing.TB) *Machines {
	p := &Machines{dir: t.TempDir(), machines: map[string]*machine{}}
	t.Cleanup(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, m := range p.machines {
			m.stop()
		}
	})
	return p
}

// Name implements sandbox.Provider. It stands in for the local provider.
func (*Machines) Name() string { return "local" }

// Capabilities implements sandbox.Provider. The network policy binds only what
// is passed to a guest's Forward.
func (*Machines) Capabilities() sandbox.Capabilities {
	return sandbox.Capabilities{Suspend: true, NetworkPolicy: true}
}

// Root is the host directory that stands for a machine's /.
func (p *Machines) Root(name string) string { return filepath.Join(p.dir, name) }

// Guest returns a machine's guest, or nil if it is not running.
func (p *Machines) Guest(name string) *guest.Guest {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.machines[name]; m != nil {
		return m.guest
	}
	return nil
}

// Create implements sandbox.Provider.
func (p *Machines) Create(_ context.Context, name string, disk sandbox.Disk) error {
	if disk.Image != "" || len(disk.Layers) > 0 {
		return errors.New("the test provider has no layers")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.machines[name] == nil {
		p.machines[name] = &machine{}
	}
	return os.MkdirAll(filepath.Join(p.Root(name), sandbox.Home), 0o755)
}

// Start implements sandbox.Provider.
func (p *Machines) Start(_ context.Context, name string, _ []sandbox.Mount) (io.ReadWriteCloser, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.machines[name]
	if m == nil {
		return nil, sandbox.ErrNotFound
	}
	if m.guest == nil {
		// Under the race detector a process otherwise sleeps a second at exit.
		env := []string{"GORACE=atexit_sleep_ms=0"}
		m.guest = guest.New(guest.Config{Start: m.start, Self: self, Root: p.Root(name), Env: env})
	}
	ours, theirs := net.Pipe()
	go m.guest.Serve(theirs)
	return ours, nil
}

// Stop implements sandbox.Provider.
func (p *Machines) Stop(_ context.Context, name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.machines[name].stop()
	return nil
}

// Destroy implements sandbox.Provider.
func (p *Machines) Destroy(_ context.Context, name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.machines[name].stop()
	delete(p.machines, name)
	return os.RemoveAll(p.Root(name))
}

// List implements sandbox.Provider.
func (p *Machines) List(context.Context) ([]string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Keys(p.machines)), nil
}

// start remembers each process, so that stop finds what it left behind.
func (m *machine) start(command child.Command) (child.Process, error) {
	if line := strings.Join(command.Argv, " "); strings.Contains(line, "apt-get install") || strings.HasPrefix(line, "npm install --global") {
		return nil, errors.New("the test provider would install an environment's packages on the host")
	}
	process, err := child.StartPlain(command)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.started = append(m.started, process)
	}
	return process, err
}

func (m *machine) stop() {
	if m == nil || m.guest == nil {
		return
	}
	m.guest.Close()
	m.guest = nil
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, process := range m.started {
		process.Kill()
	}
	m.started = nil
}

// Fork implements sandbox.Forker.
func (p *Machines) Fork(_ context.Context, source, name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.machines[source] == nil {
		return sandbox.ErrNotFound
	}
	if p.machines[source].stop(); p.machines[name] != nil {
		return nil
	}
	p.machines[name] = &machine{}
	return os.CopyFS(p.Root(name), os.DirFS(p.Root(source)))
}
