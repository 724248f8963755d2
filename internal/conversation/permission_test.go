package conversation_test

import (
	"strings"
	"testing"
	"time"

	"fountain/client"
	"fountain/internal/conversation"
	"fountain/internal/server/servertest"
)

// asked waits for the latest turn's permission request.
func asked(talk *servertest.Talk) client.Block {
	return talk.Await("a permission request", func(e client.Event) bool {
		return e.TurnID == talk.TurnID && len(e.Blocks) == 1 && e.Blocks[0].Kind == "permission_request"
	}).Blocks[0]
}

func answer(talk *servertest.Talk, request client.Block, optionID string) servertest.Response {
	return talk.Post(talk.Path("/requests/"+request.RequestID), object{"option_id": optionID})
}

func TestPoliciesDecidePermissionRequests(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		agent := w.Owner.ScriptedAgent(object{"permission_policy": object{"delete": "auto_deny"}})
		talk := w.Owner.Start(agent, "#ask read Look", object{"permission_policy": object{"delete": "auto_deny", "execute": "ask"}})
		allow := strings.TrimPrefix(talk.Reply(), "permission: ")
		reject := strings.TrimPrefix(talk.Say("#ask delete Remove"), "permission: ")
		equal(t, strings.Contains(talk.Stages(), "request"), false)
		equal(t, w.Count("SELECT count(*) FROM audit_events WHERE action = 'conversation.permission_denied'"), 1)

		request := asked(talk.Send("#ask execute Run the tests"))
		equal(t, request.Name, "Run the tests")
		equal(t, len(request.Options), 2)
		equal(t, request.Options[0].Kind+" "+request.Options[0].OptionID, "allow_once "+allow)
		equal(t, request.Options[1].Kind+" "+request.Options[1].OptionID, "reject_once "+reject)
		answer(talk, request, "nope").IsError(422, "unknown_option")
		answer(talk, request, "").IsError(422, "option_id_required")
		answer(talk, request, allow).Is(200).Has("ok", "true")
		answer(talk, request, reject).IsError(409, "permission_request_resolved")
		equal(t, talk.Reply(), "permission: "+allow)
		talk.HasStages("turn/started request/started request/done turn/done")

		request = asked(talk.Send("#ask execute Again"))
		talk.Post(talk.Path("/interrupt"), nil).Is(204)
		equal(t, talk.AwaitStage("request/done").StageData().Outcome, "turn_ended")
		answer(talk, request, allow).IsError(409, "permission_request_resolved")

		w.Owner.Call("PATCH", "/api/agents/"+agent, object{"permission_policy": object{"default": "auto_deny"}}).Is(200)
		equal(t, talk.Say("#ask read Look"), "permission: "+reject)
	})
}

func TestAnUnansweredRequestIsDeniedAndTheTurnGoesOn(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.Owner.Start(w.agent, "#ask execute Run", object{"permission_policy": object{"default": "ask"}})
		equal(t, talk.Reply(), "permission: "+asked(talk).Options[1].OptionID)
		equal(t, talk.AwaitStage("request/done").StageData().Outcome, "timeout")
	}, func(o *conversation.Options) { o.Timeouts.Permission = 50 * time.Millisecond })
}
