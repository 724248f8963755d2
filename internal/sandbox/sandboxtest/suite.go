// Package sandboxtest holds the conformance suite that every provider passes,
// and helpers for tests that run commands in a sandbox.
package sandboxtest

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"fountain/internal/sandbox"
)

// Run is the part of the suite that a stand-in with no network of its own can pass. newProvider returns a fresh instance.
func Run(t *testing.T, newProvider func(*testing.T) sandbox.Provider) {
	run(t, newProvider(t), newProvider)
}

func run(t *testing.T, provider sandbox.Provider, newProvider func(*testing.T) sandbox.Provider) {
	for _, c := range []struct {
		name string
		test func(*testing.T, sandbox.Provider)
	}{
		{"lifecycle", lifecycle},
		{"concurrent starts boot one guest", concurrentStarts},
		{"stop keeps the disk", stopKeepsTheDisk},
		{"listing is complete", listingIsComplete},
		{"an earlier owner is refused", staleOwnerIsRefused},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, provider) })
	}
	t.Run("processes", func(t *testing.T) { processes(t, Boot(t, provider)) })
	if _, forks := provider.(sandbox.Forker); forks {
		t.Run("forks are apart", func(t *testing.T) { forksAreApart(t, provider) })
	}
	t.Run("instances are apart", func(t *testing.T) {
		m, other := Boot(t, provider), newProvider(t)
		expectListed(t, other)
		Must(t, other.Create(t.Context(), m.Name, sandbox.Disk{}))
		conn, err := other.Start(t.Context(), m.Name, nil)
		Must(t, err)
		Must(t, conn.Close())
		Must(t, other.Destroy(t.Context(), m.Name))
		m.Expect("echo alive", "alive")
	})
}

func expectListed(t *testing.T, p sandbox.Provider, want ...string) {
	t.Helper()
	names, err := p.List(t.Context())
	Must(t, err)
	if !slices.Equal(names, want) {
		t.Errorf("List = %q, want %q", names, want)
	}
}

func lifecycle(t *testing.T, p sandbox.Provider) {
	m := Boot(t, p)
	m.Sh("echo kept > note")
	Must(t, p.Create(t.Context(), m.Name, sandbox.Disk{}))
	m.Expect("cat note", "kept")
	expectListed(t, p, m.Name)

	for range 2 {
		Must(t, p.Destroy(t.Context(), m.Name))
	}
	<-m.Done()
	Must(t, p.Stop(t.Context(), m.Name))
	expectListed(t, p)
	if _, err := p.Start(t.Context(), m.Name, nil); !errors.Is(err, sandbox.ErrNotFound) {
		t.Errorf("Start after Destroy = %v, want ErrNotFound", err)
	}
	Must(t, p.Create(t.Context(), m.Name, sandbox.Disk{}))
	m.Connect().Sh("test ! -e note")
}

func concurrentStarts(t *testing.T, p sandbox.Provider) {
	m := Create(t, p, sandbox.Disk{})
	var starts sync.WaitGroup
	for range 8 {
		starts.Go(func() {
			conn, err := p.Start(t.Context(), m.Name, nil)
			if err == nil {
				err = conn.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	m.Connect().Expect("echo ok", "ok")
}

func stopKeepsTheDisk(t *testing.T, p sandbox.Provider) {
	if !p.Capabilities().Suspend {
		t.Skip("the provider declares that it cannot suspend")
	}
	m := Boot(t, p)
	m.Sh("echo kept > $HOME/note")
	m.Follow("sleeper", "sleep 100")
	for range 2 {
		Must(t, p.Stop(t.Context(), m.Name))
	}
	<-m.Done()
	expectListed(t, p, m.Name)
	ids, err := m.Connect().Processes(t.Context())
	if err != nil || len(ids) > 0 {
		t.Errorf("Processes after a restart = %q, %v", ids, err)
	}
	m.Expect("cat $HOME/note", "kept")
}

// processes has its parts share a machine, since some take seconds to start.
func processes(t *testing.T, shared *Machine) {
	for _, c := range []struct {
		name string
		test func(*testing.T, *Machine)
	}{
		{"exit codes", exitCodes},
		{"arguments and files arrive byte for byte", byteForByte},
		{"spawn is idempotent", spawnIsIdempotent},
		{"reattach loses nothing", reattachLosesNothing},
		{"unacknowledged output blocks the process", backpressure},
		{"writes are ordered and not repeated", writes},
		{"kill ends the whole tree", killEndsTheTree},
		{"a service outlives its command", serviceOutlivesItsCommand},
		{"run kills when its context ends", runIsCancelled},
		{"shell adapter", shellAdapter},
		{"exec streams, and ends with its caller", execStreams},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := *shared
			m.t = t
			m.Sh(`find "$HOME" -mindepth 1 -delete`)
			c.test(t, &m)
			shared.Link = m.Link
		})
	}
}
