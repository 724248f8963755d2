package comms_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"fountain/internal/server/servertest"
	"fountain/internal/testkit/scriptedagent"
)

func TestMain(m *testing.M) {
	scriptedagent.RunIfAsked()
	m.Run()
}

type object = servertest.Object

var myPhone = object{"prompt_from_number": "(555) 000-1111"}

func TestAContactIsAllOrNothing(t *testing.T) {
	p := startProviders(t)
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		ada, bo := s.Hire("ada"), s.Hire("bo")
		ada.Post(ada.At("/contact"), myPhone).IsError(404, "team_comms_not_enabled")
		s.Env["FEATURE_FLAGS_ON"] = "team_comms"
		s.Restart()
		ada.Get("/api/team/comms").Has("data", `{"enabled":true,"configured":false}`)
		ada.Post(ada.At("/contact"), myPhone).IsError(503, "team_comms_not_configured")
		maps.Copy(s.Env, p.env())
		s.Restart()

		ada.Post(ada.At("/contact"), object{"prompt_from_number": "12"}).IsError(422, "validation_failed")
		for pattern, channel := range map[string]string{"POST /v0/inboxes": "email", "POST /v1/numbers": "phone"} {
			p.fail(pattern)
			ada.Post(ada.At("/contact"), myPhone).IsError(424, "provider_error").Has("channel", channel).Says("slow down")
			p.awaitHeld(t, 0)
		}
		p.fail("DELETE /v1/agents/{id}")
		ada.Post(ada.At("/contact"), myPhone).Is(201).Has("data.contact.prompt_from_number", "+15550001111")
		ada.Post(ada.At("/contact"), myPhone).IsError(409, "contact_already_provisioned")
		bo.Post(bo.At("/contact"), myPhone).IsError(402, "contact_limit_reached").Has("count", "1").Has("limit", "1")
		ada.Call("PATCH", ada.At("/contact"), object{"prompt_from_number": "0044 (0)20 7946 0000"}).Has("data.contact.prompt_from_number", "+442079460000")
		ada.Call("DELETE", ada.At("/contact"), nil).IsError(424, "provider_error")
		p.fail("")
		ada.Call("DELETE", ada.At("/contact"), nil).Is(204)
		p.awaitHeld(t, 0)

		bo.Post(bo.At("/contact"), myPhone).Is(201)
		bo.Call("DELETE", bo.At(""), nil).Is(204)
		p.awaitHeld(t, 0)
		ada.Post(ada.At("/contact"), myPhone).Is(201)
		ada.Call("DELETE", "/api/account", object{"confirm": s.Owner.Email}).Is(200)
		p.awaitHeld(t, 0)
	})
}

func TestTheSevenTools(t *testing.T) {
	p := startProviders(t)
	s := servertest.StartSQLite(t, p.env())
	const secret = "a-value-to-hide"
	env := s.Owner.Make("environments")
	s.Owner.Post("/api/environments/"+env+"/secrets", object{"key": "S", "value": secret}).Is(201)
	ada := s.Hire("ada", object{"environment_id": env})
	ada.Inside().Post("/api/mcp/team-comms/"+ada.ID, "{}").IsError(404, "not_found")
	contact := ada.Post(ada.At("/contact"), myPhone)
	if reply := ada.Message("#session").Reply(); !strings.Contains(reply, "fountain-comms") || strings.Contains(reply, "-key") {
		t.Errorf("the session is %s", reply)
	}

	tool := func(name string, arguments object) servertest.Response {
		return ada.Tool("team-comms", name, arguments)
	}
	tool("my_contact_info", nil).Has("email", contact.String("data.contact.email")).Has("phone", contact.String("data.contact.phone"))
	tool("email_send", object{"to": []string{"kim@example.com"}, "subject": "private", "text": "It is " + secret}).Has("thread_id", "t2")
	p.expectSent(t, "It is [REDACTED]")
	tool("email_list", object{"from": "KIM@"}).Has("count", "1").Has("messages.0.message_id", "<a/b@c>")
	tool("email_get", object{"message_id": "<a/b@c>"}).Has("text", "Hello")
	tool("email_get", object{"message_id": ".."}).Is(422)
	tool("email_reply", object{"message_id": "<a/b@c>", "text": "private"}).Has("message_id", "m3")
	p.expectSent(t, "<a/b@c>")
	tool("sms_send", object{"to": "555.000.2222", "body": "private"}).Has("status", "queued")
	p.expectSent(t, `"to_number":"+15550002222"`)
	tool("sms_list", nil).Has("messages.0.from", "+15550001111").Has("has_more", "true")
	if trail := ada.Get("/api/audit?action_prefix=team.contact.sent").Has("data.#", "3").Body; strings.Contains(trail, "private") {
		t.Errorf("the audit trail has content: %s", trail)
	}
	p.fail("POST /v1/messages")
	tool("sms_send", object{"to": "+15550002222", "body": "again"}).Is(422).Says("slow down")
}

func TestTextsBecomePromptsOnce(t *testing.T) {
	p := startProviders(t)
	servertest.Each(t, p.env(), func(t *testing.T, s *servertest.Server) {
		ada := s.Hire("ada")
		number := ada.Post(ada.At("/contact"), myPhone).String("data.contact.phone")
		deliver := func(id, body, secret string, at time.Time) servertest.Response {
			mac := hmac.New(sha256.New, []byte(secret))
			fmt.Fprintf(mac, "%d.%s", at.Unix(), body)
			return s.Anonymous.Call("POST", "/api/webhooks/agentphone", body,
				"X-Webhook-ID", id, "X-Webhook-Timestamp", fmt.Sprint(at.Unix()), "X-Webhook-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		}
		count := 0
		event := func(from, message string) string {
			count++
			return fmt.Sprintf(`{"event":"agent.message","channel":"sms","data":{"messageId":"m%d","from":%q,"to":%q,"message":%q,"direction":"inbound"}}`, count, from, number, message)
		}
		text := func(message string) servertest.Response {
			body := event("+15550001111", message)
			return deliver(fmt.Sprint(count), body, webhookSecret, time.Now()).Is(200)
		}

		first := event("+15550001111", "#hang")
		deliver("a", first, "wrong", time.Now()).IsError(401, "invalid_signature")
		deliver("a", first, webhookSecret, time.Now().Add(-6*time.Minute)).IsError(401, "invalid_signature")
		deliver("a", first, webhookSecret, time.Now()).Has("status", "prompted")
		s.Restart()
		deliver("a", event("+15550001111", "same delivery"), webhookSecret, time.Now()).Has("status", "duplicate")
		deliver("b", first, webhookSecret, time.Now().Add(time.Minute)).Has("status", "duplicate")
		deliver("c", event("+15559999999", "a stranger"), webhookSecret, time.Now()).Has("status", "ignored")
		deliver("d", `{"event":"agent.message","channel":"voice"}`, webhookSecret, time.Now()).Has("hangup", "true")

		text(" Stop. ").Has("status", "opted_out")
		p.expectSent(t, "opted out")
		text("dropped").Has("status", "ignored")
		ada.Tool("team-comms", "sms_send", object{"to": "5550001111", "body": "hi"}).Is(422).Says("STOP")
		text("help").Has("status", "help")
		p.expectSent(t, "Reply STOP")
		text("START").Has("status", "opted_in")
		text("stop the build, please").Has("status", "prompted")
		ada.Get(ada.Path("/queue")).Has("data.#", "1").Says("sms_send").Says("stop the build")
		ada.Read().Has("data.turn_count", "1")
	})
}
