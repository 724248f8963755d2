// Package trusted runs agents as plain processes of this user, each sandbox in
// a directory of its own. It isolates nothing, and is used only when asked for.
package trusted

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/rest"
)

// Provider implements sandbox.Provider.
type Provider struct {
	dir, sockets string
	boots        sync.Mutex
}

// New keeps machines under dir.
func New(dir string) (*Provider, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	// A socket's address is too short for most data directories.
	sockets := fmt.Sprint("/tmp/fountain-", os.Getuid())
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.MkdirAll(sockets, 0o700)); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(sockets); err != nil || info.Mode() != fs.ModeDir|0o700 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return nil, fmt.Errorf("%s must be a directory of this user alone: remove it", sockets)
	}
	return &Provider{dir: dir, sockets: sockets}, nil
}

// Name implements sandbox.Provider.
func (*Provider) Name() string { return "trusted" }

// Capabilities implements sandbox.Provider.
func (*Provider) Capabilities() sandbox.Capabilities { return sandbox.Capabilities{Suspend: true} }

func (p *Provider) root(name string) string { return filepath.Join(p.dir, name) }

func (p *Provider) socket(name string) string {
	return fmt.Sprintf("%s/%.12x", p.sockets, sha256.Sum256([]byte(p.root(name))))
}

// Create implements sandbox.Provider.
func (p *Provider) Create(_ context.Context, name string, _ sandbox.Disk) error {
	return os.MkdirAll(p.root(name), 0o700)
}

// Start implements sandbox.Provider.
func (p *Provider) Start(ctx context.Context, name string, mounts []sandbox.Mount) (io.ReadWriteCloser, error) {
	if _, err := os.Stat(p.dir); err != nil {
		return nil, err // a volume that is not mounted is an outage
	}
	if _, err := os.Stat(p.root(name)); errors.Is(err, fs.ErrNotExist) {
		return nil, sandbox.ErrNotFound
	}
	conn, err := p.boot(ctx, name)
	if err != nil {
		return nil, err
	}
	return resident.Enter(ctx, conn, mounts, resident.InPlace)
}

func (p *Provider) boot(ctx context.Context, name string) (conn net.Conn, err error) {
	p.boots.Lock()
	defer p.boots.Unlock()
	if conn, err = net.Dial("unix", p.socket(name)); !nobodyListens(err) {
		return conn, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	_ = os.Remove(p.socket(name)) // a guest that was killed left it
	cmd := exec.Command(self, resident.Command, "host", p.socket(name), p.root(name))
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Setsid: true}
	// What finds the machine's tools, and none of this process's keys.
	for _, variable := range []string{"PATH", "LANG", "USER", "LOGNAME", "TMPDIR", "DEVELOPER_DIR", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"} {
		if value := os.Getenv(variable); value != "" {
			cmd.Env = append(cmd.Env, variable+"="+value)
		}
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	err = rest.Until(ctx, func() (bool, error) {
		if len(exited) > 0 {
			return false, errors.Join(errors.New("the guest exited"), <-exited)
		}
		conn, _ = net.Dial("unix", p.socket(name))
		return conn != nil, nil
	})
	return conn, err
}

func nobodyListens(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}

// Stop implements sandbox.Provider.
func (p *Provider) Stop(ctx context.Context, name string) error {
	conn, err := net.Dial("unix", p.socket(name))
	if nobodyListens(err) {
		return nil
	} else if err != nil {
		return err
	}
	return resident.Stop(ctx, conn)
}

// Destroy implements sandbox.Provider.
func (p *Provider) Destroy(ctx context.Context, name string) error {
	if _, err := os.Stat(p.dir); err != nil {
		return err
	}
	if err := p.Stop(ctx, name); err != nil {
		return err
	}
	// Some tools, such as Go's module cache, leave directories that cannot be written.
	_ = filepath.WalkDir(p.root(name), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(p.root(name))
}

// List implements sandbox.Provider.
func (p *Provider) List(context.Context) (names []string, err error) {
	entries, err := os.ReadDir(p.dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
