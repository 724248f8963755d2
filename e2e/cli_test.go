//go:build linux

package e2e

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"fountain/client"
	"fountain/internal/server/servertest"
)

// Script runs a shell script in the user's home, where $EXAMPLES is the examples' directory.
func (h *host) Script(t testing.TB, script string) result {
	t.Helper()
	examples, err := filepath.Abs("../examples")
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "bash", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr = h.Home, &stdout, &stderr
	cmd.Env = slices.Concat(h.Env, []string{
		"PATH=" + filepath.Dir(binary) + ":" + systemPath, "EXAMPLES=" + examples,
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	})
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), t}
}

func TestTheCommandAndTheGoClientCarryOnThroughAKill(t *testing.T) {
	s := startServer(t)
	s.Admin.Make("agents", servertest.Object{"name": "sh", "runtime": "shell"})
	const prompt = "seq 50; until [ -e go-on ]; do sleep 0.05; done; seq 51 100; exit 7"
	want, user := s.Script(t, "seq 100").Stdout, s.As(s.Admin)

	var running sync.WaitGroup
	var fromCommand result
	var fromClient client.RunResult
	var clientErr error
	running.Go(func() { fromCommand = user.Fountain("run", "sh", "--title", "command", "-p", prompt) })
	running.Go(func() {
		fromClient, clientErr = client.New(s.URL, s.Admin.APIKey).Run(t.Context(), prompt, client.RunOptions{Agent: "sh", Launch: client.Launch{Title: "client"}})
	})
	var all []client.Conversation
	servertest.Eventually(t, "both have begun", func() bool {
		all, _ = s.Admin.Conversations(t.Context(), client.ConversationFilter{})
		return len(all) == 2
	})
	for _, c := range all {
		(&servertest.Talk{User: s.Admin, ID: c.ID}).Await("its first half", func(e client.Event) bool { return e.Stream == "acp" && strings.Contains(e.Data, `50\n`) })
	}
	s.Kill()
	s.Start()
	user.Script(t, "fountain shell command -- touch go-on; fountain shell client -- touch go-on").OK()
	running.Wait()
	if fromCommand.Stdout != want || fromCommand.Status != 7 {
		t.Errorf("the command gave %+v", fromCommand)
	}
	if failed, ok := clientErr.(*client.TurnError); fromClient.Text != want || !ok || *failed.ExitCode != 7 { //nolint:errorlint // it is promised unwrapped
		t.Errorf("the client gave %+v, %v", fromClient, clientErr)
	}
}

func TestACheckoutGoesInAndTheWorkComesBack(t *testing.T) {
	s := startServer(t)
	user := s.As(s.Admin)
	expectText(t, user.Script(t, `
		git init -q 'my app'; cd 'my app'; mkdir sub
		git remote add origin https://user:hunter2@git.example.com/app.git
		echo .env > .gitignore; echo one > a; echo gone > gone; echo x > sub/x; git add .; git commit -qm First
		echo two >> a; rm gone; echo new > 'new é'; chmod +x 'new é'; ln -s a link; echo hunter2 > .env
		fountain run --runtime shell --repo sub --title work -p 'basename "$PWD"; cd ..; git log --format=%s; git status --short | wc -l; test -x new*
			grep -rl hunter2 .; echo three >> link; printf "\0\1" > binary; git add a; git commit -qm Second; rm sub/x'
		fountain diff work | git apply
		cat a; wc -c < binary; test ! -e sub/x`).OK(), "sub\nFirst\n4\none\ntwo\nthree\n2")

	user.Script(t, `
		fountain vault create v; fountain vault set-secret v TOKEN a-secret-value
		fountain run --runtime shell --vault v --repo 'my app' --title secret -p 'echo $TOKEN > leaked'`).OK()
	user.Fountain("diff", "secret").Fails("--reveal")
	contains(t, user.Fountain("diff", "secret", "--redacted").OK(), "+[REDACTED]")
	contains(t, user.Fountain("diff", "secret", "--reveal").OK(), "+a-secret-value")
	expectText(t, user.Script(t, `
		fountain cp secret:leaked .; cat leaked
		fountain cp 'my app' secret:/tmp; fountain cp 'secret:/tmp/my app' back; diff -r --no-dereference 'my app' back; test -x back/new*
		echo piped | fountain cp - 'secret:~/it'\''s'; fountain cp 'secret:~/it'\''s' -
		echo typed | fountain shell secret --stdin -- cat
		fountain shell secret -- 'exit 4' || echo $?`).OK(), "a-secret-value\npiped\ntyped\n4")
	user.Fountain("cp", "secret:missing", ".").Fails("missing")
	user.Fountain("run", "--runtime", "shell", "--repo", "/tmp", "-p", "true").Fails("must be a git checkout")
	contains(t, user.Fountain("preview", "work", "3000").OK(), "http://3000-")
	contains(t, user.Fountain("sandbox", "list", "--status", "ready").OK(), "ephemeral")
}

func TestDoctorGivesFixes(t *testing.T) {
	h := newHost(t)
	contains(t, h.Fountain("doctor").OK(), "sandbox     built in", "limits", "node", "disk", "not running", "no model credential")
	s := h.Serve()
	must(t, os.Chmod(filepath.Join(h.Home, ".fountain", "credentials"), 0o644))
	ailing := s.With("FOUNTAIN_API_KEY=ftn_wrong").Fountain("doctor")
	ailing.Fails("problems")
	contains(t, ailing.Stdout, "chmod 600", "problem key", "fountain auth login")
}

