//go:build linux

package e2e

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/script"
	"fountain/internal/testkit/scriptedmodel"
)

// whichProcess has the agent's shell print the id and start time of the oldest Node, which is the adapter.
const whichProcess = `#shell echo adapter $(cut -d' ' -f1,22 /proc/$(pgrep -of claude-agent-acp)/stat)`

func TestClaudeEditsARepositoryAndRemembers(t *testing.T) {
	l := startLab(t)
	talk := showOnFailure(t, l.Admin.Start(l.hire(claude), strings.Join([]string{
		"The password is marzipan.",
		"#shell git init -q app && cd app && echo old > a.txt && git add . && git commit -qm first",
		"#read /home/sprite/app/a.txt",
		`#tool Edit {"file_path":"/home/sprite/app/a.txt","old_string":"old","new_string":"new"}`,
		"#shell git -C /home/sprite/app diff",
		whichProcess,
		"#think All is well.",
		"#say Edited.",
	}, "\n")))
	turn := talk.Ended("completed")
	const calls = 6
	if usage := turn.Usage; *turn.Reply != "Edited." || usage == nil || usage.Input != calls*scriptedmodel.InputTokens || usage.Output != calls*scriptedmodel.OutputTokens {
		t.Errorf("the reply is %q, and the usage %+v", *turn.Reply, usage)
	}
	uses, results := blocksOf(talk, "tool_use"), blocksOf(talk, "tool_result")
	if len(uses) != calls-1 || len(results) != calls-1 || results[2].ToolID != uses[2].ID {
		t.Fatalf("the tool calls are %+v, and their results %+v", uses, results)
	}
	contains(t, uses[2].Name+uses[2].Summary, "Edit", "a.txt")
	contains(t, results[3].Body, "-old\n+new")
	contains(t, bodies(blocksOf(talk, "thinking")), "All is well.")

	adapter := regexp.MustCompile(`adapter \d+ \d+`)
	if first, second := adapter.FindString(results[4].Body), adapter.FindString(talk.Say(whichProcess)); first == "" || first != second {
		t.Errorf("the first prompt reached %q, and the second %q", first, second)
	}
	contains(t, l.lastAsked(), "marzipan", "Edited.")
}

func TestClaudeLosesAndRepeatsNothingWhenTheServerIsKilledDuringATool(t *testing.T) {
	l := startLab(t)
	talk := showOnFailure(t, l.Admin.Start(l.hire(claude), "#say Before.\n#shell echo ran >> count; sleep 2.01\n#chunks 200"))
	sleeping := func() bool { return exec.Command("pgrep", "-fx", "sleep 2.01").Run() == nil }
	servertest.Eventually(t, "the command runs", sleeping)
	l.Kill()
	servertest.Eventually(t, "the command ends, with no server to tell", func() bool { return !sleeping() })
	l.Start()
	if reply := talk.Reply(); reply != "Before."+script.AllChunks(200) {
		t.Errorf("the reply is %q", reply)
	}
	contains(t, talk.Stages(), "turn/started reattach/started reattach/done turn/done")
	contains(t, talk.Say("#shell grep -c ran count"), "result: 1")
}

func TestRunInstallsClaudeAndRunsIt(t *testing.T) {
	model := scriptedmodel.Start(t)
	h := newHost(t, model.Env()...)
	h.Fountain("run", "-p", "hello").Fails("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "--runtime shell")
	t.Cleanup(func() { h.Fountain("stop").OK() })

	// Node is there already. The adapter is not, and comes from npm's cache.
	fresh := filepath.Join(h.Home, "runtimes")
	must(t, os.Mkdir(fresh, 0o755))
	must(t, os.Symlink(filepath.Join(runtimeDir, "node-22"), filepath.Join(fresh, "node-22")))
	must(t, os.Symlink(filepath.Join(runtimeDir, offlineNpmrc), filepath.Join(h.Home, ".npmrc")))
	h = h.With(runtimesVariable + "=" + fresh)

	h.With("ANTHROPIC_API_KEY=sk-ant-wrong").Fountain("run", "-p", "hello").Fails("ANTHROPIC_API_KEY cannot be used", "401")

	first := h.With("ANTHROPIC_API_KEY="+scriptedmodel.Key).Fountain("run", "-p", "#shell echo $((6 * 7))")
	contains(t, first.OK(), "42")
	contains(t, first.Stderr, "runtime: started", "Installing the claude runtime", "Installed the claude runtime", "fountain conv prompt")

	// A key that is refused only in the turn is not retried, which would take minutes.
	before := len(model.TurnRequests())
	refused := h.With("ANTHROPIC_API_KEY=sk-ant-revoked").Fountain("run", "--no-check", "-p", "hello")
	refused.Fails("the turn failed", "rejected the credential")
	lacks(t, refused.Stderr, "Installing", "[session/")
	if tries := len(model.TurnRequests()) - before; tries > 2 {
		t.Errorf("the refused key was tried %d times", tries)
	}
}

func TestClaudeFollowsUpOnABackgroundCommandByItself(t *testing.T) {
	l := startLab(t)
	talk := showOnFailure(t, l.Admin.Start(l.hire(claude), `#tool Bash {"command":"until [ -e go ]; do sleep 0.1; done","run_in_background":true}`+"\n#say Started."))
	talk.Reply()
	l.Admin.Start(talk.Read().String("data.agent_id"), "#shell touch go", servertest.Object{"sandbox_id": talk.Read().String("data.sandbox_id")})
	talk.TurnID = talk.Await("a turn of its own", func(e client.Event) bool { return e.Stage == "turn" && e.StageData().TurnNumber == 2 }).TurnID
	if turn := talk.Ended(client.TurnCompleted); turn.Origin != "autonomous" || *turn.Reply != "ok" {
		t.Errorf("the turn is %s, with the reply %q", turn.Origin, *turn.Reply)
	}
	contains(t, talk.Say("#say Next."), "Next.")
}

func TestClaudeFallsBackToTheAPIKeyWhenItsOrganizationForbidsTheToken(t *testing.T) {
	l, internet := startLabBehindProxy(t)
	var forbidden atomic.Bool
	internet.HTTPS("api.anthropic.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !forbidden.Load() || r.Header.Get("Authorization") == "" {
			l.model.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusForbidden)
		io.WriteString(w, `{"type":"error","error":{"type":"permission_error","message":"OAuth authentication is currently not allowed for this organization."}}`)
	}))
	must(t, l.Admin.SetInferenceCredential(t.Context(), client.ClaudeCodeOAuthToken, scriptedmodel.Key, false))
	talk := showOnFailure(t, l.Admin.Start(l.hire(claude), "The password is marzipan."))
	talk.Reply()
	contains(t, l.model.TurnRequests()[0].Header.Get("Authorization"), "Bearer "+scriptedmodel.Key)
	forbidden.Store(true)
	contains(t, *talk.Send("hello").Fails("rejected the credential").Reply, "Your organization")
	contains(t, talk.Say("#say Again."), "Again.")
	contains(t, l.lastAsked(), "marzipan")
}
