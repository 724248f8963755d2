//go:build linux

package e2e

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// host is a user on a machine where Fountain has never run.
type host struct {
	t    testing.TB
	Home string
	// Env is the environment of every command, as NAME=value.
	Env  []string
	user *syscall.Credential
}

func newHost(t testing.TB, env ...string) *host {
	t.Helper()
	// Not t.TempDir, whose long names overflow a socket's address, and which other users cannot enter.
	home, err := os.MkdirTemp("", "home")
	must(t, err)
	h := &host{t: t, Home: home, Env: append([]string{"PATH=" + systemPath, "HOME=" + home, runtimesVariable + "=" + runtimeDir}, env...)}
	t.Cleanup(func() {
		killGuestsOf(h.DataDir()) // they outlive a server that `fountain run` started
		_ = os.RemoveAll(home)    // what a failed test leaves goes with the suite's directory
	})
	return h
}

const nobody = 65534

// eachPrivilege runs test as root, where the suite is root, and as an ordinary
// user. That user has no agents installed when the suite is root.
func eachPrivilege(t *testing.T, test func(*testing.T, *host)) {
	if os.Geteuid() == 0 {
		t.Run("root", func(t *testing.T) { test(t, newHost(t)) })
	}
	t.Run("ordinary user", func(t *testing.T) {
		h := newHost(t)
		if os.Geteuid() == 0 {
			must(t, os.Chown(h.Home, nobody, nobody))
			h.user, h.Env = &syscall.Credential{Uid: nobody, Gid: nobody}, append(h.Env, runtimesVariable+"=")
		}
		test(t, h)
	})
}

func (h *host) DataDir() string {
	for _, variable := range slices.Backward(h.Env) {
		if dir, set := strings.CutPrefix(variable, "FOUNTAIN_DATA_DIR="); set {
			return dir
		}
	}
	return filepath.Join(h.Home, ".local", "share", "fountain")
}

// With returns the same host with more variables.
func (h *host) With(env ...string) *host {
	other := *h
	other.Env = slices.Concat(h.Env, env)
	return &other
}

// Command prepares the fountain command.
func (h *host) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = h.Home, h.Env, &syscall.SysProcAttr{Credential: h.user}
	return cmd
}

// result is a command that has ended.
type result struct {
	Stdout, Stderr string
	Status         int
	t              testing.TB
}

// Fountain runs the command to its end.
func (h *host) Fountain(args ...string) result {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := h.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		h.t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), h.t}
}

// OK returns the trimmed stdout of a command that must have succeeded.
func (r result) OK() string {
	r.t.Helper()
	if r.Status != 0 {
		r.t.Fatalf("status %d\nstdout: %s\nstderr: %s", r.Status, r.Stdout, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

// Fails checks that the command failed, and said each of the phrases.
func (r result) Fails(phrases ...string) {
	r.t.Helper()
	if r.Status != 1 {
		r.t.Fatalf("status %d, want 1\nstdout: %s\nstderr: %s", r.Status, r.Stdout, r.Stderr)
	}
	contains(r.t, r.Stderr, append(phrases, "fountain: ")...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}
