package api_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"fountain/docs"
	"fountain/internal/mail/mailtest"
	"fountain/internal/server/servertest"
	"fountain/internal/webhook"
)

func loopbackWebhooks() servertest.Env {
	return servertest.Env{"WEBHOOK_ALLOW_HTTP": "true", "WEBHOOK_ALLOW_PRIVATE": "127.0.0.1"}
}

// receiver is an endpoint that answers with status, or with 0 never answers.
type receiver struct {
	t      *testing.T
	url    string
	status atomic.Int32
	calls  chan call
}

type call struct {
	header http.Header
	body   string
}

func newReceiver(t *testing.T, status int32) *receiver {
	r := &receiver{t: t, calls: make(chan call, 1000)}
	r.status.Store(status)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		status := r.status.Load()
		if r.calls <- (call{req.Header, string(body)}); status == 0 {
			<-req.Context().Done()
			return
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(int(status))
		io.WriteString(w, "\x00\xff"+strings.Repeat("é", 3000))
	}))
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	r.url = listener.URL + "/hook"
	return r
}

func (r *receiver) register(user *servertest.User, filters ...string) (path, secret string) {
	made := user.Post("/api/webhooks", object{"url": r.url, "event_types": append([]string{}, filters...)}).Is(201)
	return "/api/webhooks/" + made.String("data.id"), made.String("secret")
}

func (r *receiver) next() call {
	r.t.Helper()
	select {
	case c := <-r.calls:
		return c
	case <-time.After(time.Minute):
		r.t.Fatal("no webhook came")
		return call{}
	}
}

func (c call) at(path string) string { return gjson.Get(c.body, path).String() }

func signatureOf(secret string, at int64, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d.%s", at, body)
	return fmt.Sprintf("t=%d,v1=%x", at, mac.Sum(nil))
}

func (c call) isSignedWith(secret string) bool {
	var at int64
	_, err := fmt.Sscanf(c.header.Get("Fountain-Signature"), "t=%d,", &at)
	return err == nil && time.Since(time.Unix(at, 0)) < 5*time.Minute && c.header.Get("Fountain-Signature") == signatureOf(secret, at, c.body)
}

