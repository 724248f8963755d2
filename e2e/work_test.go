//go:build linux

package e2e

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"fountain/client"
	"fountain/internal/server/servertest"
)

func sandboxOf(talk *servertest.Talk) string { return talk.Read().String("data.sandbox_id") }

func execIn(t *testing.T, talk *servertest.Talk, line string) string {
	t.Helper()
	result, err := talk.Exec(t.Context(), sandboxOf(talk), client.Command{Command: line})
	if must(t, err); result.ExitCode == nil || *result.ExitCode != 0 {
		t.Fatalf("%s: %+v", line, result)
	}
	return strings.TrimSpace(result.Stdout)
}

// onHost runs a script in dir, with stdin.
func onHost(t *testing.T, dir, script string, stdin []byte) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stdin = dir, bytes.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func applyDiff(t *testing.T, talk *servertest.Talk, dir string) {
	t.Helper()
	diff, err := talk.Diff(t.Context(), sandboxOf(talk), client.DiffQuery{})
	must(t, err)
	patch, err := diff.Bytes()
	must(t, err)
	onHost(t, dir, "git init -q; git apply", patch)
}

// browser resolves every name to the server, as a real one does those under localhost.
func (s *server) browser() *http.Client {
	jar, _ := cookiejar.New(nil)
	return &http.Client{Jar: jar, Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(s.URL, "http://"))
	}}}
}

func browse(t *testing.T, browser *http.Client, url string, headers ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := browser.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}

const awaitPort = "until curl -s -o /dev/null localhost:%d; do sleep 0.05; done"

func TestARealAgentTriesThreeApproachesFromOneStart(t *testing.T) {
	l := startLab(t)
	parent := showOnFailure(t, l.Admin.Start(l.hire(claude), "The password is marzipan.\n"+
		"#shell git init -q app && cd app && echo base > index.html && git add . && git commit -qm start"))
	parent.Reply()

	var forks []*servertest.Talk
	for i := range 3 {
		forked, err := parent.Fork(t.Context(), parent.ID, client.Fork{})
		must(t, err)
		fork := showOnFailure(t, &servertest.Talk{User: l.Admin, ID: forked.Data.ID})
		fork.Send(fmt.Sprintf("#shell cd ~/app && echo approach %d >> index.html && git commit -qam try", i), servertest.Object{"queue": true})
		forks = append(forks, fork.Send(fmt.Sprintf(`#shell printf '\0\377%d' > ~/app/new.bin`, i), servertest.Object{"queue": true}))
	}
	l.Kill()
	l.Start()
	for i, fork := range forks {
		fork.Reply()
		fork.Get(fork.Path("/turns")).Has("data.#.status", `["completed","completed","completed"]`)
		dir := t.TempDir()
		applyDiff(t, fork, dir)
		expectText(t, onHost(t, dir, "cat index.html new.bin", nil), fmt.Sprintf("base\napproach %d\n\x00\xff%[1]d", i))
	}
	contains(t, l.lastAsked(), "marzipan")
	expectText(t, execIn(t, parent, "ls app; cat app/index.html"), "index.html\nbase")

	forks[1].Say("#shell cd ~/app && (setsid python3 -m http.server 8000 >/dev/null 2>&1 &); " + fmt.Sprintf(awaitPort, 8000))
	link, err := l.Admin.PreviewLink(t.Context(), sandboxOf(forks[1]), client.PreviewRequest{})
	must(t, err)
	_, page := browse(t, l.browser(), link.URL)
	expectText(t, page, "base\napproach 1\n")
}

