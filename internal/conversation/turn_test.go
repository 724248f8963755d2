package conversation_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"fountain/client"
	"fountain/internal/conversation"
	"fountain/internal/testkit/script"
)

func TestALaunchAndAFollowUpReachOneProcess(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.Owner.Start(w.agent, "#session")
		first := talk.Reply()
		equal(t, gjson.Get(talk.Say("#session"), "pid").Int(), gjson.Get(first, "pid").Int())
		equal(t, talk.Stages(), "provision/started provision/done turn/started turn/done turn/started turn/done")

		stages := talk.Log("stage")
		equal(t, gjson.Get(stages[2].Data, "mode").Str+" "+gjson.Get(stages[4].Data, "mode").Str, "run continue")
		equal(t, stages[5].StageData(), client.StageData{TurnNumber: 2, StopReason: "end_turn"})
		talk.Read().Has("data.status", "idle").Has("data.turn_count", "2").Has("data.first_prompt", "#session").
			Has("data.usage_total", `{"input":200,"output":40}`).Has("data.sandbox.status", "ready").
			Has("data.runtime_session_id", gjson.Get(first, "id").Str).Has("data.unread", "true")
		talk.Get(talk.Path("/turns")).Has("data.#.turn_number", "[1,2]").Has("data.1.usage.input", "100").Has("data.1.origin", "user")
		talk.Post(talk.Path("/read"), nil).Is(204)
		talk.Read().Has("data.unread", "false")
		w.Owner.Get("/api/agents/"+w.agent).Has("data.conversation_count", "1")
	})
}

func TestOnlyEndTurnCompletesATurn(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.idle()
		talk.Send("#stop max_tokens").Fails("max_tokens")
		talk.Send("#error the model is overloaded").Fails("the model is overloaded")
		equal(t, *talk.Send("#stderr out of memory\n#sleep 100ms\n#exit 3").Fails("out of memory").ExitCode, 3)
		talk.Send("#exit 0").Fails("exited with status 0")
		if !strings.Contains(talk.Say("#recall"), "#say first") {
			t.Error("the new adapter did not resume the session")
		}

		broken := w.Owner.Start(w.Owner.ScriptedAgent(object{"runtime_command": "no-such-adapter"}), "hello")
		equal(t, *broken.Fails("no-such-adapter").ExitCode, 127)
		refused := w.Owner.Start(w.Owner.ScriptedAgent(object{"model": "acme/unknown-1"}), "hello")
		refused.Fails("unknown-1")
		refused.HasStages("turn/started model/failed turn/failed")
	})
}

func TestTheShellRuntime(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.Owner.Start(w.Owner.Make("agents", object{"runtime": "shell"}), "echo one; echo two >&2")
		equal(t, talk.Reply(), "one\ntwo")
		turn := talk.Send("echo partial; exit 7").Fails("status 7")
		equal(t, *turn.ExitCode, 7)
		equal(t, *turn.Reply, "partial")
	})
}

func TestInterrupt(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.busy()
		talk.Post(talk.Path("/prompts"), object{"prompt": "more"}).IsError(400, "conversation_busy")
		talk.Post(talk.Path("/interrupt"), nil).Is(204)
		talk.HasStages("turn/started turn/interrupted")
		talk.Post(talk.Path("/interrupt"), "{}").IsError(409, "no_turn_running")
		pid := gjson.Get(talk.Say("#session"), "pid").Int()

		talk.Send("#ignore-cancel\n#say deaf.\n#hang").AwaitText("deaf")
		talk.Post(talk.Path("/interrupt"), nil).Is(204)
		equal(t, *talk.Ended("interrupted").Reply, "deaf.")
		if gjson.Get(talk.Say("#session"), "pid").Int() == pid {
			t.Error("an agent that ignored the cancel was not killed")
		}
	}, func(o *conversation.Options) { o.Timeouts.Cancel = time.Second })
}

func TestAPromptThatWaitsForItsSandbox(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		w.machines.hold.Lock()
		talk := w.Owner.Start(w.agent, "").Send("#say withdrawn")
		talk.Get(talk.Path("/turns")).Has("data", "[]")
		equal(t, talk.Post(talk.Path("/prompts"), object{"prompt": "second"}).IsError(503, "provisioning").Header.Get("Retry-After"), "30")
		talk.Post(talk.Path("/interrupt"), nil).Is(204)
		talk.Ended("interrupted")
		talk.Send("#say kept")
		w.machines.hold.Unlock()
		equal(t, talk.Reply(), "kept")
		equal(t, talk.Say("#recall"), `["#say kept"]`)
	})
}

