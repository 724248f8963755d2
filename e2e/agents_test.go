//go:build linux

package e2e

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/script"
	"fountain/internal/testkit/scriptedmodel"
)

// TestEachRealAgent takes one conversation through everything, since an agent is slow to start.
func TestEachRealAgent(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, agent realAgent) {
		l := startLab(t)
		id := l.hire(agent, l.withNotes(), servertest.Object{
			"system": "Answer as a lighthouse keeper.",
			"skills": []client.Skill{{Name: "knots", Content: "---\nname: knots\ndescription: Ties a bowline.\n---\nLoop it."}},
		})

		t.Log("a tool call")
		talk := showOnFailure(t, l.Admin.Start(id, "The password is marzipan.\n#shell echo $((6 * 7))x"))
		turn := talk.Ended(client.TurnCompleted)
		contains(t, *turn.Reply, "42x")
		contains(t, bodies(blocksOf(talk, "tool_result")), "42x")
		if uses := blocksOf(talk, "tool_use"); len(uses) != 1 || !strings.Contains(uses[0].Name+uses[0].Summary+uses[0].Body, "echo") {
			t.Errorf("the tool calls are %+v", uses)
		}
		if usage := turn.Usage; usage == nil || usage.Input < scriptedmodel.InputTokens || usage.Output < scriptedmodel.OutputTokens {
			t.Errorf("the usage is %+v", usage)
		}
		contains(t, l.lastAsked(), "lighthouse keeper", "knots", "managoat")
		l.askedFor(agent.model)

		t.Log("an MCP call")
		contains(t, talk.Say(takeNote("first")), "noted first")

		t.Log("an image")
		var picture bytes.Buffer
		must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
		encoded := base64.StdEncoding.EncodeToString(picture.Bytes())
		talk.Send("#say Seen.", servertest.Object{"images": []client.Image{{MediaType: "image/png", Data: encoded}}}).Reply()
		contains(t, l.lastAsked(), encoded[:32])
		needed := 5
		if agent == codex { // it searches for an MCP tool first
			needed++
		}
		if calls := len(l.model.TurnRequests()); calls != needed {
			t.Errorf("three turns took %d model calls, not %d", calls, needed)
		}

		t.Log("a cancel")
		talk.Send("#say Working on it.\n#hang").AwaitText("Working")
		must(t, talk.Interrupt(t.Context(), talk.ID))
		talk.Ended(client.TurnInterrupted)
		if reply := talk.Say("#say Next."); reply != "Next." {
			t.Errorf("after a cancel, the reply is %q", reply)
		}

		t.Log("a model error, and a rejected credential")
		talk.Send("#error 400").Fails("scripted 400")
		must(t, l.Admin.SetInferenceCredential(t.Context(), agent.credential, "a-revoked-key", false))
		if reason := *talk.Send("hello").Fails("").Failure; !strings.Contains(reason, "rejected the credential") && !strings.Contains(reason, "invalid API key") {
			t.Errorf("a revoked key failed the turn with %q", reason)
		}
		must(t, l.Admin.SetInferenceCredential(t.Context(), agent.credential, scriptedmodel.Key, false))
		contains(t, talk.Say("#say Recovered."), "Recovered.")

		t.Log("suspend and wake, with another model")
		l.Stop()
		l.Env = append(l.Env, "SANDBOX_IDLE_TIMEOUT_MINUTES=0.01")
		l.Start()
		contains(t, talk.AwaitStage("sandbox/done").Data, "suspended")
		other := map[realAgent]string{claude: "anthropic/claude-opus-5", codex: "openai/gpt-5.4", gemini: "google/gemini-2.5-pro", opencode: "anthropic/claude-next"}[agent]
		l.Admin.Call("PATCH", "/api/agents/"+id, servertest.Object{"model": other}).Is(200)
		reply := talk.Say(takeNote("second"))
		contains(t, reply, "noted second")
		lacks(t, reply, "Recovered.", "42x")
		contains(t, l.lastAsked(), "marzipan", "42x", "Recovered.", "lighthouse keeper")
		l.askedFor(other)
		lacks(t, talk.Stages(), "session/done")
		talk.Get(talk.Path("/turns")).Has("data.#", "9")
		awaitTitle(t, talk)
	})
}

func (l *lab) askedFor(model string) {
	l.t.Helper()
	requests := l.model.TurnRequests()
	if got := requests[len(requests)-1].Model; !strings.HasSuffix(model, "/"+got) {
		l.t.Errorf("the agent asked for %s, not %s", got, model)
	}
}

func TestTheServerEndsDuringAModelsReply(t *testing.T) {
	eachRealAgent(t, func(t *testing.T, agent realAgent) {
		l := startLab(t)
		talk := showOnFailure(t, l.Admin.Start(l.hire(agent), "The password is marzipan.\n#chunks 30 50ms"))

		t.Log("a graceful stop lets the reply finish")
		talk.AwaitText(script.Chunk(1))
		l.Stop()
		l.Start()
		if reply := talk.Reply(); reply != script.AllChunks(30) {
			t.Errorf("the reply is %q", reply)
		}

		t.Log("kill -9 cuts it")
		talk.Send("#say Begun.\n#hold\n#say  Finished.").AwaitText("Begun")
		l.Kill()
		l.model.Release()
		l.Start()
		if agent == gemini {
			talk.Fails("connection to the model was cut")
		} else { // it asks the model again, which starts over
			contains(t, talk.Reply(), "Begun. Finished.")
			talk.HasStages("turn/started reattach/started reattach/done turn/done")
		}
		contains(t, talk.Say("#say Next."), "Next.")
		contains(t, l.lastAsked(), "marzipan")
	})
}
