package conversation_test

import (
	"bufio"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/testkit/script"
)

var frameID = regexp.MustCompile(`(?m)^id: (\d+)$`)

func TestPagesAndReplayAgree(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.Owner.Start(w.agent, "#stderr oops\n#chunks 1500")
		talk.Reply()
		log := talk.Log()
		replay := talk.Get(talk.Path("/stream?wait=false&blocks=true")).Is(200)
		equal(t, replay.Header.Get("Content-Type"), "text/event-stream")
		equal(t, len(frameID.FindAllString(replay.Body, -1)), len(log))
		first := talk.Get(talk.Path("/events?limit=1&blocks=true")).Has("data.0.blocks", "[]").Has("meta.has_more", "true").String("data.0")
		equal(t, strings.HasPrefix(replay.Body, "id: "+strconv.FormatInt(log[0].ID, 10)+"\nevent: stage\ndata: "+first+"\n\n"), true)

		last := strconv.FormatInt(log[len(log)-1].ID, 10)
		talk.Get(talk.Path("/events")).Has("data.#", "100").Has("data.#(blocks)#", "[]")
		talk.Get(talk.Path("/events?limit=5000")).Has("meta.limit", "1000")
		talk.Get(talk.Path("/events?after="+last)).Has("meta", `{"limit":100,"has_more":false,"next_cursor":null}`)
		talk.Get(talk.Path("/events?streams=stderr,nonsense")).Has("data.#.data", `["oops\n"]`)
		talk.Get(talk.Path("/events?streams=nonsense")).Has("data", "[]")
		for cursor, want := range map[string]int{"": 4, "junk": 4, "-5": 4, last: 0, strconv.FormatInt(log[1].ID, 10): 2} {
			stages := talk.Call("GET", talk.Path("/stream?wait=0&streams=stage"), nil, "Last-Event-ID", cursor, "Accept", "text/event-stream").Is(200)
			equal(t, len(frameID.FindAllString(stages.Body, -1)), want)
		}
		w.NewUser().Call("GET", talk.Path("/stream"), nil, "Accept", "text/event-stream").IsError(404, "not_found")
	})
}

func TestASubscriberThatStallsMissesNothingAndDelaysNobody(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.idle()
		stalled, err := talk.Open(t.Context(), http.MethodGet, talk.Path("/stream"), nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer stalled.Body.Close()
		talk.Say(strings.Repeat("#huge 400000\n", 40) + "#chunks 500")
		talk.Post(talk.Path("/terminate"), nil).Is(204)

		var got, want []string
		lines := bufio.NewScanner(stalled.Body)
		lines.Buffer(nil, 1<<20)
		var lastData string
		for lines.Scan() {
			if id, ok := strings.CutPrefix(lines.Text(), "id: "); ok {
				got = append(got, id)
			} else if lines.Text() != "" {
				lastData = lines.Text()
			}
		}
		for _, event := range talk.Log() {
			want = append(want, strconv.FormatInt(event.ID, 10))
		}
		equal(t, slices.Equal(got, want), true)
		equal(t, strings.Contains(lastData, `"stage":"server"`), true)
	})
}

func TestTheAccountStreamFollowsEveryConversation(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		old := w.idle()
		cursor := old.Log()[len(old.Log())-1].ID
		stranger := w.NewUser()
		stranger.Start(stranger.ScriptedAgent(), "#say private").Reply()

		live, err := w.Owner.Open(t.Context(), http.MethodGet, "/api/events/stream?streams=stage", nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer live.Body.Close()
		one, two := w.Owner.Start(w.agent, "#chunks 200"), old.Send("#chunks 200")

		lines := bufio.NewScanner(live.Body)
		lines.Scan()
		equal(t, lines.Text(), ": connected")
		var ended, signals int
		for (ended < 2 || signals == 0) && lines.Scan() {
			ended += strings.Count(lines.Text(), `"stage":"turn","state":"done"`)
			signals += strings.Count(lines.Text(), "event: conversations")
		}
		equal(t, ended, 2)

		said, ended := map[string]string{}, 0
		for event, err := range w.Owner.StreamAll(t.Context(), client.EventQuery{After: cursor, Blocks: true}) {
			if err != nil || event.ID <= cursor {
				t.Fatalf("after %d came %d, %v", cursor, event.ID, err)
			}
			if cursor = event.ID; len(event.Blocks) > 0 {
				said[event.ConversationID] += event.Blocks[0].Body
			}
			if event.EndsTurn() {
				if ended++; ended == 2 {
					break
				}
			}
		}
		equal(t, len(said), 2)
		equal(t, said[one.ID]+said[two.ID], script.AllChunks(200)+script.AllChunks(200))
	})
}
