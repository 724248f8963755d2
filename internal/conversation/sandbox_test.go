package conversation_test

import (
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/sandbox"
	"fountain/internal/server/servertest"
)

// soon is a third of a second, in minutes.
const soon = "0.005"

func awaitParked(t *testing.T, w *world, talk *servertest.Talk) {
	t.Helper()
	eventually(t, "the sandbox is parked", func() bool {
		return talk.Read().String("data.sandbox.status") == "suspended" && w.machines.Guest(machineOf(talk)) == nil
	})
}

func TestAnIdleSandboxParksAndWakesWithItsMemory(t *testing.T) {
	each(t, env{"SANDBOX_IDLE_TIMEOUT_MINUTES": soon}, func(t *testing.T, w *world) {
		talk := w.Owner.Start(w.agent, "#sleep 800ms\n#say busy is not idle")
		equal(t, talk.Reply(), "busy is not idle")
		inside := w.insider(t, talk)
		awaitParked(t, w, talk)
		inside.Get("/api/auth/me").IsError(401, "api_key_revoked")
		talk.Post(talk.Path("/interrupt"), nil).IsError(409, "no_turn_running")

		equal(t, strings.Contains(talk.Say("#recall"), "busy is not idle"), true)
		equal(t, strings.Contains(talk.Stages(), "turn/done sandbox/done reattach/started reattach/done turn/started turn/done"), true)
	})
}

func TestTheLifetimeCeiling(t *testing.T) {
	each(t, env{"SANDBOX_MAX_LIFETIME_HOURS": "0.0006"}, func(t *testing.T, w *world) {
		ephemeral, home := w.busy(), w.busy(object{"sandbox_mode": "persistent"})
		for talk, event := range map[*servertest.Talk]string{ephemeral: "reclaimed", home: "suspended"} {
			talk.Fails("limit")
			news := talk.AwaitStage("sandbox/done").StageData()
			equal(t, news.Event+" "+news.Reason, event+" max_lifetime")
		}
		equal(t, ephemeral.Say("#recall"), "[]")
		equal(t, strings.Contains(ephemeral.Stages(), "provision/started provision/done session/done turn/started turn/done"), true)
		equal(t, strings.Contains(home.Say("#recall"), "working"), true)
	})
}

func TestPersistentSandboxes(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		w.Owner.Call("PATCH", "/api/agents/"+w.agent, object{"sandbox_mode": "persistent"}).Is(200)
		w.machines.hold.Lock()
		first := w.Owner.Start(w.agent, `#shell echo kept > "$HOME/note"`)
		w.Owner.Post("/api/conversations", object{"agent_id": w.agent}).IsError(503, "provisioning")
		w.machines.hold.Unlock()
		first.Reply()
		home := "/api/sandboxes/" + first.Read().String("data.sandbox_id")
		first.Post(first.Path("/terminate"), nil).Is(204)

		second := w.busy()
		equal(t, second.Stages(), "turn/started")
		w.Owner.Get(home).Has("data.status", "ready").Has("data.conversations.#.mid_turn", "[false,true]")
		w.Owner.Call("DELETE", home, nil).IsError(409, "sandbox_mid_turn")
		second.Post(second.Path("/interrupt"), nil).Is(204)
		equal(t, second.Say(`#shell cat "$HOME/note"`), "kept")

		w.Owner.Call("DELETE", home, nil).Is(204)
		w.Owner.Call("DELETE", home, nil).IsError(422, "sandbox_not_resettable").Has("reason", "terminated")
		equal(t, second.Say(`#shell ls "$HOME/note" 2>/dev/null | wc -l`), "0")
		w.awaitMachines(t, 1)

		own := w.idle(object{"sandbox_mode": "ephemeral"})
		w.Owner.Call("DELETE", "/api/sandboxes/"+own.Read().String("data.sandbox_id"), nil).IsError(422, "sandbox_not_resettable")
		w.Owner.Get("/api/sandboxes?status=ready,suspended").Has("data.#.mode", `["ephemeral","persistent"]`)
		w.Owner.Get("/api/sandboxes?status=asleep").IsError(400, "invalid_status")
	})
}

func TestAHomeIsRetiredWhenWhatItWasBuiltOnChanges(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		environment, vault := w.Owner.Make("environments"), w.Owner.Make("vaults")
		talk := w.idle(object{"sandbox_mode": "persistent", "vault_id": vault})
		for _, change := range []func() servertest.Response{
			func() servertest.Response {
				return w.Owner.Call("PATCH", "/api/agents/"+w.agent, object{"environment_id": environment})
			},
			func() servertest.Response { return w.Owner.Call("DELETE", "/api/environments/"+environment, nil) },
			func() servertest.Response { return w.Owner.Call("DELETE", "/api/vaults/"+vault, nil) },
		} {
			talk.Send("#say working\n#hang").AwaitText("workin")
			change().IsError(409, "sandbox_mid_turn")
			talk.Post(talk.Path("/interrupt"), nil).Is(204)
			equal(t, change().Status/100, 2)
			talk.Read().Has("data.status", "idle").Has("data.sandbox.status", "terminated")
			equal(t, talk.Say("#recall"), "[]")
		}
		w.awaitMachines(t, 1)
	})
}

