package team_test

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/store/storetest"
	"fountain/internal/testkit/scriptedagent"
)

func TestMain(m *testing.M) {
	scriptedagent.RunIfAsked()
	m.Run()
}

type object = servertest.Object

func TestATeammatesLife(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		ada := s.Hire("ada")
		ada.Get(ada.At("")).Has("data.presence.label", "ready · waiting for a turn").Has("data.preview", "null").Has("data.unread", "false")
		ada.Post("/api/team", object{"agent_id": ada.AgentID, "name": "ignored"}).Is(200).Has("data.name", "ada")
		ada.Call("PATCH", ada.At(""), object{"name": " Ada "}).Is(200).Has("data.name", "Ada")
		s.NewUser().Get(ada.At("")).IsError(404, "not_found")

		ada.Message("#shell echo kept > f\n#hang").AwaitText("kept")
		ada.Get("/api/team").Has("data.0.presence.state", "working").Has("data.0.preview.kind", "typing")
		ada.Post(ada.At("/messages"), object{"prompt": "more"}).IsError(400, "conversation_busy")
		ada.Post(ada.At("/conversations"), nil).IsError(400, "conversation_busy")
		send := func() servertest.Response {
			return ada.Call("POST", ada.At("/messages"), object{"prompt": "#say later", "queue": true}, "Idempotency-Key", "k")
		}
		ada.Follow(send())
		send().Has("turn_id", ada.TurnID)
		ada.Post(ada.Path("/interrupt"), nil).Is(204)
		ada.Reply()
		ada.Get("/api/team").Has("data.0.preview", `{"kind":"them","text":"later"}`).Has("data.0.unread", "true").Has("data.0.last_turn.turn_number", "2")

		first := *ada.Talk
		ada.Post(ada.At("/conversations"), nil).Is(201).Has("data.name", "Ada").Has("data.conversation.sandbox_id", first.Read().String("data.sandbox_id"))
		if released := first.AwaitStage("terminate/done"); released.StageData().Event != "released" {
			t.Errorf("the old thread ended with %s", released.Data)
		}
		if reply := ada.Message("#shell cat f\n#recall").Reply(); !strings.Contains(reply, "kept") || strings.Contains(reply, "later") {
			t.Errorf("after starting over it says %q", reply)
		}

		ada.Post(ada.Path("/terminate"), nil).Is(204)
		ada.Get(ada.At("")).Has("data.presence.state", "offline")
		ada.Message("#shell ls f || true").Reply()
		ada.Get(ada.At("/conversations")).Has("data.#.current", "[true,false,false]").Has("data.0.title", "Ada")
		ada.Call("PATCH", ada.At(""), object{"name": nil}).Has("data.name", "ada")

		ada.Call("DELETE", ada.At(""), nil).Is(204)
		ada.Read().Has("data.status", "terminated").Has("data.channel_id", "null")
		ada.Post(ada.At("/messages"), object{"prompt": "hello"}).IsError(404, "not_found")
		ada.Get("/api/audit?action_prefix=team.").Has("data.#.action", `["team.member.removed","team.renamed","team.conversation.rotated","team.renamed","team.member.added"]`)

		leaver := s.Hire("leaver")
		leaver.Call("DELETE", "/api/agents/"+leaver.AgentID, nil).Is(204)
		leaver.Read().Has("data.status", "terminated")
		leaver.Get("/api/team").Has("data.#", "0")
	})
}

func TestTheStreamFollowsTheTeamAlone(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		stream, err := s.Owner.Open(t.Context(), "GET", "/api/team/stream?blocks=true", nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Body.Close()
		s.Owner.Start(s.Owner.ScriptedAgent(), "#say outsider").Reply()
		ada := s.Hire("ada")
		ada.Post(ada.At("/schedules"), object{"cron": "@yearly", "prompt": "hi"}).Is(201)
		ada.Message("#say insider")
		wanted := map[string]bool{"event: team": true, "event: schedule": true, `"body":"insider"}],"conversation_id":"` + ada.ID + `","agent_id":"` + ada.AgentID: true}
		for lines := bufio.NewScanner(stream.Body); len(wanted) > 0; {
			if !lines.Scan() || strings.Contains(lines.Text(), "outsider") {
				t.Fatalf("got %q, with %v still to come", lines.Text(), wanted)
			}
			for phrase := range wanted {
				if strings.Contains(lines.Text(), phrase) {
					delete(wanted, phrase)
				}
			}
		}
	})
}

