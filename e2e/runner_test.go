//go:build linux && providers

package e2e

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"fountain/internal/runner"
	"fountain/internal/sandbox"
	"fountain/internal/sandbox/sandboxtest"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/relay"
	"fountain/internal/wsconn"
)

// startRunner runs `fountain runner` until the test ends, or kill is called.
func (h *host) startRunner(t *testing.T, flags ...string) (kill func()) {
	cmd := h.Command(context.Background(), append([]string{"runner", "--name", "desk"}, flags...)...)
	var log strings.Builder
	cmd.Stderr = &log
	must(t, cmd.Start())
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(func() {
		if kill(); t.Failed() {
			t.Logf("the runner's log:\n%s", &log)
		}
	})
	return kill
}

// daemon is a runner process that has the test for its server.
type daemon struct {
	*runner.Link
	restart func() (mend func())
}

func startDaemon(t *testing.T) sandbox.Provider {
	links := make(chan io.ReadWriteCloser)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			links <- wsconn.New(socket)
		}
	}))
	t.Cleanup(server.Close)
	h := newHost(t, "FOUNTAIN_BASE_URL="+server.URL, "FOUNTAIN_API_KEY=made-up")
	kill := h.startRunner(t)
	d := &daemon{Link: runner.NewLink(<-links, false)}
	d.restart = func() func() {
		kill()
		return func() {
			kill = h.startRunner(t)
			d.Link = runner.NewLink(<-links, false)
		}
	}
	return d
}

func awaitRunner(t *testing.T, user *servertest.User, online string) {
	t.Helper()
	servertest.Eventually(t, "the runner's online is "+online, func() bool { return user.Get("/api/runners").String("data.0.online") == online })
}

func TestProviderRunner(t *testing.T) {
	t.Parallel()
	engine(t, "network")
	sandboxtest.Conform(t, sandboxtest.Subject{
		New: startDaemon, InstallsMounts: true,
		Cut: func(_ *testing.T, p sandbox.Provider) func() { return p.(*daemon).restart() },
	})
	onRunner := servertest.Object{"sandbox_provider": "runner"}
	for name, flags := range map[string][]string{"a real agent": nil, "a real agent, trusted": {"--trusted"}} {
		t.Run(name, func(t *testing.T) {
			l := startLab(t, parkSoon)
			newHost(t, "FOUNTAIN_BASE_URL="+l.URL, "FOUNTAIN_API_KEY="+l.Admin.APIKey).startRunner(t, flags...)
			awaitRunner(t, l.Admin, "true")
			talkAcrossASuspend(t, l, onRunner)
		})
	}
	t.Run("a turn outlives the link, the daemon and the server", func(t *testing.T) {
		eachStore(t, nil, func(t *testing.T, s *server) {
			site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "intranet") }))
			defer site.Close()
			intranet := relay.Start(t, clusterHost, "tcp", site.Listener.Addr().String())
			link := relay.Start(t, "127.0.0.1", "tcp", strings.TrimPrefix(s.URL, "http://"))
			// The server itself refuses that address.
			h := newHost(t, "FOUNTAIN_BASE_URL=http://"+link.Address, "FOUNTAIN_API_KEY="+s.Admin.APIKey, "SANDBOX_ALLOW_PRIVATE="+clusterHost)
			kill := h.startRunner(t)
			awaitRunner(t, s.Admin, "true")
			agent := s.Admin.Make("agents", onRunner, servertest.Object{"runtime": "shell"})
			talk := showOnFailure(t, s.Admin.Start(agent, "curl -sS http://"+intranet.Address))
			contains(t, talk.Reply(), "intranet")

			talk.Send("echo one; until test -e go; do sleep 0.05; done; echo two").AwaitText("one")
			link.Cut()()
			kill()
			awaitRunner(t, s.Admin, "false")
			talk.Post(talk.Path("/prompts"), servertest.Object{"prompt": "true"}).IsError(503, "runner_offline")
			h.startRunner(t)
			awaitRunner(t, s.Admin, "true")
			s.Kill()
			s.Start()
			talk.Post("/api/sandboxes/"+talk.Read().String("data.sandbox_id")+"/exec", servertest.Object{"command": "touch go"}).Is(200)
			if reply := talk.Reply(); reply != "one\ntwo" {
				t.Errorf("the reply is %q", reply)
			}
			disk := talk.Read().String("data.sandbox.runner.path")
			must(t, exec.Command("test", "-d", disk).Run())
			must(t, talk.Terminate(t.Context(), talk.ID))
			servertest.Eventually(t, "its disk is gone", func() bool {
				left, err := os.ReadDir(filepath.Dir(disk))
				return err == nil && len(left) == 0
			})
		})
	})
}

func TestProviderRunTrustedIsOnlyForWhoAsks(t *testing.T) {
	h := newHost(t, "FOUNTAIN_DATA_DIR="+whereNoSandboxRuns(t))
	run := []string{"run", "--runtime", "shell", "-p", "echo $HOME"}
	h.Fountain(run...).Fails("sandboxes can see", "Docker would do", "--trusted")
	contains(t, h.Fountain(append(run, "--trusted")...).OK(), h.DataDir()+"/sandboxes/trusted/")
	h.Fountain(run...).Fails("pass --trusted again")
	h.Fountain("stop").OK()
}
