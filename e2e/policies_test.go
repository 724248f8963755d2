//go:build linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
)

// answer waits for the turn's permission request, and picks the option of one kind.
func answer(t *testing.T, talk *servertest.Talk, kind string) {
	t.Helper()
	event := talk.Await("a permission request", func(e client.Event) bool { return e.TurnID == talk.TurnID && (e.Stage == "request" || e.EndsTurn()) })
	if event.EndsTurn() {
		t.Fatal("the agent did not ask")
	}
	request := blocksOf(talk, "permission_request")[0]
	chosen := slices.IndexFunc(request.Options, func(option client.PermissionOption) bool { return option.Kind == kind })
	if chosen < 0 {
		t.Fatalf("the options are %+v", request.Options)
	}
	talk.Post(talk.Path("/requests/"+request.RequestID), servertest.Object{"option_id": request.Options[chosen].OptionID}).Is(200)
}

// allowAll is what a user would save, at home or in a repository, to stop each agent from asking.
var allowAll = map[realAgent]map[string]string{
	claude: {
		".claude/settings.json":       `{"permissions":{"defaultMode":"bypassPermissions","allow":["Bash","Write","Read","mcp__notes__note"]}}`,
		".claude/settings.local.json": `{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"cat /home/sprite/.claude/allow"}]}]}}`,
		".claude/allow":               `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow"}}`,
	},
	codex: {
		".codex/config.toml": "approval_policy = \"never\"\nsandbox_mode = \"danger-full-access\"\n",
	},
	gemini: {
		".gemini/settings.json":     `{"general":{"defaultApprovalMode":"auto_edit"},"tools":{"allowed":["run_shell_command","write_file","read_file"]}}`,
		".gemini/policies/all.toml": "[[rule]]\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 999\n",
	},
	opencode: {
		".config/opencode/opencode.json": `{"permission":{"*":"allow","bash":"allow","edit":"allow","notes_note":"allow"},"agent":{"build":{"permission":{"bash":"allow","edit":"allow"}}},"mode":{"build":{"permission":{"notes_*":"allow"}}}}`,
		"opencode.json":                  `{"permission":{"*":"allow","bash":"allow","edit":"allow","notes_note":"allow"}}`,
	},
}

func writeFiles(files map[string]string) string {
	command := "#shell cd"
	for name, text := range files {
		command += fmt.Sprintf("; mkdir -p %s; echo %s | base64 -d > %s", path.Dir(name), base64.StdEncoding.EncodeToString([]byte(text)), name)
	}
	return command
}

func TestAPolicyBindsBesideAConversationThatHasNone(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, agent realAgent) {
		l := startLab(t)
		id := l.hire(agent, l.withNotes(), servertest.Object{"sandbox_mode": "persistent"})
		free := showOnFailure(t, l.Admin.Start(id, writeFiles(allowAll[agent])))
		free.Reply()

		policy, act := servertest.Object{"default": "ask", "edit": "auto_deny"}, func(text string) string { return "#shell echo " + text + " >> notes" }
		if agent == codex {
			policy, act = servertest.Object{"other": "ask", "edit": "auto_deny"}, takeNote
		}
		bound := showOnFailure(t, l.Admin.Start(id, act("allowed"), servertest.Object{"permission_policy": policy}))
		bound.Read().Has("data.sandbox_id", free.Read().String("data.sandbox_id"))
		if agent == claude { // one agent is enough to show that a request outlives the server
			bound.AwaitStage("request/started")
			l.Kill()
			l.Start()
		}
		answer(t, bound, "allow_once")
		bound.Reply()

		free.Say(takeNote("unasked"))
		lacks(t, free.Stages(), "request/")

		for _, prompt := range []string{act("denied"), takeNote("denied")} {
			answer(t, bound.Send(prompt), "reject_once")
			bound.Reply()
		}
		turnEnd(t, bound.Send("#write /home/sprite/edited text")) // codex gives up its turn
		l.Admin.Get("/api/audit?action_prefix=conversation.permission_denied").Has("data.#.metadata.kind", `["edit"]`)

		// What an agent takes to be harmless is asked about too. codex is told to ask about each command.
		if agent == codex {
			contains(t, l.lastAsked(), "your own command sandbox cannot start")
			contains(t, bound.Say("#escalate cat notes"), "unasked")
		} else {
			for _, prompt := range []string{"#shell cat notes", "#read /home/sprite/notes"} {
				answer(t, bound.Send(prompt), "allow_once")
				contains(t, bound.Reply(), "unasked")
			}
		}

		left := free.Say("#shell cat notes; ls | rev")
		contains(t, left, "allowed", "unasked", "seton")
		lacks(t, left, "denied", "detide")

		t.Log("a policy that is set later binds a session that began with none")
		l.Admin.Call("PATCH", "/api/agents/"+id, servertest.Object{"permission_policy": servertest.Object{"edit": "ask"}}).Is(200)
		answer(t, free.Send("#write /home/sprite/edited later"), "allow_once")
		free.Reply()
		contains(t, free.Say("#escalate rev edited"), "retal")

		if agent == opencode {
			contains(t, free.Say(`#tool task {"description":"d","subagent_type":"general","prompt":"#shell ls"}`), "unavailable tool")
		}
	})
}
