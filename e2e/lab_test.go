//go:build linux

package e2e

import (
	"context"
	_ "embed"
	"slices"
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/scriptedmodel"
)

// realAgent is one of the four agents, with a model that it can use.
type realAgent struct{ runtime, model, credential string }

var (
	claude   = realAgent{"claude", "anthropic/claude-sonnet-4-6", client.AnthropicAPIKey}
	codex    = realAgent{"codex", "openai/gpt-5.5", client.OpenAIAPIKey}
	gemini   = realAgent{"gemini", "google/gemini-3.1-pro-preview", client.GeminiAPIKey}
	opencode = realAgent{"opencode", "anthropic/claude-sonnet-4-6", client.AnthropicAPIKey}
)

func eachRealAgent(t *testing.T, test func(*testing.T, realAgent)) {
	for _, agent := range []realAgent{claude, codex, gemini, opencode} {
		t.Run(agent.runtime, func(t *testing.T) { test(t, agent) })
	}
}

// lab is a server whose models are scripted.
type lab struct {
	*server
	model *scriptedmodel.Server
}

// startLab runs a server whose operator points every vendor at a scripted model.
func startLab(t *testing.T, env ...string) *lab {
	t.Helper()
	model := scriptedmodel.Start(t)
	return newLab(t, model, append(model.Env(), env...))
}

func newLab(t *testing.T, model *scriptedmodel.Server, env []string) *lab {
	t.Helper()
	l := &lab{startServer(t, env...), model}
	t.Cleanup(l.dismissAgents)
	return l
}

// dismissAgents ends every conversation. Its agent would outlive the server, and hold hundreds of megabytes.
func (l *lab) dismissAgents() {
	if !l.Running() {
		return
	}
	conversations, err := l.Admin.Conversations(context.Background(), client.ConversationFilter{})
	must(l.t, err)
	for _, c := range conversations {
		must(l.t, l.Admin.Terminate(context.Background(), c.ID))
		servertest.Eventually(l.t, "its agent has gone", func() bool { return len(agentProcesses(c.ID)) == 0 })
	}
}

// hire gives the account the agent's credential, and makes the agent.
func (l *lab) hire(agent realAgent, fields ...servertest.Object) string {
	l.t.Helper()
	must(l.t, l.Admin.SetInferenceCredential(l.t.Context(), agent.credential, scriptedmodel.Key, true))
	return l.Admin.Make("agents", append([]servertest.Object{{"runtime": agent.runtime, "model": agent.model}}, fields...)...)
}

// lastAsked is the body of the newest request that an agent made in a turn.
func (l *lab) lastAsked() string {
	requests := l.model.TurnRequests()
	return requests[len(requests)-1].Body
}

//go:embed testdata/mcp.js
var notesServer string

// withNotes gives an agent the MCP server "notes", whose greeting comes from its environment.
func (l *lab) withNotes() servertest.Object {
	return servertest.Object{
		"environment_id": l.Admin.Make("environments", servertest.Object{"env_vars": servertest.Object{"WORD": "noted"}}),
		"mcp_servers": servertest.Object{"notes": servertest.Object{
			"command": "node", "args": []string{"-e", notesServer}, "env": servertest.Object{"GREETING": "${WORD}"},
		}},
	}
}

func takeNote(text string) string { return `#mcp notes note {"text":"` + text + `"}` }

// blocksOf returns the blocks of one kind in a conversation's latest turn.
func blocksOf(talk *servertest.Talk, kind string) (blocks []client.Block) {
	for _, event := range talk.Log("acp") {
		if event.TurnID == talk.TurnID {
			blocks = append(blocks, event.Blocks...)
		}
	}
	return slices.DeleteFunc(blocks, func(block client.Block) bool { return block.Kind != kind })
}

func bodies(blocks []client.Block) string {
	var text strings.Builder
	for _, block := range blocks {
		text.WriteString(block.Body)
	}
	return text.String()
}

// turnEnd waits for the latest turn to end in any way.
func turnEnd(t *testing.T, talk *servertest.Talk) client.Turn {
	t.Helper()
	talk.Await("the turn's end", func(e client.Event) bool { return e.EndsTurn() && e.TurnID == talk.TurnID })
	turn, err := talk.Turn(t.Context(), talk.ID, talk.TurnID)
	must(t, err)
	return turn
}

func lacks(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q should not be in:\n%.4000s", phrase, text)
		}
	}
}

// showOnFailure logs a conversation's events if the test fails.
func showOnFailure(t *testing.T, talk *servertest.Talk) *servertest.Talk {
	t.Cleanup(func() {
		if t.Failed() {
			events := talk.Log()
			for _, event := range events[max(0, len(events)-40):] {
				t.Logf("%s %s%s/%s %.700s", event.TS.Format("04:05.0"), event.Stream, event.Stage, event.State, strings.TrimSpace(event.Data))
			}
		}
	})
	return talk
}

func awaitTitle(t *testing.T, talk *servertest.Talk) {
	t.Helper()
	servertest.Eventually(t, "it has a title", func() bool { return talk.Read().String("data.title") == scriptedmodel.Title })
}

func limitedTo(hosts ...string) servertest.Object {
	return servertest.Object{"networking_type": "limited", "networking_config": servertest.Object{"allowed_hosts": append([]string{}, hosts...)}}
}