func TestTeammatesFindMessageAndAwaitEachOther(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		lead, engineer := s.Hire("lead"), s.Hire("backend engineer", object{"description": "Writes Go, and handles support"})
		s.Hire("backend tester")
		tool := func(name string, arguments object) servertest.Response { return lead.Tool("team", name, arguments) }
		lead.Inside().Post("/api/mcp/team/"+lead.ID, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Has("result.tools.#", "5")
		lead.Inside().Post("/api/mcp/team/"+lead.ID, `{"jsonrpc":"2.0","method":"notifications/initialized"}`).Is(202)
		tool("list_teammates", nil).Has("#(is_you==true).name", "lead").Has("#", "3")
		for _, query := range []string{"the engineer", "whoever handles support", "BACKEND ENGINEER", engineer.AgentID} {
			tool("get_teammate", object{"query": query}).Has("agent_id", engineer.AgentID)
		}
		tool("get_teammate", object{"query": "backend"}).Has("ambiguous.#", "2")
		tool("get_teammate", object{"query": "plumber"}).Is(422).Says("No teammate")
		tool("get_teammate", nil).Is(422).Says("query")
		tool("no_such_tool", nil).Is(422)
		tool("send_to_teammate", object{"teammate": "lead", "message": "hi"}).Is(422).Says("is you")
		tool("send_to_teammate", object{"teammate": "backend", "message": "hi"}).Is(422).Says("ambiguous")

		tool("send_to_teammate", object{"teammate": "engineer", "message": "#hang"}).Has("turn", "1").Has("conversation_id", engineer.ID)
		tool("send_to_teammate", object{"teammate": "engineer", "message": "again"}).Is(422).Says("busy")
		tool("send_to_teammate", object{"teammate": "engineer", "message": "#sleep 200ms\n#say second", "queue": true}).Has("turn", "2")
		tool("wait_for_teammate", object{"teammate": "engineer", "timeout_seconds": 1}).Has("timed_out", "true")
		engineer.Post(engineer.Path("/interrupt"), nil).Is(204)
		tool("wait_for_teammate", object{"teammate": "engineer"}).Has("done", "true").Has("turn.reply", "second").Says(`from your teammate \"lead\"`)
		tool("wait_for_teammate", object{"teammate": "engineer", "since_turn": 0}).Has("turn.status", "interrupted")
		tool("read_teammate", object{"teammate": "engineer", "limit": 1}).Has("turns.#.turn", "[2]")
	})
}

func TestTwoWhoWaitOnEachOtherAreBothTold(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		one, two := s.Hire("one").Message("#hang"), s.Hire("two").Message("#hang")
		answers := make(chan servertest.Response)
		go func() { answers <- one.Tool("team", "wait_for_teammate", object{"teammate": "two"}) }()
		go func() { answers <- two.Tool("team", "wait_for_teammate", object{"teammate": "one"}) }()
		for range 2 {
			(<-answers).Is(422).Says("waiting on each other")
		}
	})
}

func TestTheToolsAreForATeammatesOwnConversation(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		one, two := s.Hire("one"), s.Hire("two")
		outsider := s.Owner.Start(one.AgentID, "#session")
		if reply := outsider.Reply(); !strings.Contains(reply, `"mcpServers":[]`) {
			t.Errorf("off the team, the session is %s", reply)
		}
		if reply := one.Message("#session").Reply(); !strings.Contains(reply, "/api/mcp/team/"+one.ID) || !strings.Contains(reply, "Bearer [REDACTED]") {
			t.Errorf("on the team, the session is %s", reply)
		}
		const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
		one.Inside().Post("/api/mcp/team/"+one.ID, ping).Is(200)
		one.Inside().Post("/api/mcp/team/"+two.ID, ping).IsError(404, "not_found")
		s.Owner.Post("/api/mcp/team/"+one.ID, ping).IsError(404, "not_found")
		s.SandboxToken(s.Owner, outsider.ID, "any").Post("/api/mcp/team/"+outsider.ID, ping).IsError(404, "not_found")
		one.Inside().Get("/api/team").IsError(403, "insufficient_scope")
		joining := object{"agent_id": s.Owner.ScriptedAgent(), "channel_id": "fountain:team"}
		s.SandboxToken(s.Owner, outsider.ID, "any").Post("/api/conversations", joining).Is(422).Has("errors.channel_id.0", "is reserved")
	})
}

