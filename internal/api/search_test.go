package api_test

import (
	"net/url"
	"strings"
	"testing"

	"fountain/internal/server/servertest"
)

func TestSearchFollowsAConversation(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		user := s.NewUser()
		find := func(text, filters string) servertest.Response {
			return user.Get("/api/search?q=" + url.QueryEscape(text) + filters).Is(200)
		}
		agent, otherAgent := user.ScriptedAgent(), user.ScriptedAgent()
		talk := user.Start(agent, "where is the gate?\n#say The <b>gate</b> lives\tin billing_plug.ex", object{"title": "Gate"})
		talk.Reply()
		find("GATE", "").Has("data.#.[kind,turn_number]", `[["title",null],["prompt",1],["reply",1]]`).Has("data.0.turn_id", "null").Has("meta", `{"limit":20,"offset":0,"has_more":false}`)
		find("billing_plug.ex -where", "").Has("data.#.snippet", `["The <b>gate</b> lives in billing_plug.ex"]`).
			Has("data.0.turn_id", talk.TurnID).Has("data.0.agent_id", agent).Has("data.0.conversation_id", talk.ID)
		s.Owner.Get("/api/search?q=gate").Has("data", "[]")
		s.Owner.Get("/api/search?q=-nothing&conversation_id="+talk.ID).Has("data", "[]")

		busy := user.Start(otherAgent, "#say gate\n#hang")
		busy.AwaitStage("turn/started")
		find("gate", "&agent_id="+otherAgent).Has("data.#.kind", `["prompt"]`)
		find("gate", "&kinds=reply,title&conversation_id="+talk.ID).Has("data.#.kind", `["title","reply"]`)
		find("gate", "&limit=2&offset=1").Has("data.#", "2").Has("meta.has_more", "true")
		find("gate", "&limit=999&since=2020-01-01").Has("data.#", "4").Has("meta.limit", "100")
		find("gate", "&since=2999-01-01T00:00:00Z").Has("data", "[]")
		user.Get("/api/search?q=+").IsError(400, "q_required")
		user.Get("/api/search?q=a&since=soon").IsError(400, "invalid_since")
		user.Get("/api/search?q=a&kinds=output").IsError(400, "invalid_kinds")
		user.Get("/api/search?q=" + strings.Repeat("a", 1001)).Is(422)

		talk.Say("indexed by the next server")
		s.Restart()
		awaitCount(t, s, 2, "SELECT count(*) FROM search_documents WHERE turn_number = 2")

		fork := user.Post(talk.Path("/fork"), "{}").Is(201).String("data.id")
		find("gate", "&conversation_id="+fork).Has("data.#.kind", `["title","prompt","reply"]`)
		user.Call("DELETE", "/api/conversations/"+fork, nil).Is(204)

		talk.Say("deleted before it is indexed")
		user.Call("DELETE", talk.Path(""), nil).Is(204)
		find("gate or indexed", "").Has("data.#.conversation_id", `["`+busy.ID+`"]`)
		awaitCount(t, s, 1, "SELECT count(*) FROM search_index")
	})
}