func TestSharingASandbox(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		first := w.busy()
		shared := object{"agent_id": w.agent, "sandbox_id": first.Read().String("data.sandbox_id")}
		second := w.idle(shared)
		w.Owner.Post("/api/conversations", object{"agent_id": w.Owner.ScriptedAgent(), "sandbox_id": shared["sandbox_id"]}).IsError(422, "sandbox_identity_mismatch")

		name := machineOf(first)
		first.Post(first.Path("/terminate"), nil).Is(204)
		equal(t, second.Say("#recall"), `["#say first"]`)
		eventually(t, "the ended conversation's agent is gone", func() bool {
			return second.Say(`#shell grep -ls "FOUNTAIN_CONVERSATION_ID=`+first.ID+`" /proc/[0-9]*/environ | wc -l`) == "0"
		})
		equal(t, machineOf(second), name)
		second.Post(second.Path("/terminate"), nil).Is(204)
		w.awaitMachines(t, 0)
		w.Owner.Post("/api/conversations", shared).IsError(409, "sandbox_not_attachable").Has("status", "terminated")
	})
}

func TestQuotas(t *testing.T) {
	each(t, env{"SANDBOX_CAP_CEILING": "2", "SANDBOX_FLEET_CEILING": "3"}, func(t *testing.T, w *world) {
		statuses := make(chan int)
		for range 8 {
			go func() { statuses <- w.Owner.Post("/api/conversations", object{"agent_id": w.agent}).Status }()
		}
		admitted := 0
		for range 8 {
			if <-statuses == 201 {
				admitted++
			}
		}
		equal(t, admitted, 2)
		w.Owner.Post("/api/conversations", object{"agent_id": w.agent}).IsError(429, "sandbox_quota_exceeded").Has("limit", "2").Has("active_sandboxes", "2")

		other := w.NewUser()
		agent := other.ScriptedAgent()
		other.Start(agent, "")
		equal(t, other.Post("/api/conversations", object{"agent_id": agent}).IsError(503, "fleet_full").Header.Get("Retry-After"), "60")
	})
}

func TestAWakeCountsAgainstTheQuota(t *testing.T) {
	each(t, env{"SANDBOX_CAP_CEILING": "1", "SANDBOX_IDLE_TIMEOUT_MINUTES": soon}, func(t *testing.T, w *world) {
		parked := w.idle()
		awaitParked(t, w, parked)
		w.busy()
		parked.Post(parked.Path("/prompts"), object{"prompt": "hi"}).IsError(429, "sandbox_quota_exceeded")
		parked.Read().Has("data.status", "idle").Has("data.turn_count", "1")
	})
}

func TestAnOutageDestroysNothing(t *testing.T) {
	each(t, env{"SANDBOX_IDLE_TIMEOUT_MINUTES": soon}, func(t *testing.T, w *world) {
		talk, doomed := w.idle(), w.idle()
		awaitParked(t, w, talk)
		w.machines.down.Store(true)
		talk.Send("#say unheard").Fails(errOutage.Error())
		talk.HasStages("reattach/started reattach/failed turn/failed")
		w.Owner.Start(w.agent, "#say unheard").Fails(errOutage.Error())
		doomed.Post(doomed.Path("/terminate"), nil).Is(204)
		if w.API.Engine.Reconcile(t.Context()) == nil {
			t.Error("the reaper did not report the outage")
		}

		w.machines.down.Store(false)
		equal(t, talk.Say("#recall"), `["#say first"]`)
		w.awaitMachines(t, 1)
	})
}

func TestASandboxThatIsGoneIsRebuilt(t *testing.T) {
	each(t, env{"SANDBOX_IDLE_TIMEOUT_MINUTES": soon}, func(t *testing.T, w *world) {
		talk := w.idle()
		awaitParked(t, w, talk)
		equal(t, w.machines.Destroy(t.Context(), machineOf(talk)), nil)
		equal(t, talk.Say("#recall"), "[]")
		reset := talk.Await("the reset", func(e client.Event) bool { return e.Stage == "session" })
		equal(t, reset.StageData().Reason, "fresh_sandbox")
		equal(t, strings.Contains(talk.Stages(), "reattach/started provision/started provision/done session/done turn/started turn/done"), true)
	})
}

func TestASandboxAtAnotherSiteIsNotGone(t *testing.T) {
	each(t, env{"SANDBOX_IDLE_TIMEOUT_MINUTES": soon}, func(t *testing.T, w *world) {
		talk := w.idle()
		awaitParked(t, w, talk)
		name := machineOf(talk)
		w.Exec("UPDATE sandboxes SET site = 'another engine'")
		equal(t, w.machines.Destroy(t.Context(), name), nil)
		talk.Send("#say unheard").Fails("another Docker engine")
		talk.Read().Has("data.sandbox.sprite_name", name).Has("data.sandbox.status", "suspended")
	})
}

func TestTheReaperDestroysOnlyWhatItsRowsCallDead(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		live, ended := w.idle(), w.idle()
		ended.Post(ended.Path("/terminate"), nil).Is(204)
		eventually(t, "the destroy is confirmed", func() bool { return w.Count("SELECT count(*) FROM sandboxes WHERE cleanup_due") == 0 })
		for _, name := range []string{machineOf(ended), "fountain-of-another-database"} {
			equal(t, w.machines.Create(t.Context(), name, sandbox.Disk{}), nil)
		}
		equal(t, w.API.Engine.Reconcile(t.Context()), nil)
		w.awaitMachines(t, 2)
		names, _ := w.machines.List(t.Context())
		equal(t, strings.Join(names, " "), machineOf(live)+" fountain-of-another-database")
	})
}
