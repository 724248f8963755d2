//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
)

func TestAShellAgentFansOutByFollowingTheBundledSkill(t *testing.T) {
	eachStore(t, nil, func(t *testing.T, s *server) {
		lead := s.Admin.Make("agents", servertest.Object{"runtime": "shell"})
		s.Admin.Make("agents", servertest.Object{"runtime": "shell", "name": "worker"})

		// The script is the one that the skill gives, taken from the sandbox's own copy.
		talk := s.Admin.Start(lead, "sed -n '/^## Fan out/,/^## One child/p' ~/.*/skills/managoat/SKILL.md | sed -n '/^```sh/,/^```$/p' | grep -v '^```' > fan-out\n"+
			`agent=worker sh fan-out 'echo $((6 * 7))' 'sleep 0.3; echo second' 'ls fan-out 2>/dev/null || echo own disk'`)
		reply := talk.Reply()

		tree, err := talk.Tree(t.Context(), talk.ID)
		must(t, err)
		if len(tree) != 4 {
			t.Fatalf("the tree is %+v", tree)
		}
		for i, want := range []string{"42", "second", "own disk"} {
			child := tree[i+1]
			contains(t, reply, "== "+child.ID+" ==\n"+want)
			if *child.ParentID != talk.ID || child.Source != "agent" || child.Status != client.StatusTerminated {
				t.Errorf("child %d is %+v", i, child)
			}
		}
		contains(t, talk.Say("curl -s -H 'Authorization: Bearer "+s.Admin.APIKey+"' $FOUNTAIN_BASE_URL/api/agents"), "api_key_invalid")
	})
}

func TestAFullDiskLosesNothingAndHealsByItself(t *testing.T) {
	data, err := os.MkdirTemp(smallDisk(), "data")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(data) })
	s := startServer(t, "FOUNTAIN_DATA_DIR="+data, "RATE_LIMIT_PER_MINUTE=0")
	agent := s.Admin.Make("agents", servertest.Object{"runtime": "shell"})
	const lines = 1500
	talk := s.Admin.Start(agent, fmt.Sprintf("for i in $(seq %d); do echo $i; sleep 0.002; done", lines))
	talk.AwaitText(`10\n`)

	filler, err := os.Create(filepath.Join(smallDisk(), "filler"))
	must(t, err)
	defer filler.Close()
	for block := make([]byte, 64<<10); err == nil; {
		_, err = filler.Write(block)
	}
	var acknowledged []string
	for {
		answer := s.Admin.Post("/api/vaults", servertest.Object{"name": fmt.Sprint(len(acknowledged)), "metadata": servertest.Object{"pad": strings.Repeat("x", 20000)}})
		if answer.Status != 201 {
			contains(t, answer.IsError(503, "storage_full").String("message"), "disk is full")
			break
		}
		acknowledged = append(acknowledged, answer.String("data.id"))
	}
	talk.Read().Has("data.status", "running")
	servertest.Eventually(t, "the agent has finished, with nowhere to store its output", func() bool { return len(agentProcesses(talk.ID)) == 1 })

	must(t, filler.Truncate(0))
	if reply := strings.Fields(talk.Reply()); len(reply) != lines || reply[lines/2-1] != fmt.Sprint(lines/2) {
		t.Errorf("the reply has %d of %d lines", len(reply), lines)
	}
	s.Kill()
	s.Start()
	s.Admin.Get("/api/vaults").Has("data.#", fmt.Sprint(len(acknowledged)))
	contains(t, s.Admin.Start(agent, "echo healed").Reply(), "healed")
}

func TestStreamsPassThroughADefaultNginxUnbuffered(t *testing.T) {
	s := startServer(t)
	const address = "127.0.0.1:18080"
	settings := filepath.Join(s.Home, "nginx.conf")
	must(t, os.WriteFile(settings, fmt.Appendf(nil, `daemon off; master_process off; pid pid; events {}
		http { access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
			server { listen %s; location / { proxy_pass %s; } } }`, address, s.URL), 0o600))
	nginx := exec.Command("nginx", "-p", s.Home, "-c", settings, "-e", "stderr")
	nginx.Stderr = t.Output()
	must(t, nginx.Start())
	defer func() {
		_ = nginx.Process.Signal(syscall.SIGKILL)
		_ = nginx.Wait()
	}()
	servertest.Eventually(t, "nginx listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})

	// A buffering proxy would hold this until the stream closed, by when the turn is over.
	proxied := servertest.NewCaller(t, "http://"+address, s.Admin.APIKey)
	talk := proxied.Start(proxied.Make("agents", servertest.Object{"runtime": "shell"}), "echo ready.; sleep 40")
	talk.AwaitText("ready.")
	for event, err := range proxied.StreamAll(t.Context(), client.EventQuery{After: talk.Log()[0].ID}) {
		if must(t, err); strings.Contains(event.Data, "ready.") {
			break
		}
	}
	talk.Read().Has("data.status", "running")
}