func TestAWebhooksLife(t *testing.T) {
	servertest.Each(t, loopbackWebhooks(), func(t *testing.T, s *servertest.Server) {
		user, hook, everything := s.NewUser(), newReceiver(t, 200), newReceiver(t, 204)
		agent := user.ScriptedAgent()
		user.Start(agent, "before there is any endpoint").Reply()
		path, secret := hook.register(user)
		everything.register(user, "*")
		newReceiver(t, 200).register(s.Owner, "*")
		user.Get(path).Has("data.event_types", `["conversation.turn.done","conversation.turn.failed","conversation.provision.failed"]`)
		if list := user.Get("/api/webhooks").Has("data.#", "2").Body; strings.Contains(list, "whsec_") || len(secret) != len("whsec_")+43 {
			t.Errorf("the secret is %s, and the list %s", secret, list)
		}

		talk := user.Start(agent, "private words", object{"labels": object{"ticket": "42"}})
		talk.Reply()
		done, got := talk.AwaitStage("turn/done"), hook.next()
		want := fmt.Sprintf(`["%d","conversation.turn.done",%q,%q,null,"idle","turn","done",%q,{"ticket":"42"}]`, done.ID, talk.ID, agent, talk.TurnID)
		if fields := got.at("[id,type,data.conversation_id,data.agent_id,data.parent_conversation_id,data.status,data.stage,data.state,data.turn_id,data.labels]"); fields != want ||
			!got.isSignedWith(secret) || strings.Contains(got.body, "private") || got.header.Get("Fountain-Event-Id") != got.at("id") ||
			got.header.Get("Fountain-Event-Type") != got.at("type") || got.header.Get("Fountain-Delivery-Attempt") != "1" || got.header.Get("User-Agent") != "Fountain-Webhooks/1" {
			t.Errorf("got %v\nwant %s", got, want)
		}
		talk.Post(talk.Path("/terminate"), nil).Is(204)
		for range talk.Log("stage") {
			user.Call("PATCH", path, object{"event_types": []string{everything.next().at("type")}}).Is(200) // each is in the catalogue
		}

		rotated := user.Post(path+"/rotate-secret", nil).Is(200).String("secret")
		user.Post(path+"/test", nil).Is(202).Has("event_type", "webhook.test")
		if test := hook.next(); !test.isSignedWith(rotated) || test.isSignedWith(secret) || "/api/webhooks/"+test.at("data.endpoint_id") != path {
			t.Errorf("got %v", test)
		}
		awaitCount(t, s, 0, "SELECT count(*) FROM webhook_messages")
		newest := user.Get(path+"/deliveries?limit=1").Has("data.#", "1").Has("data.0.response_body", strings.Repeat("é", 2047)).String("data.0.id")
		first := user.Get(path+"/deliveries?before="+newest).Has("data.#.[attempt,status_code,error]", "[[1,200,null]]").String("data.0.id")
		user.Post(path+"/deliveries/"+first+"/redeliver", nil).Is(202)
		if again := hook.next(); again.body != got.body {
			t.Errorf("redelivered %s", again.body)
		}
		for _, request := range []string{"GET ", "PATCH ", "DELETE ", "POST /rotate-secret", "POST /test", "GET /deliveries", "POST /deliveries/" + first + "/redeliver"} {
			method, rest, _ := strings.Cut(request, " ")
			s.Owner.Call(method, path+rest, "{}").IsError(404, "not_found")
		}
		awaitCount(t, s, 0, "SELECT count(*) FROM webhook_messages")
		awaitCount(t, s, 0, "SELECT count(*) FROM webhook_deliveries WHERE user_id = $1", s.Owner.ID)

		s.Exec("UPDATE webhook_deliveries SET inserted_at = 1 WHERE id = $1", first)
		upkeep(t, s)
		user.Get(path+"/deliveries").Has("data.#", "2")
		user.Call("DELETE", path, nil).Is(204)
		user.Get("/api/audit?action_prefix=webhook_endpoint.&limit=2").Has("data.#.action", `["webhook_endpoint.deleted","webhook_endpoint.secret_rotated"]`)
	})
}

func TestAFailingEndpointIsRetriedAcrossRestartsAndThenDisabled(t *testing.T) {
	eachWithMail(t, loopbackWebhooks(), func(t *testing.T, s *servertest.Server, inbox *mailtest.Server) {
		hook := newReceiver(t, 302)
		path, _ := hook.register(s.Owner, "conversation.turn.*")
		for range 5 {
			s.Owner.Post(path+"/test", nil).Is(202)
		}
		var waited time.Duration
		for attempt := 1; attempt <= 8; attempt++ {
			for range 5 {
				if got := hook.next().header.Get("Fountain-Delivery-Attempt"); got != strconv.Itoa(attempt) {
					t.Fatalf("attempt %d says %s", attempt, got)
				}
			}
			awaitCount(t, s, 5*attempt, "SELECT count(*) FROM webhook_deliveries")
			waited += time.Duration(s.Count("SELECT coalesce(max(due_at) - (SELECT max(inserted_at) FROM webhook_deliveries), 0) FROM webhook_messages")) * time.Microsecond
			if s.Exec("UPDATE webhook_messages SET due_at = 1"); attempt == 2 {
				s.Restart()
			} else {
				upkeep(t, s)
			}
		}
		if waited < 23*time.Hour || waited > 25*time.Hour {
			t.Errorf("the retries span %v", waited)
		}
		s.Owner.Get(path).Has("data.status", "disabled").Has("data.consecutive_failures", "5")
		s.Owner.Get(path+"/deliveries").Has("data.0.error", "status 302: redirects are not followed")
		inbox.Next(s.Owner.Email)

		hook.status.Store(200)
		s.Owner.Start(s.Owner.ScriptedAgent(), "missed").Reply()
		awaitCount(t, s, 42, "SELECT count(*) FROM webhook_deliveries")
		missed := s.Owner.Get(path + "/deliveries").String(`data.#(event_type=="conversation.turn.done").id`)
		s.Owner.Call("PATCH", path, `{"status":"active"}`).Has("data.[consecutive_failures,disabled_at,disabled_reason]", "[0,null,null]")
		s.Owner.Post(path+"/deliveries/"+missed+"/redeliver", nil).Is(202)
		if got := hook.next(); got.at("type") != "conversation.turn.done" || len(hook.calls) != 0 {
			t.Errorf("got %v, and %d more", got, len(hook.calls))
		}
	})
}

