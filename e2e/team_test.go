//go:build linux

package e2e

import (
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
)

func TestALeadHandsWorkToASleepingEngineerAcrossARestart(t *testing.T) {
	l := startLab(t, "SANDBOX_IDLE_TIMEOUT_MINUTES=0.02")
	join := func(agent realAgent, name string) *servertest.Talk {
		mate, err := l.Admin.AddTeammate(t.Context(), client.NewTeammate{AgentID: l.hire(agent), Name: name})
		must(t, err)
		return showOnFailure(t, &servertest.Talk{User: l.Admin, ID: mate.Conversation.ID})
	}
	engineer := join(codex, "Backend engineer")
	engineer.AwaitStage("sandbox/done")
	l.Admin.Get("/api/team").Has("data.0.presence.state", "asleep")

	// The second wait is what the tool's description asks of an agent whose first is cut.
	const wait = `#mcp fountain-team wait_for_teammate {"teammate":"the engineer","since_turn":0,"timeout_seconds":50}`
	lead := join(claude, "Lead").Send(strings.Join([]string{
		`#mcp fountain-team get_teammate {"query":"the engineer"}`,
		`#mcp fountain-team send_to_teammate {"teammate":"the engineer","message":"#shell touch begun; until [ -e go ]; do sleep 0.1; done; echo built $((6 * 7))"}`,
		wait, wait,
	}, "\n"), servertest.Object{"queue": true})
	lead.AwaitText("wait_for_teammate")
	execIn(t, engineer, "until [ -e begun ]; do sleep 0.1; done")
	l.Kill()
	l.Start()
	execIn(t, engineer, "touch go")

	contains(t, lead.Reply(), "built 42", `"done":true`)
	turns := engineer.Get(engineer.Path("/turns")).Has("data.#.status", `["completed"]`)
	contains(t, turns.String("data.0.prompt"), `from your teammate "Lead"`)
	contains(t, turns.String("data.0.reply"), "built 42")
}