func TestARunawayIsStoppedByItsBudget(t *testing.T) {
	eachStore(t, nil, func(t *testing.T, s *server) {
		agent := s.Admin.Make("agents", servertest.Object{"runtime": "shell"})
		spawn := fmt.Sprintf(`while :; do curl -s -o /dev/null -H "Authorization: Bearer $FOUNTAIN_TOKEN" $FOUNTAIN_BASE_URL/api/conversations `+
			`-d '{"agent_id":"%s","prompt":"setsid sleep 600 & sleep 600","budget":{"conversations":99}}'; sleep 0.2; done`, agent)
		talk := s.Admin.Start(agent, spawn, servertest.Object{"budget": client.Budget{Conversations: 4}})
		talk.Fails("budget of 4 conversations")
		talk.Get(talk.Path("/tree")).Has("data.#", "4")
		everyone := s.Admin.Get("/api/conversations").Has("data.#", "4")
		for i := range 4 {
			id := everyone.String(fmt.Sprintf("data.%d.id", i))
			servertest.Eventually(t, "nothing is left running", func() bool { return len(agentProcesses(id)) == 0 })
		}
		s.Admin.Get("/api/sandboxes?status=pending,starting,ready").Has("data.#", "0")
	})
}

func TestARealAgentIsSteeredAndItsTokensAreCountedAsTheyStream(t *testing.T) {
	for _, agent := range []realAgent{claude, codex} {
		t.Run(agent.runtime, func(t *testing.T) {
			l := startLab(t)
			talk := showOnFailure(t, l.Admin.Start(l.hire(agent), "#shell touch begun; until [ -e go ]; do sleep 0.1; done", servertest.Object{"budget": client.Budget{Tokens: 1e6}}))
			execIn(t, talk, "until [ -e begun ]; do sleep 0.1; done")
			if budgets, err := talk.Budgets(t.Context(), talk.ID); err != nil || budgets[0].Used.Tokens == 0 {
				t.Errorf("in mid-turn the budgets are %+v, %v", budgets, err)
			}
			talk.Post(talk.Path("/prompts"), servertest.Object{"prompt": "#say Changed course.", "steer": true}).Is(200)
			talk.AwaitStage("steer/done")
			execIn(t, talk, "touch go")
			contains(t, talk.Reply(), "Changed course.")

			talk = showOnFailure(t, l.Admin.Start(talk.Read().String("data.agent_id"), "#shell sleep 600", servertest.Object{"budget": client.Budget{Tokens: 10}}))
			talk.Fails("budget of 10 tokens")
		})
	}
}

func TestADiffHasOnlyTheAgentsWork(t *testing.T) {
	w := newWorkshop(newHost(t))
	w.commit("app", "one")
	env := w.environment(servertest.Object{"repositories": []client.Repository{privateRepository("app", appDir)}, "setup_script": "echo built > " + appDir + "/generated"})
	talk := w.launch(env, "cd "+appDir+`; git mv version renamed; git commit -qm move; printf 'caf\351\n' > latin; ln -s renamed link; echo x > 'a é'; chmod +x 'a é'`)
	talk.Reply()
	id, dir := sandboxOf(talk), t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "version"), []byte(execIn(t, talk, "cat "+appDir+"/renamed; echo .")), 0o644))
	onHost(t, dir, "truncate -s -1 version", nil)
	applyDiff(t, talk, dir)
	expectText(t, onHost(t, dir, "ls; test -x 'a é'; readlink link; cat latin", nil), "a é\nlatin\nlink\nrenamed\nrenamed\ncaf\xe9")

	at := "/api/sandboxes/" + id
	talk.Get(at+"/git-status").Has("data.repo_root", appDir).Has("data.branch", "main").Has("data.entries.#.path", `["a é","generated","latin","link"]`)
	talk.Get(at+"/diff?staged=true").Has("data.diff", "")
	talk.Get(at+"/diff?ref=--output=x").IsError(422, "path_unusable")
	talk.Get(at+"/diff?path=/etc").IsError(422, "path_unusable")
	must(t, talk.StartDiff(t.Context(), id, ""))
	talk.Get(at+"/diff").Has("data.diff", "")
}