// window is the command on a terminal of 80 columns.
type window struct {
	t    *testing.T
	keys *os.File
	cmd  *exec.Cmd

	mu     sync.Mutex
	screen string
	seen   int
}

func (h *host) openWindow(t *testing.T, args ...string) *window {
	w := &window{t: t, cmd: h.Command(t.Context(), args...)}
	var err error
	w.keys, err = pty.StartWithAttrs(w.cmd, &pty.Winsize{Cols: 80, Rows: 24}, &syscall.SysProcAttr{Setsid: true, Setctty: true})
	must(t, err)
	t.Cleanup(func() {
		if _ = w.keys.Close(); t.Failed() {
			t.Logf("the window showed %q", w.shown())
		}
	})
	go func() { _, _ = io.Copy(w, w.keys) }()
	return w
}

func (w *window) Write(text []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.screen += string(text)
	return len(text), nil
}

func (w *window) shown() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.screen
}

// answer waits for text after all that was awaited before, and then types keys.
func (w *window) answer(text, keys string) {
	w.t.Helper()
	servertest.Eventually(w.t, "the window shows "+text, func() bool { return strings.Contains(w.shown()[w.seen:], text) })
	w.seen += strings.Index(w.shown()[w.seen:], text) + len(text)
	_, err := w.keys.WriteString(keys)
	must(w.t, err)
}

func TestChattingAtATerminal(t *testing.T) {
	l := startLab(t)
	l.hire(claude, servertest.Object{"name": "Engineer"})
	user := l.As(l.Admin)
	w := user.openWindow(t, "chat", "engineer", "--permission", "ask", "--title", "talk")
	w.answer("provision: done", "")
	w.answer("> ", "\x1b[200~#shell touch made\r#say Finished\x1b[201~\r")
	w.answer("Allow? [y/n] ", "y\r")
	w.answer("Finished", "")
	w.answer("> ", "#chunks 2000 100ms\r")
	w.answer("[2]", "\x03")
	w.answer("the turn was interrupted", "")
	w.answer("> ", "\x04")
	w.answer("fountain chat --resume", "")
	must(t, w.cmd.Wait())
	contains(t, w.shown(), "\x1b[36m[touch made]")
	contains(t, user.Fountain("conv", "show", "talk").OK(), "turn 1, completed", "turn 2, interrupted")

	w = user.openWindow(t, "shell", "talk")
	w.answer("#", "ls; stty size; exit 5\r")
	w.answer("made", "")
	w.answer("24 80", "")
	if _ = w.cmd.Wait(); w.cmd.ProcessState.ExitCode() != 5 {
		t.Errorf("the shell ended with %v", w.cmd.ProcessState)
	}

	w = user.With("NO_COLOR=1").openWindow(t, "conv", "prompt", "talk", "-p", "#think hm\n#say Plain")
	w.answer("Plain", "")
	must(t, w.cmd.Wait())
	lacks(t, w.shown(), "\x1b")
}

func TestTheBridgeServesAnEditor(t *testing.T) {
	l := startLab(t)
	l.hire(claude, servertest.Object{"name": "Engineer"})
	l.runNode(t, "e2e/testdata/editor.test.js")
}

// BenchmarkTheCommand reports the median time of whole processes: a list of 20 agents,
// and a turn on a new conversation and on one with 100,000 events.
func BenchmarkTheCommand(b *testing.B) {
	s := startServer(b, "RATE_LIMIT_PER_MINUTE=0")
	for range 19 {
		s.Admin.Make("agents", servertest.Object{"runtime": "shell"})
	}
	const loud = `while read -r line; do
		id=$(printf %s "$line" | jq -c .id)
		case $line in *'"many"'*) yes '{"method":"session/update","params":{"update":{"sessionUpdate":"plan","entries":[]}}}' | head -n 100000;; esac
		echo '{"jsonrpc":"2.0","id":'$id',"result":{"protocolVersion":1,"sessionId":"s","stopReason":"end_turn"}}'
	done`
	agent := s.Admin.Make("agents", servertest.Object{"runtime": "acp", "runtime_command": loud})
	fresh, long := s.Admin.Start(agent, "few"), s.Admin.Start(agent, "many")
	fresh.Ended(client.TurnCompleted)
	long.Ended(client.TurnCompleted)
	if events := len(long.Log()); events < 100_000 {
		b.Fatalf("it has only %d events", events)
	}
	user, times := s.As(s.Admin), map[string][]time.Duration{}
	for b.Loop() {
		for name, args := range map[string][]string{
			"agent-list-ms": {"agent", "list"}, "version-ms": {"--version"},
			"prompt-new-ms": {"conv", "prompt", fresh.ID, "-p", "x"}, "prompt-100k-ms": {"conv", "prompt", long.ID, "-p", "x"},
		} {
			start := time.Now()
			user.Fountain(args...).OK()
			times[name] = append(times[name], time.Since(start))
		}
	}
	for name, all := range times {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds()*1000, name)
	}
}