func TestTerminateAndDelete(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.busy()
		talk.Post(talk.Path("/terminate"), nil).Is(204)
		talk.Post(talk.Path("/terminate"), nil).Is(204)
		talk.HasStages("turn/started turn/interrupted terminate/done")
		talk.Post(talk.Path("/prompts"), object{"prompt": "hi"}).IsError(410, "conversation_terminated")
		talk.Read().Has("data.status", "terminated").Has("data.sandbox.status", "terminated")

		long := w.Owner.Start(w.agent, "#chunks 1200")
		equal(t, long.Reply(), strings.TrimSpace(script.AllChunks(1200)))
		for _, c := range []string{talk.Path(""), long.Path("")} {
			w.Owner.Call("DELETE", c, nil).Is(204)
			w.Owner.Get(c+"/events").IsError(404, "not_found")
		}
		w.awaitMachines(t, 0)
		eventually(t, "the events are gone", func() bool { return w.Count("SELECT count(*) FROM events") == 0 })
		equal(t, w.Count("SELECT (SELECT count(*) FROM turns) + (SELECT count(*) FROM adapters) + (SELECT count(*) FROM conversation_secrets)"), 0)
		w.Owner.Get("/api/agents/"+w.agent).Has("data.conversation_count", "0")
	})
}

func TestAutonomousTurns(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.Owner.Start(w.agent, "#later 200ms finished in the background.")
		talk.Await("a second turn's end", func(e client.Event) bool { return e.EndsTurn() && e.TurnID != talk.TurnID })
		talk.Get(talk.Path("/turns")).Has("data.1.origin", "autonomous").Has("data.1.status", "completed").
			Has("data.1.prompt", "(background task follow-up)").Has("data.1.reply", "finished in the background.")

		// One that never says that it is done gives way to a prompt, with no event that a client stops at.
		const unprompted = `{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call","toolCallId":"1"}}}`
		talk.Say("#shell (sleep 0.3; echo '" + unprompted + "' > /proc/$PPID/fd/1) >/dev/null 2>&1 &")
		talk.Await("a fourth turn", func(e client.Event) bool { return e.StageData().TurnNumber == 4 })
		equal(t, talk.Say("#say mine"), "mine")
		talk.HasStages("turn/started turn/superseded turn/started turn/done")
	})
}

func TestASilentTurnIsRemarkedOnAndGoesOn(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.Owner.Start(w.agent, "#hang")
		equal(t, talk.AwaitStage("notice/done").StageData().Event, "turn_silent")
		talk.Read().Has("data.status", "running")
	}, func(o *conversation.Options) { o.Timeouts.Silence = 50 * time.Millisecond })
}

func TestAnAdapterThatNeverAnswersFailsItsTurn(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		w.Owner.Start(w.Owner.ScriptedAgent(object{"runtime_command": "sleep 600"}), "hello").Fails("did not answer initialize")
	}, func(o *conversation.Options) { o.Timeouts.Handshake = 100 * time.Millisecond })
}

func TestATurnThatPassesItsOutputBudgetFailsAlone(t *testing.T) {
	each(t, env{"LOG_OUTPUT_BUDGET_MB": "0.5"}, func(t *testing.T, w *world) {
		talk := w.Owner.Start(w.agent, "#chunks 100000")
		talk.Fails("LOG_OUTPUT_BUDGET_MB")
		equal(t, talk.Say("#say again"), "again")
	})
}

func TestAnyBytesAreSafe(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.idle()
		equal(t, talk.Say(`#say "a\x00b"`+"\n"+`#raw "\x00\xff\xc3"`+"\n#sleep 50ms\n"+`#raw "\xa9\n"`), "a\uFFFDb")
		equal(t, talk.Log("stdout")[0].Data, "\uFFFD\uFFFDé\n")
		if talk.Send(`#usage {"inputTokens":"many","outputTokens":-1e99}`).Ended("completed").Usage != nil {
			t.Error("nonsense was taken for usage")
		}
		equal(t, len(talk.Say("#huge 30000000")), 30_000_000)
		equal(t, w.Count("SELECT count(*) FROM adapter_line_parts"), 0)
	})
}

func TestImages(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		const picture = "\x89PNG\x00\xff"
		image := func(mediaType, data string) object {
			return object{"prompt": "#session", "images": []object{{"media_type": mediaType, "data": data}}}
		}
		encoded := base64.StdEncoding.EncodeToString([]byte(picture))
		talk := w.Owner.Start(w.agent, "", image("image/png", encoded))
		if reply := talk.Reply(); !strings.Contains(reply, "image/png") {
			t.Errorf("the agent got no image: %s", reply)
		}
		served := talk.Get(talk.Path("/turns/" + talk.TurnID + "/images/0")).Is(200)
		equal(t, served.Header.Get("Content-Type")+served.Body, "image/png"+picture)
		for _, position := range []string{"1", "-1", "x"} {
			talk.Get(talk.Path("/turns/"+talk.TurnID+"/images/"+position)).IsError(404, "not_found")
		}
		other := w.idle()
		other.Get(other.Path("/turns/"+talk.TurnID+"/images/0")).IsError(404, "not_found")
		for _, bad := range []object{image("text/html", encoded), image("image/png", "!"), image("image/png", strings.Repeat("A", 14<<20))} {
			talk.Post(talk.Path("/prompts"), bad).IsError(400, "invalid_images")
		}
	})
}
