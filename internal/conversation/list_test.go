package conversation_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
)

func TestPagesAndLabels(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		var ids []string
		for i := range 5 {
			ids = append(ids, w.Owner.Start(w.agent, "", object{"labels": object{"odd": fmt.Sprint(i%2 == 1), "url": "a:b,c"}}).ID)
		}
		w.Exec("UPDATE conversations SET updated_at = 7") // ties must not lose or repeat a row
		walk := func(filter client.ConversationFilter) (found []string) {
			for filter.Limit = 2; ; {
				page, err := w.Owner.ConversationPage(t.Context(), filter)
				equal(t, err, nil)
				for _, c := range page.Data {
					found = append(found, c.ID)
				}
				if !page.Meta.HasMore {
					return found
				}
				filter.Cursor = *page.Meta.NextCursor
			}
		}
		same := func(got []string, want ...string) {
			t.Helper()
			equal(t, strings.Join(slices.Sorted(slices.Values(got)), " "), strings.Join(slices.Sorted(slices.Values(want)), " "))
		}
		same(walk(client.ConversationFilter{}), ids...)
		same(walk(client.ConversationFilter{Labels: []string{"url:a:b,c", "odd:false"}}), ids[0], ids[2], ids[4])

		labels := "/api/conversations/" + ids[0] + "/labels"
		w.Owner.Call("PATCH", labels, `{"labels":{"odd":null,"new":""}}`).Is(200).Has("data.labels", `{"new":"","url":"a:b,c"}`)
		same(walk(client.ConversationFilter{Labels: []string{"odd:false"}}), ids[2], ids[4])
		w.Owner.Call("PATCH", labels, `{"labels":{"a:b":"c"}}`).IsError(422, "validation_failed")
		w.NewUser().Get("/api/conversations?label=new:").Has("data.#", "0")
		w.Owner.Get("/api/conversations?label=new").IsError(400, "invalid_label")
		w.Owner.Get("/api/conversations?cursor=x").IsError(400, "invalid_cursor")
	})
}

func TestEventsNewestFirst(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.Owner.Start(w.agent, "#chunks 20")
		talk.Reply()
		want := talk.Log()
		for query := (client.EventQuery{NewestFirst: true, Limit: 7}); len(want) > 0; {
			page, err := talk.Events(t.Context(), talk.ID, query)
			equal(t, err, nil)
			for _, event := range page.Data {
				equal(t, event.ID, want[len(want)-1].ID)
				want = want[:len(want)-1]
			}
			equal(t, page.Meta.HasMore, len(want) > 0)
			query.Before = *page.Meta.NextCursor
		}
	})
}

func TestAnEmbeddingTokenReachesOneConversation(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk, other := w.idle(), w.idle()
		made := talk.Post(talk.Path("/tokens"), nil).Is(201).Has("data.scope", "read")
		reader, prompter := w.WithKey(made.String("data.token")), w.WithKey(talk.Post(talk.Path("/tokens"), object{"scope": "prompt"}).String("data.token"))

		reader.Get(talk.Path("/turns")).Has("data.0.reply", "first")
		reader.Get(other.Path("/turns")).IsError(404, "not_found")
		reader.Post(talk.Path("/prompts"), object{"prompt": "hi"}).IsError(403, "insufficient_scope")
		prompter.Post(talk.Path("/prompts"), object{"prompt": "hi"}).Is(200)
		for pattern, op := range servertest.Operations(w.API) {
			if op.Security != nil && op.Extensions["x-embed"] == nil {
				prompter.Call(op.Method, strings.ReplaceAll(op.Path, "{id}", talk.ID), "{}").IsError(403, "insufficient_scope")
			} else if op.Security != nil && !strings.Contains(pattern, " /api/conversations/{id}") {
				t.Errorf("%s is open to a conversation's token", pattern)
			}
		}

		stream := talk.Path("/stream?wait=false&access_token=")
		answer := w.Anonymous.Call("GET", stream+reader.APIKey, nil, "Origin", "https://shop.example").Is(200)
		equal(t, answer.Header.Get("Access-Control-Allow-Origin"), "https://shop.example")
		w.Anonymous.Get(stream+w.Owner.APIKey).IsError(401, "api_key_invalid")
		equal(t, w.Owner.Call("GET", talk.Path(""), nil, "Origin", "https://shop.example").Header.Get("Access-Control-Allow-Origin"), "")

		w.Owner.Call("DELETE", "/api/auth/api-keys/"+made.String("data.id"), nil).Is(204)
		reader.Get(talk.Path("")).IsError(401, "api_key_revoked")
		w.Exec("UPDATE api_keys SET expires_at = 1 WHERE grant_kind = 'prompt'")
		eventually(t, "it has expired", func() bool { return prompter.Get(talk.Path("")).Status == 401 })
	})
}