func TestFilesGoInAndOutOfAParkedSandbox(t *testing.T) {
	eachPrivilege(t, func(t *testing.T, h *host) {
		s := h.With("SANDBOX_IDLE_TIMEOUT_MINUTES=0.01").Serve()
		const secret = "a-value-to-hide"
		vault := s.Admin.Make("vaults")
		s.Admin.Post("/api/vaults/"+vault+"/secrets", servertest.Object{"key": "S", "value": secret}).Is(201)
		talk := s.Admin.Start(s.Admin.Make("agents", servertest.Object{"runtime": "shell"}),
			`mkdir d; echo "key=$S" > d/f; mkfifo d/pipe; ln -s `+s.DataDir()+`/master.key d/out`, servertest.Object{"vault_id": vault})
		talk.AwaitStage("sandbox/done")
		id := sandboxOf(talk)
		at := "/api/sandboxes/" + id

		talk.Get(at+"/files?path=d").Has("data.entries.#.type", `["file","symlink","other"]`).Has("data.entries.0.size", "20")
		if agents := agentProcesses(talk.ID); len(agents) != 0 {
			t.Errorf("reading a file woke the agent: %v", agents)
		}
		talk.Get(at+"/file?path=~/d/f").Has("data.content", "key=[REDACTED]\n").Has("data.redacted", "true")
		talk.Get(at+"/file?path=d/f&reveal=true").Has("data.content", "key="+secret+"\n")
		for _, path := range []string{"d/out", "../../../../.." + s.DataDir() + "/master.key", "missing"} {
			talk.Get(at+"/file?path="+path).IsError(404, "path_not_found")
			talk.Get(at+"/archive?path="+path).IsError(404, "path_not_found")
		}
		talk.Get(at+"/file?path=d/pipe").IsError(422, "path_unusable")

		large := bytes.Repeat([]byte{0, 0xff, 7}, 4<<20)
		must(t, talk.Upload(t.Context(), id, "d/sub/large", "755", bytes.NewReader(large)))
		talk.Get(at+"/file?path=d/sub/large").Has("data.encoding", "base64").Has("data.truncated", "true").Has("data.size", fmt.Sprint(len(large)))
		archive, err := talk.Archive(t.Context(), id, "d", false)
		must(t, err)
		defer archive.Close()
		found := map[string]string{}
		for entries := tar.NewReader(archive); ; {
			header, err := entries.Next()
			if err == io.EOF {
				break
			}
			must(t, err)
			content, _ := io.ReadAll(entries)
			found[fmt.Sprintf("%s %o", header.Name, header.Mode)] = string(content)
		}
		if len(found) != 4 || found["f 644"] != "key=***************\n" || found["sub/large 755"] != string(large) {
			t.Errorf("the archive has %.50q", found)
		}

		talk.Post(at+"/exec", client.Command{Command: `cat; echo "$S" >&2; exit 4`, Stdin: "in"}).
			Has("data.stdout", "in").Has("data.stderr", "[REDACTED]\n").Has("data.exit_code", "4")
		talk.Post(at+"/exec", client.Command{Command: "echo begun; sleep 60", TimeoutSeconds: 1}).Has("data.timed_out", "true").Has("data.stdout", "begun\n")

		socket, _, err := websocket.Dial(t.Context(), s.URL+at+"/terminal?cols=91", &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + talk.APIKey}}}) //nolint:bodyclose // the socket is the body
		must(t, err)
		readUntil := func(want string) {
			for screen := ""; !strings.Contains(screen, want); {
				_, more, err := socket.Read(t.Context())
				if screen += string(more); err != nil {
					t.Fatalf("no %q in %q: %v", want, screen, err)
				}
			}
		}
		must(t, socket.Write(t.Context(), websocket.MessageBinary, []byte("stty size\n")))
		readUntil("24 91")
		must(t, socket.Write(t.Context(), websocket.MessageText, []byte(`{"type":"resize","cols":50,"rows":9}`)))
		must(t, socket.Write(t.Context(), websocket.MessageBinary, []byte("stty size; echo $((6*7)); cat\n")))
		readUntil("9 50\r\n42")
		must(t, socket.Write(t.Context(), websocket.MessageBinary, []byte("\x04exit 5\n")))
		readUntil(`{"type":"exit","exit_code":5}`)
		must(t, socket.CloseNow())
		contains(t, talk.Get("/api/audit?limit=200").Body, "sandbox.exec", "sandbox.terminal_opened", "sandbox.revealed", "sandbox.file_written")
	})
}