func TestAManifestMakesTeammatesAndSchedules(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	apply := func(cron string) servertest.Response {
		return s.Owner.Post("/api/apply", object{"resources": []object{
			{"kind": "Schedule", "name": "nightly", "spec": object{"agent": "worker", "cron": cron, "prompt": "date", "one_off": true, "vault": "keys"}},
			{"kind": "Teammate", "name": "Wren", "spec": object{"agent": "worker", "vault": "keys"}},
			{"kind": "Teammate", "name": "nobody", "spec": object{}},
			{"kind": "Agent", "name": "worker", "spec": object{"runtime": "shell"}},
			{"kind": "Vault", "name": "keys", "spec": object{}},
		}})
	}
	apply("@daily").Has("data.results.#.action", `["created","created","created","error","created"]`)
	apply("@weekly").Has("data.results.#.action", `["updated","updated","updated","error","updated"]`)
	s.Owner.Get("/api/team").Has("data.#.name", `["Wren"]`)
	s.Owner.Get("/api/team/schedules").Has("data.#.cron", `["@weekly"]`)
}

// fill gives the owner teammates that have had many turns.
func fill(s *servertest.Server, mates, turns int) {
	for i := range mates {
		mate := s.Hire(fmt.Sprint("mate ", i))
		s.Write(s.Owner.ID, func(ctx context.Context, tx *store.Tx) error {
			_, err := tx.SQL().ExecContext(ctx, `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < CAST($3 AS INTEGER))
				INSERT INTO turns (id, user_id, conversation_id, turn_number, status, origin, image_count, after_event_id, inserted_at, prompt, reply)
				SELECT CAST($2 AS TEXT) || CAST(i AS TEXT), $1, $2, i, 'completed', 'user', 0, 0, 1, $4, $4 FROM n`, s.Owner.ID, mate.ID, turns, strings.Repeat("word ", 100))
			return err
		})
		s.Exec("UPDATE conversations SET turn_count = $1, status = 'idle' WHERE id = $2", turns, mate.ID)
	}
}

type counted struct {
	db.DBTX
	queries int
}

func (c *counted) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	c.queries++
	return c.DBTX.QueryContext(ctx, query, args...)
}

func (c *counted) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	c.queries++
	return c.DBTX.QueryRowContext(ctx, query, args...)
}

func TestTheRosterTakesFourQueries(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		fill(s, 6, 3)
		conn := &counted{DBTX: s.Store.SQL()}
		mates, err := s.API.Team.Roster(t.Context(), db.New(conn), s.Owner.ID)
		if err != nil || len(mates) != 6 || mates[5].LastTurn.TurnNumber != 3 || conn.queries != 4 {
			t.Errorf("got %d teammates in %d queries: %v", len(mates), conn.queries, err)
		}
	})
}

func BenchmarkARosterOfAHundredWithAThousandTurnsEach(b *testing.B) {
	for name, url := range map[string]string{"sqlite": "", "postgres": storetest.PostgresURL(b)} {
		b.Run(name, func(b *testing.B) {
			s := servertest.Start(b, store.Config{DataDir: b.TempDir(), DatabaseURL: url}, servertest.Env{"SANDBOX_FLEET_CEILING": "200"})
			fill(s, 100, 1000)
			for b.Loop() {
				mates, err := s.API.Team.Roster(b.Context(), s.Store.Read(), s.Owner.ID)
				if _, unfit := json.Marshal(client.Data[[]client.Teammate]{Data: mates}); err != nil || unfit != nil || len(mates) != 100 {
					b.Fatal(err, unfit)
				}
			}
		})
	}
}
