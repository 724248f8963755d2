package schedule_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"fountain/internal/mail/mailtest"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/scriptedagent"
)

func TestMain(m *testing.M) {
	scriptedagent.RunIfAsked()
	m.Run()
}

type object = servertest.Object

// setClock moves the schedules' clock, and has three nodes' worth of schedulers look at once.
func setClock(t *testing.T, s *servertest.Server, to string) {
	now, err := time.Parse(time.DateTime, to)
	if err != nil {
		t.Fatal(err)
	}
	s.Clock.Store(&now)
	var nodes sync.WaitGroup
	for range 3 {
		nodes.Go(func() {
			if err := s.API.Schedules.Tick(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	nodes.Wait()
}

func awaitIdle(t *testing.T, s *servertest.Server) {
	servertest.Eventually(t, "every run has ended", func() bool { return s.Count("SELECT count(*) FROM schedule_runs") == 0 })
}

func TestEachTimeRunsOnceAndDowntimeRunsOnce(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		setClock(t, s, "2028-02-28 12:00:00")
		ada := s.Hire("ada")
		made := ada.Post(ada.At("/schedules"), object{"cron": "0 9 * * *", "timezone": "Europe/Berlin", "prompt": "private words"}).Is(201)
		at := ada.At("/schedules/" + made.Has("data.next_run_at", "2028-02-29T08:00:00Z").String("data.id"))
		for _, step := range []struct{ now, turns, next string }{
			{"2028-02-29 07:59:59", "0", "2028-02-29T08:00:00Z"},
			{"2028-02-29 08:00:00", "1", "2028-03-01T08:00:00Z"},
			{"2028-02-29 08:00:01", "1", "2028-03-01T08:00:00Z"},
			{"2028-03-25 12:00:00", "2", "2028-03-26T07:00:00Z"},
			{"2028-10-28 07:00:00", "3", "2028-10-29T08:00:00Z"},
		} {
			s.Restart()
			setClock(t, s, step.now)
			awaitIdle(t, s)
			ada.Read().Has("data.turn_count", step.turns)
			ada.Get(at).Has("data.next_run_at", step.next).Has("data.last_error", "null")
		}
		ada.Call("PATCH", at, object{"enabled": false}).Has("data.next_run_at", "null")
		ada.Follow(ada.Post(at+"/run", nil)).Reply()
		if trail := ada.Get("/api/audit?action_prefix=team.schedule.").Has("data.#", "6").Body; strings.Contains(trail, "private") {
			t.Errorf("the audit trail has the prompt: %s", trail)
		}
		ada.Get("/api/team/"+s.Owner.ScriptedAgent()+"/schedules/"+made.String("data.id")).IsError(404, "not_found")
		ada.Call("DELETE", ada.At(""), nil).Is(204)
		ada.Get("/api/team/schedules").Has("data.#", "0")
	})
}

func TestABusyTeammateIsRetriedForHalfAnHour(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		setClock(t, s, "2027-01-01 08:00:00")
		ada := s.Hire("ada").Message("#hang")
		at := ada.At("/schedules/" + ada.Post(ada.At("/schedules"), object{"cron": "0 9 * * *", "prompt": "hi"}).String("data.id"))
		ada.Post(at+"/run", nil).IsError(400, "conversation_busy")
		ada.Get(at).Has("data.last_run_at", "2027-01-01T08:00:00Z").Has("data.last_error", "teammate was busy")
		setClock(t, s, "2027-01-01 09:00:00")
		ada.Get(at).Has("data.next_run_at", "2027-01-01T09:00:00Z")
		setClock(t, s, "2027-01-01 09:30:00")
		ada.Get(at).Has("data.next_run_at", "2027-01-02T09:00:00Z").Has("data.last_error", "teammate was busy")

		setClock(t, s, "2027-01-02 12:00:00") // three hours late, as after downtime
		ada.Post(ada.Path("/interrupt"), nil).Is(204)
		setClock(t, s, "2027-01-02 12:00:30")
		awaitIdle(t, s)
		ada.Read().Has("data.turn_count", "2")
		ada.Get(at).Has("data.last_error", "null")
	})
}

func TestAOneOffRunIsALaunchThatWaitsForRoom(t *testing.T) {
	servertest.Each(t, servertest.Env{"SANDBOX_CAP_CEILING": "1"}, func(t *testing.T, s *servertest.Server) {
		agent, vault := s.Owner.ScriptedAgent(), s.Owner.Make("vaults")
		holder := &servertest.Talk{User: s.Owner, ID: s.Owner.Post("/api/team", object{"agent_id": agent, "vault_id": vault}).String("data.conversation.id")}
		all := "/api/team/" + agent + "/schedules"
		for field, bad := range map[string]object{"cron": {"cron": "0 0 31 4 *"}, "timezone": {"timezone": "Mars/Base"}, "one_off": {"cwd": "/w"}, "cwd": {"one_off": true, "cwd": "w"}} {
			input := object{"cron": "@daily", "prompt": "hi"}
			maps.Copy(input, bad)
			s.Owner.Post(all, input).IsError(422, "validation_failed").Has("errors."+field+".#", "1")
		}
		at := all + "/" + s.Owner.Post(all, object{"cron": "@daily", "prompt": "#say ran", "one_off": true, "labels": object{"by": "cron"}, "terminate_when_done": true}).String("data.id")
		run := (&servertest.Mate{Talk: &servertest.Talk{User: s.Owner}}).Follow(s.Owner.Post(at+"/run", nil))
		s.Owner.Post(at+"/run", nil).IsError(503, "provisioning")
		holder.Post(holder.Path("/terminate"), nil).Is(204)
		run.Reply()
		run.Read().Has("data.labels.by", "cron").Has("data.vault_id", vault).Has("data.channel_id", "null").Has("data.status", "terminated")
	})
}

func TestAScheduleThatKeepsFailingRaisesTheAlarmOnce(t *testing.T) {
	told := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		told <- string(body)
	}))
	defer receiver.Close()
	inbox := mailtest.Start(t)
	s := servertest.StartSQLite(t, inbox.Env(servertest.Env{"WEBHOOK_ALLOW_PRIVATE": "127.0.0.0/8", "WEBHOOK_ALLOW_HTTP": "true"}))
	s.Owner.Post("/api/webhooks", object{"url": receiver.URL, "event_types": []string{"schedule.run.failing"}}).Is(201)
	ada := s.Hire("ada")
	at := ada.At("/schedules/" + ada.Post(ada.At("/schedules"), object{"name": "Digest", "cron": "@daily", "prompt": "#error no credit"}).String("data.id"))
	for range 4 {
		ada.Follow(ada.Post(at+"/run", nil)).Fails("no credit")
	}
	ada.Get(at).Has("data.last_error", "the turn failed: no credit")
	if body := <-told; !strings.Contains(body, `"consecutive_failures":3`) || len(told) > 0 {
		t.Errorf("the webhook had %s, and %d more", body, len(told))
	}
	if mail := inbox.Next(s.Owner.Email); !strings.Contains(mail.Text, `"Digest" has failed 3 times`) || inbox.Unread() > 0 {
		t.Errorf("the mail is %q, with %d more", mail.Text, inbox.Unread())
	}
}
