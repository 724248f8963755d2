package conversation_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"fountain/client"
	"fountain/internal/conversation"
	"fountain/internal/server/servertest"
)

var queued = object{"queue": true}

func TestQueuedPromptsRunInOrderAcrossARestart(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.busy()
		var turns []string
		for _, word := range []string{"a", "b", "c"} {
			turns = append(turns, talk.Send("#say "+word, queued).TurnID)
		}
		talk.Post(talk.Path("/prompts"), object{"prompt": "now"}).IsError(400, "conversation_busy")
		talk.Get(talk.Path("/queue")).Has("data.#.prompt", `["#say a","#say b","#say c"]`).Has("data.0.status", "pending")

		talk.Call("DELETE", talk.Path("/queue/"+turns[1]), nil).Is(204)
		talk.Call("DELETE", talk.Path("/queue/"+turns[1]), nil).IsError(404, "not_found")
		talk.Await("the withdrawal", func(e client.Event) bool { return e.TurnID == turns[1] && e.State == "withdrawn" })
		w.Restart()
		talk.Post(talk.Path("/interrupt"), nil).Is(204)
		equal(t, talk.Reply(), "c")
		talk.Get(talk.Path("/turns")).Has("data.#.reply", `["working!","a","c"]`)
		talk.Call("DELETE", talk.Path("/queue/"+turns[0]), nil).IsError(409, "turn_started")
		equal(t, talk.Send("#say idle", queued).Reply(), "idle")
	})
}

func TestAQueueIsBoundedAndEndsWithItsConversation(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.busy()
		for range conversation.MaxQueued {
			talk.Send("more", queued)
		}
		talk.Post(talk.Path("/prompts"), object{"prompt": "more", "queue": true}).IsError(429, "queue_full")
		talk.Post(talk.Path("/terminate"), nil).Is(204)
		talk.Fails("terminated")
		talk.Get(talk.Path("/queue")).Has("data.#", "0")
	})
}

func TestQueuedLaunchesWaitForRoomInOrder(t *testing.T) {
	each(t, env{"SANDBOX_CAP_CEILING": "1"}, func(t *testing.T, w *world) {
		holder := w.idle()
		w.Owner.Post("/api/conversations", object{"agent_id": w.agent}).IsError(429, "sandbox_quota_exceeded")
		unattended := object{"queue": true, "terminate_when_done": true}
		first, dropped, last := w.Owner.Start(w.agent, "#say 1", unattended), w.Owner.Start(w.agent, "x", queued), w.Owner.Start(w.agent, "#say 2", queued)
		equal(t, first.AwaitStage("provision/started").Data, `{"queued":true}`)
		dropped.Post(dropped.Path("/terminate"), nil).Is(204)
		w.Restart()
		w.awaitMachines(t, 1)
		first.Read().Has("data.status", "pending")

		holder.Post(holder.Path("/terminate"), nil).Is(204)
		equal(t, last.Reply(), "2")
		first.HasStages("turn/done terminate/done")
		first.Read().Has("data.status", "terminated")
		w.awaitMachines(t, 1)
	})
}

func TestSteering(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.busy()
		answer := talk.Post(talk.Path("/prompts"), object{"prompt": "left a bit", "steer": true}).Is(200).Has("status", "steering").Has("turn_id", talk.TurnID)
		if data := talk.AwaitStage("steer/done").Data; !strings.Contains(data, "left a bit") || !strings.Contains(data, answer.String("steer_id")) {
			t.Errorf("the event is %s", data)
		}
		talk.Get(talk.Path("/queue")).Has("data.#", "0")

		// Text that the turn does not take is not lost.
		talk.TurnID = talk.Post(talk.Path("/prompts"), object{"prompt": "late", "steer": true}).Is(200).String("steer_id")
		talk.Post(talk.Path("/interrupt"), nil).Is(204)
		equal(t, talk.Reply(), "echo: late")
		equal(t, talk.Send("#say alone", object{"steer": true}).Reply(), "alone")

		shell := w.Owner.Start(w.Owner.Make("agents", object{"runtime": "shell"}), "echo going.; sleep 60")
		shell.AwaitText("going")
		shell.Post(shell.Path("/prompts"), object{"prompt": "x", "steer": true}).IsError(422, "steer_unsupported")
	})
}

func TestARepeatGetsTheFirstAnswer(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		launch := func(user *servertest.User, key, prompt string) servertest.Response {
			return user.Call("POST", "/api/conversations", object{"agent_id": w.agent, "prompt": prompt}, "Idempotency-Key", key)
		}
		answers := make([]servertest.Response, 8)
		var repeats sync.WaitGroup
		for i := range answers {
			repeats.Go(func() { answers[i] = launch(w.Owner, "k", "#say once") })
		}
		repeats.Wait()
		w.Restart()
		for _, answer := range append(answers, launch(w.Owner, "k", "#say once")) {
			equal(t, answer.Is(201).Body, answers[0].Body)
		}
		w.Owner.Get("/api/conversations").Has("data.#", "1")
		launch(w.Owner, "k", "#say other").IsError(422, "idempotency_key_reused")
		launch(w.NewUser(), "k", "#say once").IsError(404, "not_found")

		talk := &servertest.Talk{User: w.Owner, ID: answers[0].String("data.id"), TurnID: answers[0].String("meta.turn_id")}
		talk.Reply()
		prompt := func(key string) servertest.Response {
			return talk.Call("POST", talk.Path("/prompts"), object{"prompt": "#hang"}, "Idempotency-Key", key)
		}
		equal(t, prompt("p").Is(200).Body, prompt("p").Is(200).Body)
		prompt("k").IsError(422, "idempotency_key_reused")
		// A refusal is not remembered.
		prompt("q").IsError(400, "conversation_busy")
		talk.Post(talk.Path("/interrupt"), nil).Is(204)
		prompt("q").Is(200)
	})
}

func TestACheckScriptDecidesTheTurn(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		vault := w.Owner.Make("vaults")
		w.Owner.Post("/api/vaults/"+vault+"/secrets", object{"key": "S", "value": "a-hidden-value"}).Is(201)
		agent := w.Owner.ScriptedAgent(object{"check_script": "echo run >> runs\r\nwhile [ -e slow ]; do sleep 0.05; done\r\necho saw $S\r\ntest -e ok"})
		talk := w.Owner.Start(agent, "#say first", object{"vault_id": vault})
		turn := talk.Fails("status 1.\nsaw [REDACTED]")
		equal(t, fmt.Sprint(*turn.Reply, *turn.ExitCode), "first1")
		talk.HasStages("turn/started check/started check/failed turn/failed")

		talk.Send("#shell touch ok slow").AwaitStage("check/started")
		exec := func(line string) string {
			result, err := talk.Exec(t.Context(), sandboxOf(talk), client.Command{Command: line})
			equal(t, err, nil)
			return result.Stdout
		}
		exec("until [ $(wc -l < runs) = 2 ]; do sleep 0.02; done")
		w.Restart()
		exec("rm slow")
		talk.Reply()
		equal(t, exec("cat runs"), "run\nrun\n")

		talk.Send("#shell touch slow").AwaitStage("check/started")
		talk.Post(talk.Path("/interrupt"), nil).Is(204)
		talk.Ended(client.TurnInterrupted)
		talk.Say("#shell rm slow")
		talk.Send("#error no").Fails("no")
		talk.HasStages("turn/started turn/failed")
	})
}

func sandboxOf(talk *servertest.Talk) string { return talk.Read().String("data.sandbox_id") }
