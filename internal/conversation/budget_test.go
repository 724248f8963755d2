package conversation_test

import (
	"testing"

	"fountain/client"
	"fountain/internal/egress"
)

func TestATokenBudgetCoversTheTreeAndAChildCannotRaiseIt(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		root := w.idle(object{"budget": object{"tokens": 500}})
		inside := w.insider(t, root) // two turns of 120
		waiting := inside.Start(w.agent, "#say working\n#hang", object{"budget": object{"tokens": 1e6}})
		waiting.AwaitText("workin")
		waiting.Get(waiting.Path("/budgets")).Has("data.#.limit.tokens", "[500,1000000]").Has("data.0.used.tokens", "240").Has("data.0.used.conversations", "2")
		waiting.User = w.Owner
		spender := inside.Start(w.agent, `#usage {"inputTokens":300,"outputTokens":0}`)
		spender.User = w.Owner
		spender.Reply()

		waiting.Fails("budget of 500 tokens")
		equal(t, waiting.AwaitStage("turn/failed").StageData().StopReason, "budget")
		root.Post(root.Path("/prompts"), object{"prompt": "more"}).IsError(422, "budget_exhausted").Has("limit", "tokens")
		w.Owner.Get("/api/sandboxes").Has("data.#.status", `["suspended","suspended","suspended"]`)
		equal(t, fork(root, object{"prompt": "#say again"}).Reply(), "again")
	})
}

func TestTokensThatAreSpentBetweenTurnsCount(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.idle(object{"budget": object{"tokens": 500}})
		charge, err := w.API.Engine.Meter(t.Context(), egress.Scope{UserID: w.Owner.ID, SandboxID: sandboxOf(talk)})
		if charge == nil {
			t.Fatalf("nothing counts the tokens of a background process: %v", err)
		}
		equal(t, charge(400), nil)
		talk.AwaitStage("sandbox/done")
		talk.Get(talk.Path("/budgets")).Has("data.0.used.tokens", "520").Has("data.0.exhausted", "tokens")
		talk.Read().Has("data.sandbox.status", "suspended")
	})
}

func TestATimeBudgetHoldsAcrossARestart(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		agent := w.Owner.ScriptedAgent(object{"budget": object{"seconds": 2}})
		talk := w.Owner.Start(agent, "#hang", object{"budget": object{"seconds": 3600}})
		talk.AwaitStage("turn/started")
		running := talk.TurnID
		talk.Send("next", queued)
		w.Restart()
		talk.Fails("budget of 2 seconds")
		talk.TurnID = running
		talk.Fails("budget of 2 seconds")
		talk.Get(talk.Path("/budgets")).Has("data.0.exhausted", "seconds")
		w.Owner.Post("/api/conversations", object{"agent_id": agent, "budget": object{"tokens": -1}}).IsError(422, "validation_failed")
	})
}

func TestTerminatingATree(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		root := w.idle()
		child := w.insider(t, root).Start(w.agent, "hello")
		child.User = w.Owner
		child.Reply()
		w.insider(t, child).Start(w.agent, "#hang")
		equal(t, child.TerminateTree(t.Context(), child.ID), nil)
		root.Get(root.Path("/tree")).Has("data.#.status", `["idle","terminated","terminated"]`)
		w.awaitMachines(t, 1)
	})
}

func TestLongParkedDisksExpireOnlyWhenAskedTo(t *testing.T) {
	each(t, env{"SANDBOX_IDLE_TIMEOUT_MINUTES": "0.002"}, func(t *testing.T, w *world) {
		talk := w.idle()
		talk.AwaitStage("sandbox/done")
		eventually(t, "it is stopped", func() bool { return w.Count("SELECT count(*) FROM sandboxes WHERE cleanup_due") == 0 })
		w.Exec("UPDATE sandboxes SET updated_at = 1")
		equal(t, w.Upkeep(t.Context()), nil)
		talk.Read().Has("data.sandbox.status", "suspended")

		w.Env["SANDBOX_PARKED_DAYS"] = "30"
		w.Restart()
		equal(t, w.Upkeep(t.Context()), nil)
		w.awaitMachines(t, 0)
		talk.Send("#say anew").Ended(client.TurnCompleted)
	})
}

func TestASpentBudgetEndsAnIdleAgentOnASharedSandbox(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		root := w.idle(object{"budget": object{"tokens": 500}})
		root.Say("#shell echo $PPID > agent.pid")
		neighbour := w.idle(object{"sandbox_id": sandboxOf(root)})
		w.insider(t, root).Start(w.agent, `#usage {"inputTokens":300,"outputTokens":0}`)
		shell(root, "while kill -0 $(cat agent.pid); do sleep 0.02; done").Has("data.timed_out", "false")
		equal(t, neighbour.Say("#say unharmed"), "unharmed")
	})
}
