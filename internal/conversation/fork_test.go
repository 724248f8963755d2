package conversation_test

import (
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
)

func fork(talk *servertest.Talk, fields object) *servertest.Talk {
	answer := talk.Post(talk.Path("/fork"), fields).Is(201).Has("data.forked_from", talk.ID)
	return &servertest.Talk{User: talk.User, ID: answer.String("data.id"), TurnID: answer.String("meta.turn_id")}
}

func TestAForkHasTheDiskTheMemoryAndTheTranscript(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		parent := w.Owner.Start(w.agent, "#shell echo start > f", object{
			"title": "Plan", "labels": object{"k": "v"}, "images": []object{{"media_type": "image/png", "data": "AAAA"}},
		})
		parent.Reply()
		parentsToken := w.insider(t, parent)

		w.machines.down.Store(true) // the forks are stored intent, whatever the provider does
		one, two := fork(parent, object{"prompt": "#shell echo one >> f"}), fork(parent, object{})
		w.machines.down.Store(false)
		parent.Send("#shell echo parent >> f")
		w.Restart()
		one.Reply()
		parent.Reply()
		two.Read().Has("data.status", "idle").Has("data.sandbox.status", "suspended").Has("data.title", "Plan").
			Has("data.labels.k", "v").Has("data.turn_count", "2").Has("data.usage_total.input", "0")

		for talk, want := range map[*servertest.Talk]string{parent: "start\nparent", one: "start\none", two: "start"} {
			equal(t, talk.Say("#shell cat f"), want)
		}
		if recalled := two.Say("#recall"); !strings.Contains(recalled, "echo start") || strings.Contains(recalled, "echo parent") {
			t.Errorf("the fork remembers %s", recalled)
		}
		parentsToken.Get("/api/auth/me").IsError(401, "api_key_revoked")
		w.insider(t, one).Get(parent.Path("")).IsError(404, "not_found")

		turns := two.Get(two.Path("/turns")).Has("data.#.copied", "[true,true,false,false]")
		copied := turns.String("data.0.id")
		two.Get(two.Path("/turns/" + copied + "/images/0")).Is(200)
		if first := two.Log()[0]; first.TurnID != copied || !strings.Contains(first.Data, copied) {
			t.Errorf("the first event is %+v, and the first turn %s", first, copied)
		}
		parent.Call("DELETE", parent.Path(""), nil).Is(204)
		equal(t, one.Say("#shell cat f"), "start\none")
	})
}

func TestForkRefusals(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.busy()
		talk.Post(talk.Path("/fork"), nil).IsError(400, "conversation_busy")
		talk.Post(talk.Path("/interrupt"), nil).Is(204)
		other := w.idle(object{"sandbox_id": sandboxOf(talk)})
		talk.Post(talk.Path("/fork"), nil).IsError(409, "sandbox_shared")
		other.Post(other.Path("/terminate"), nil).Is(204)
		other.Post(other.Path("/fork"), nil).IsError(410, "conversation_terminated")

		// The copy is made even if its source ends first.
		child := fork(talk, object{})
		talk.Post(talk.Path("/terminate"), nil).Is(204)
		child.Send("#recall").Ended(client.TurnCompleted)
		child.HasStages("fork/done reattach/started reattach/done turn/started turn/done")
		w.awaitMachines(t, 1)
	})
}
