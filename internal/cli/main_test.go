package cli

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fountain/internal/server/servertest"
	"fountain/internal/testkit/scriptedagent"
)

func TestMain(m *testing.M) {
	scriptedagent.RunIfAsked()
	os.Exit(m.Run())
}

// user runs the command inside the test, against a server of its own.
type user struct {
	*servertest.Server
	t     *testing.T
	env   map[string]string
	stdin string
	ctx   context.Context
}

func newUser(t *testing.T) *user {
	s := servertest.StartSQLite(t, nil)
	return &user{Server: s, t: t, ctx: t.Context(), env: map[string]string{"HOME": t.TempDir(), "FOUNTAIN_BASE_URL": s.URL, "FOUNTAIN_API_KEY": s.Owner.APIKey}}
}

func (u user) piping(stdin string) *user {
	u.stdin = stdin
	return &u
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := replaceFile(path, strings.NewReader(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func (u *user) file(name, content string) string {
	return write(u.t, filepath.Join(u.env["HOME"], name), content)
}

func (u *user) run(args ...string) (stdout, stderr string, status int) {
	stdin, err := os.Open(write(u.t, filepath.Join(u.t.TempDir(), "stdin"), u.stdin))
	if err != nil {
		u.t.Fatal(err)
	}
	defer stdin.Close()
	var out, errs bytes.Buffer
	status = (&app{stdin: stdin, stdout: &out, stderr: &errs, getenv: func(name string) string { return u.env[name] }}).execute(u.ctx, args)
	return out.String(), errs.String(), status
}

// ok returns the trimmed stdout of a command that must succeed.
func (u *user) ok(args ...string) string {
	u.t.Helper()
	stdout, stderr, status := u.run(args...)
	if status != 0 {
		u.t.Fatalf("%q: status %d\n%s%s", args, status, stdout, stderr)
	}
	return strings.TrimSpace(stdout)
}

// fails returns the stderr of a command that must exit with 1.
func (u *user) fails(args ...string) string {
	u.t.Helper()
	stdout, stderr, status := u.run(args...)
	if status != 1 || !strings.Contains(stderr, "fountain: ") {
		u.t.Fatalf("%q: status %d, want 1\n%s%s", args, status, stdout, stderr)
	}
	return stderr
}

func has(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func is(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