// echoServer shows each request's headers, and echoes on a WebSocket.
const echoServer = `
import base64, hashlib, http.server
class H(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        key = self.headers.get("Sec-WebSocket-Key")
        self.send_response(101 if key else 200)
        if key:
            accept = base64.b64encode(hashlib.sha1((key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").encode()).digest()).decode()
            for name, value in ("Upgrade", "websocket"), ("Connection", "Upgrade"), ("Sec-WebSocket-Accept", accept): self.send_header(name, value)
            self.end_headers()
            head = self.rfile.read(6)
            text = bytes(b ^ head[2 + i % 4] for i, b in enumerate(self.rfile.read(head[1] & 127)))
            return self.wfile.write(bytes([0x81, len(text)]) + text)
        self.send_header("Set-Cookie", "mine=1; Domain=localhost")
        self.send_header("Content-Length", len(str(self.headers)))
        self.end_headers()
        self.wfile.write(str(self.headers).encode())
http.server.ThreadingHTTPServer(("127.0.0.1", 9123), H).serve_forever()
`

func TestAPreviewIsPrivateAndWakesItsSandbox(t *testing.T) {
	s := startServer(t, "SANDBOX_IDLE_TIMEOUT_MINUTES=0.01")
	env := s.Admin.Make("environments", servertest.Object{
		"env_vars": servertest.Object{"APP": echoServer}, "start_script": `python3 -c "$APP" >/dev/null 2>&1 &` + "\n" + fmt.Sprintf(awaitPort, 9123),
	})
	agent := s.Admin.Make("agents", servertest.Object{"runtime": "shell", "environment_id": env})
	talk, other := s.Admin.Start(agent, "echo $SANDBOX_URL"), s.Admin.Start(agent, "true")
	expectText(t, talk.Reply(), talk.Read().String("data.sandbox.url"))
	talk.AwaitStage("sandbox/done")
	url := strings.Replace(talk.Read().String("data.sandbox.url"), "://", "://9123-", 1)
	status := func(want int, browser *http.Client, url string, headers ...string) string {
		t.Helper()
		got, body := browse(t, browser, url, headers...)
		if got != want {
			t.Errorf("%s gave %d, want %d: %s", url, got, want, body)
		}
		return body
	}

	status(401, s.browser(), url)
	status(404, s.browser(), url, "Authorization", "Bearer "+s.NewUser().APIKey)
	lacks(t, status(200, s.browser(), url+"/api/agents", "Authorization", "Bearer "+s.Admin.APIKey), "ftn_")
	status(502, s.browser(), talk.Read().String("data.sandbox.url"), "Authorization", "Bearer "+s.Admin.APIKey)

	link, err := talk.PreviewLink(t.Context(), sandboxOf(talk), client.PreviewRequest{Port: 9123})
	must(t, err)
	browser := s.browser()
	lacks(t, status(200, browser, link.URL), "ftg_")
	seen := status(200, browser, url, "Authorization", "Basic YTpi")
	contains(t, seen, "mine=1", "Basic YTpi")
	lacks(t, seen, "fountain_")
	status(401, browser, url, "Origin", other.Read().String("data.sandbox.url"))
	status(403, s.browser(), strings.Replace(link.URL, sandboxOf(talk), sandboxOf(other), 1))

	socket, _, err := websocket.Dial(t.Context(), url, &websocket.DialOptions{HTTPClient: browser}) //nolint:bodyclose // the socket is the body
	must(t, err)
	must(t, socket.Write(t.Context(), websocket.MessageText, []byte("ping")))
	_, echo, err := socket.Read(t.Context())
	must(t, err)
	expectText(t, string(echo), "ping")
	_ = socket.CloseNow()

	// A browser that is signed in needs no link, and one that is not is asked to sign in.
	browser = s.browser()
	contains(t, status(200, browser, url+"/x", "Accept", "text/html"), "Sign in")
	signedIn, err := browser.PostForm(s.Fountain("admin", "sign-in-link", s.Admin.Email).OK(), nil)
	must(t, err)
	must(t, signedIn.Body.Close())
	seen = status(200, browser, url+"/x", "Accept", "text/html")
	contains(t, seen, "Host: 9123-")
	lacks(t, seen, "fountain_")
}
