package sandboxtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"fountain/internal/guest"
	"fountain/internal/sandbox"
)

// Subject is a provider under test.
type Subject struct {
	// New returns a fresh instance.
	New func(*testing.T) sandbox.Provider
	// Cut makes an instance's machines unreachable without harming them, until mend is called.
	Cut func(t *testing.T, p sandbox.Provider) (mend func())
	// InstallsMounts is set for a provider that fills a mount from its path alone.
	InstallsMounts bool
}

// Conform is the whole suite: Run, and what needs a machine of its own.
func Conform(t *testing.T, s Subject) {
	provider := s.New(t)
	run(t, provider, s.New)
	t.Run("the broker is reached by name", func(t *testing.T) { broker(t, provider) })
	t.Run("the network policy binds", func(t *testing.T) { policyBinds(t, provider) })
	t.Run("an outage is not absence", func(t *testing.T) { outage(t, provider, s.Cut) })
	if !s.InstallsMounts {
		t.Run("mounts arrive", func(t *testing.T) { mountsArrive(t, provider) })
	}
	if layered, ok := provider.(sandbox.Layered); ok {
		t.Run("a layer starts machines", func(t *testing.T) { layers(t, layered) })
	}
}

func outage(t *testing.T, p sandbox.Provider, cut func(*testing.T, sandbox.Provider) func()) {
	m := Boot(t, p)
	m.Follow("waiter", "until test -e go; do sleep 0.05; done; echo still here")
	mend := cut(t, p)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	if _, err := p.Start(ctx, m.Name, nil); err == nil || errors.Is(err, sandbox.ErrNotFound) {
		t.Errorf("Start in an outage = %v", err)
	}
	if names, err := p.List(ctx); err == nil {
		t.Errorf("List in an outage = %q", names)
	}
	mend()
	out, err := m.Connect().Attach(t.Context(), "waiter", 0)
	Must(t, err)
	defer out.Close()
	m.Sh("touch go")
	ReadUntil(t, out, "still here")
}

func listingIsComplete(t *testing.T, p sandbox.Provider) {
	var names []string
	for range 5 {
		names = append(names, Create(t, p, sandbox.Disk{}).Name)
	}
	slices.Sort(names)
	expectListed(t, p, names...)
}

func staleOwnerIsRefused(t *testing.T, p sandbox.Provider) {
	m := Create(t, p, sandbox.Disk{})
	connect := func(epoch int64) (*guest.Link, error) {
		conn, err := p.Start(t.Context(), m.Name, nil)
		Must(t, err)
		return guest.ConnectAt(t.Context(), epoch, conn, nil)
	}
	var err error
	m.Link, err = connect(2)
	Must(t, err)
	if _, err := connect(1); !errors.Is(err, guest.ErrStale) {
		t.Errorf("a link of an earlier epoch gave %v", err)
	}
	m.Expect("echo ours", "ours")
}

func mountsArrive(t *testing.T, p sandbox.Provider) {
	dir := filepath.Join(t.TempDir(), "tools-1")
	Must(t, errors.Join(
		os.MkdirAll(dir+"/lib", 0o755), os.WriteFile(dir+"/lib/hello", []byte("#!/bin/sh\necho hello"), 0o755), os.Symlink("lib/hello", dir+"/run"),
	))
	m := Create(t, p, sandbox.Disk{})
	m.Mounts = []sandbox.Mount{{HostDir: dir, Path: "/opt/fountain/tools"}}
	for range 2 {
		m.Connect().Expect("/opt/fountain/tools/run", "hello")
	}
}

func layers(t *testing.T, p sandbox.Layered) {
	builder := Boot(t, p)
	builder.Sh("echo built > /usr/local/made")
	builder.Close()
	if size, err := p.Seal(t.Context(), builder.Name); err != nil || size <= 0 {
		t.Fatalf("Seal = %d, %v", size, err)
	}
	m := Create(t, p, sandbox.Disk{Layers: []string{builder.Name}})
	m.Connect().Expect("cat /usr/local/made", "built")
	expectListed(t, p, m.Name)
	if err := p.RemoveLayer(t.Context(), builder.Name); !errors.Is(err, sandbox.ErrInUse) {
		t.Errorf("RemoveLayer under a machine = %v", err)
	}
	Must(t, errors.Join(p.Destroy(t.Context(), m.Name), p.RemoveLayer(t.Context(), builder.Name)))
	if has, err := p.HasLayer(t.Context(), builder.Name); has || err != nil {
		t.Errorf("HasLayer after RemoveLayer = %v, %v", has, err)
	}
}
