package sandboxtest

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"fountain/internal/guest"
	"fountain/internal/sandbox"
)

// Machine is a sandbox under test, with a link to its guest.
type Machine struct {
	*guest.Link
	Name     string
	Mounts   []sandbox.Mount
	Outbound func(ctx context.Context, conn net.Conn, host string, port int)

	t        testing.TB
	provider sandbox.Provider
}

// Create makes a machine that is destroyed when the test ends.
func Create(t testing.TB, provider sandbox.Provider, disk sandbox.Disk) *Machine {
	t.Helper()
	m := reserve(t, provider)
	Must(t, provider.Create(t.Context(), m.Name, disk))
	return m
}

func reserve(t testing.TB, provider sandbox.Provider) *Machine {
	m := &Machine{Name: "test-" + strings.ToLower(rand.Text()), t: t, provider: provider}
	t.Cleanup(func() {
		if m.Link != nil {
			m.Close()
		}
		Must(t, provider.Destroy(context.Background(), m.Name))
	})
	return m
}

// Boot creates a plain machine and connects to it.
func Boot(t testing.TB, provider sandbox.Provider) *Machine {
	t.Helper()
	return Create(t, provider, sandbox.Disk{}).Connect()
}

// Connect starts the machine if need be, and replaces its link.
func (m *Machine) Connect() *Machine {
	m.t.Helper()
	conn, err := m.provider.Start(m.t.Context(), m.Name, m.Mounts)
	Must(m.t, err)
	m.Link, err = guest.Connect(m.t.Context(), conn, m.Outbound)
	Must(m.t, err)
	return m
}

// Try runs a shell script, and returns its trimmed output and its exit code.
func (m *Machine) Try(script string) (string, int) {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), 2*time.Minute)
	defer cancel()
	var output strings.Builder
	code, err := m.Run(ctx, guest.Process{Argv: []string{"sh", "-c", script}, MergeStderr: true}, &output)
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", script, err, &output)
	}
	return strings.TrimSpace(output.String()), code
}

// Sh runs a shell script that must succeed.
func (m *Machine) Sh(script string) string {
	m.t.Helper()
	output, code := m.Try(script)
	if code != 0 {
		m.t.Fatalf("%s: exit code %d\n%s", script, code, output)
	}
	return output
}

// Expect runs a shell script that must succeed and print want.
func (m *Machine) Expect(script, want string) {
	m.t.Helper()
	if got := m.Sh(script); got != want {
		m.t.Errorf("%s: printed %q, want %q", script, got, want)
	}
}

// Follow spawns a shell script and attaches to it.
func (m *Machine) Follow(id, script string) *guest.Output {
	m.t.Helper()
	Must(m.t, m.Spawn(m.t.Context(), guest.Process{ID: id, Argv: []string{"sh", "-c", script}}))
	out, err := m.Attach(m.t.Context(), id, 0)
	Must(m.t, err)
	m.t.Cleanup(out.Close)
	return out
}

// ReadUntil acknowledges and returns output until it holds want. With an empty
// want it reads to the end, and also returns the exit code.
func ReadUntil(t testing.TB, out *guest.Output, want string) (text string, code int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var all strings.Builder
	for want == "" || !strings.Contains(all.String(), want) {
		frames, err := out.Next(ctx)
		if want == "" && errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatalf("waiting for %q after %q: %v", want, all.String(), err)
		}
		for _, frame := range frames {
			all.Write(frame.Data)
			code = frame.Code
			out.Ack(frame.Seq)
		}
	}
	return all.String(), code
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