func TestADeadEndpointDelaysNoOtherAndLosesNothingInARestart(t *testing.T) {
	s := servertest.StartSQLite(t, loopbackWebhooks())
	dead, live := newReceiver(t, 0), newReceiver(t, 200)
	deadPath, _ := dead.register(s.Owner)
	livePath, _ := live.register(s.Owner)
	const waiting = 100
	for range waiting {
		s.Owner.Post(deadPath+"/test", nil).Is(202)
	}
	dead.next()
	s.Owner.Post(livePath+"/test", nil).Is(202)
	if live.next(); len(dead.calls) >= waiting-1 {
		t.Error("the live endpoint waited for the dead one's events")
	}
	dead.status.Store(200)
	s.Restart()
	awaitCount(t, s, waiting+1, "SELECT count(DISTINCT event_id) FROM webhook_deliveries WHERE status_code = 200")
}

func TestPrivateAddressesAreRefusedOnSaveAndAgainWhenDialled(t *testing.T) {
	s := servertest.StartSQLite(t, loopbackWebhooks())
	hook := newReceiver(t, 200)
	path, _ := hook.register(s.Owner)
	s.Env["WEBHOOK_ALLOW_PRIVATE"] = ""
	s.Restart()
	s.Owner.Post(path+"/test", nil).Is(202)
	awaitCount(t, s, 1, "SELECT count(*) FROM webhook_deliveries WHERE error LIKE '%127.0.0.1 is not a public address%'")
	if len(hook.calls) != 0 {
		t.Error("it was called")
	}
	for _, url := range []string{hook.url, strings.Replace(hook.url, "127.0.0.1", "LocalHost", 1), strings.Replace(hook.url, "127.0.0.1", "[::ffff:127.0.0.1]", 1)} {
		if problem := s.Owner.Call("PATCH", path, object{"url": url}).Is(422).String("errors.url.0"); !strings.Contains(problem, "WEBHOOK_ALLOW_PRIVATE") {
			t.Errorf("%s: %s", url, problem)
		}
	}
}

func TestWebhookRefusals(t *testing.T) {
	s := servertest.StartSQLite(t, servertest.Env{"WEBHOOK_ALLOW_PRIVATE": "127.0.0.1"})
	plain := newReceiver(t, 200).url
	secure := strings.Replace(plain, "http:", "https:", 1)
	for _, url := range []any{nil, "", "nope", plain, strings.Replace(secure, "//", "//u:p@", 1), secure + strings.Repeat("x", 2000), secure + "\r\nX: y"} {
		s.Owner.Post("/api/webhooks", object{"url": url}).Is(422).Has("errors.@keys", `["url"]`)
	}
	s.Owner.Post("/api/webhooks", "{}").Is(422).Has("errors.url.0", "can't be blank")
	for _, filter := range []string{"conversation.*", "conversation.turn.nope", "* x", ""} {
		s.Owner.Post("/api/webhooks", object{"url": secure, "event_types": []string{filter}, "status": "on"}).Is(422).Has("errors.@keys", `["event_types","status"]`)
	}
	for range 20 {
		s.Owner.Post("/api/webhooks", object{"url": secure}).Is(201)
	}
	s.Owner.Post("/api/webhooks", object{"url": secure}).IsError(422, "webhook_limit_reached")
	s.Env["WEBHOOKS_ENABLED"] = "false"
	s.Restart()
	s.Owner.Get("/api/webhooks").IsError(404, "webhooks_disabled")
}

func TestTheManualListsEveryWebhookEvent(t *testing.T) {
	page, _ := docs.Pages.ReadFile("webhooks.md")
	for _, family := range webhook.Catalogue {
		if row := "| `" + family.Name + "` | " + strings.Join(family.States, ", ") + " |"; !strings.Contains(string(page), row) {
			t.Errorf("docs/webhooks.md lacks the row %s", row)
		}
	}
}
