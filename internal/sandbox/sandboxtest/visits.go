package sandboxtest

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"fountain/internal/guest"
	"fountain/internal/sandbox"
)

func execStreams(t *testing.T, m *Machine) {
	shell := func(script string) guest.Process { return guest.Process{Argv: []string{"/bin/sh", "-c", script}} }
	var stdout, stderr strings.Builder
	input := strings.Repeat("0123456789", 300_000)
	code, err := m.Exec(t.Context(), shell("cat; echo done >&2; exit 3"), strings.NewReader(input), &stdout, &stderr)
	if err != nil || code != 3 || stdout.String() != input || stderr.String() != "done\n" {
		t.Fatalf("got status %d, %d bytes, %q, %v", code, stdout.Len(), stderr.String(), err)
	}

	broken := errors.New("the upload broke")
	_, err = m.Exec(t.Context(), shell("cat; touch whole"), io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)), io.Discard, io.Discard)
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	_, err = m.Exec(ctx, shell("sleep 600 & echo $! > pid; echo up; wait"), nil, writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil }), io.Discard)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	m.Sh(untilGone("pid"))
	m.Expect("ls whole 2>/dev/null || echo none", "none")
}

// Fork gives a copy of the machine, which is destroyed when the test ends. Neither is running.
func (m *Machine) Fork() *Machine {
	m.t.Helper()
	if m.Link != nil {
		m.Close()
	}
	fork := reserve(m.t, m.provider)
	Must(m.t, m.provider.(sandbox.Forker).Fork(m.t.Context(), m.Name, fork.Name))
	return fork
}

func forksAreApart(t *testing.T, p sandbox.Provider) {
	source := Boot(t, p)
	source.Sh("echo start > f")
	one, two := source.Fork(), source.Fork()
	one.Connect().Sh("echo one >> f")
	Must(t, p.(sandbox.Forker).Fork(t.Context(), source.Name, one.Name))
	source.Connect().Expect("echo source >> f; cat f", "start\nsource")
	Must(t, p.Destroy(t.Context(), source.Name))
	one.Expect("cat f", "start\none")
	two.Connect().Expect("cat f", "start")
	if err := p.(sandbox.Forker).Fork(t.Context(), source.Name, "never"); !errors.Is(err, sandbox.ErrNotFound) {
		t.Errorf("a fork of nothing gave %v", err)
	}
}
