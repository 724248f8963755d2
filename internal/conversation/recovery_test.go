package conversation_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"fountain/internal/testkit/script"
)

func TestATurnCarriesOnAcrossRestartsAndCutLinks(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.idle()
		inside := w.insider(t, talk)
		talk.Send("#chunks 300 2ms\n" + `#shell until [ -e "$HOME/go" ]; do sleep 0.05; done`)
		talk.AwaitText(script.Chunk(20))
		w.Restart()
		talk.AwaitText(script.Chunk(150))
		w.machines.cutLinks()
		talk.AwaitStage("reattach/done")
		inside.Get("/api/auth/me").Is(200)
		touch(t, w, talk, "go")
		equal(t, talk.Reply(), strings.TrimSpace(script.AllChunks(300)))

		equal(t, strings.Count(talk.Say("#recall"), "#chunks"), 1)
		inside.Get("/api/auth/me").IsError(401, "api_key_revoked")
	})
}

func TestAPermissionRequestAndAnAcceptedPromptSurviveARestart(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		asking := w.Owner.Start(w.agent, "#ask execute Run", object{"permission_policy": object{"default": "ask"}})
		request := asked(asking)
		waiting := w.idle()
		w.API.Engine.Stop()
		waiting.Send("#say accepted")
		launched := w.Owner.Start(w.agent, "#say launched")
		w.Restart()

		answer(asking, request, request.Options[0].OptionID).Is(200)
		equal(t, asking.Reply(), "permission: "+request.Options[0].OptionID)
		equal(t, waiting.Reply(), "accepted")
		equal(t, launched.Reply(), "launched")
	})
}

func TestAfterARebootOpenTurnsAreInterruptedAndMemoryStays(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		busy, idle := w.busy(), w.idle()
		w.API.Engine.Stop()
		for _, talk := range []string{machineOf(busy), machineOf(idle)} {
			equal(t, w.machines.Stop(t.Context(), talk), nil)
		}
		w.Restart()

		equal(t, idle.Say("#recall"), `["#say first"]`)
		busy.Ended("interrupted")
		busy.HasStages("turn/started reattach/interrupted turn/interrupted")
		equal(t, strings.Count(busy.Say("#recall"), "working"), 1)
	})
}

func TestAnAgentThatForgotItsSessionStartsAnotherAndTheLogSaysSo(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.idle()
		talk.Say(`#shell rm -r "$HOME/.scripted-agent"; (sleep 0.2; kill $PPID) >/dev/null 2>&1 &`)
		equal(t, talk.AwaitStage("sandbox/done").StageData().Event, "connection_lost")
		session := talk.Say("#session")
		talk.HasStages("turn/started session/done turn/done")
		talk.Read().Has("data.runtime_session_id", gjson.Get(session, "id").Str)
	})
}

func TestASandboxThatDoesNotAnswerRefusesPromptsUntilItDoes(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.idle()
		w.machines.down.Store(true)
		w.machines.cutLinks()
		eventually(t, "the outage is noticed", func() bool { return w.Count("SELECT count(unreachable_at) FROM sandboxes") == 1 })
		talk.Post(talk.Path("/prompts"), object{"prompt": "hi"}).IsError(503, "sprite_probe_failed")
		w.machines.down.Store(false)
		eventually(t, "the outage is over", func() bool { return w.Count("SELECT count(unreachable_at) FROM sandboxes") == 0 })
		equal(t, talk.Say("#recall"), `["#say first"]`)
	})
}
