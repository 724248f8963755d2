package comms_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"fountain/internal/server/servertest"
)

const webhookSecret = "whsec-made-up"

// providers is AgentMail and AgentPhone, as their documents describe them.
type providers struct {
	url string

	mu sync.Mutex
	// held maps each inbox, persona and number to the persona that it needs, if any.
	held    map[string]string
	made    int
	failing string // the pattern that answers 429
	sent    []string
}

func startProviders(t *testing.T) *providers {
	p := &providers{held: map[string]string{}}
	routes := http.NewServeMux()
	// Each handler gets the body, once the key and the required fields are there, and returns a status and JSON.
	handle := func(pattern, required string, handler func(*http.Request, gjson.Result) (int, string)) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			p.mu.Lock()
			defer p.mu.Unlock()
			raw, _ := io.ReadAll(r.Body)
			body, key := gjson.ParseBytes(raw), map[bool]string{true: "mail-key", false: "phone-key"}[strings.Contains(pattern, "/v0/")]
			status, answer := 0, ""
			for field := range strings.FieldsSeq(required) {
				if body.Get(field).String() == "" {
					status, answer = 422, `{"detail":[{"msg":"missing `+field+`"}]}`
				}
			}
			_, exists := p.held[r.PathValue("id")]
			switch {
			case r.Header.Get("Authorization") != "Bearer "+key:
				status, answer = 401, `{"message":"bad key"}`
			case p.failing == pattern:
				status, answer = 429, `{"detail":"slow down"}`
			case r.PathValue("id") != "" && !exists:
				status, answer = 404, `{"message":"not found"}`
			case status == 0:
				status, answer = handler(r, body)
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, answer)
		})
	}
	create := func(format, needs string) string {
		p.made++
		id := fmt.Sprintf(format, p.made)
		p.held[id] = needs
		return id
	}
	release := func(r *http.Request, _ gjson.Result) (int, string) {
		for _, needs := range p.held {
			if needs == r.PathValue("id") {
				return 409, `{"detail":"a number is attached"}`
			}
		}
		delete(p.held, r.PathValue("id"))
		return 200, "{}"
	}
	send := func(answer string) func(*http.Request, gjson.Result) (int, string) {
		return func(r *http.Request, body gjson.Result) (int, string) {
			if _, ours := p.held[body.Get("number_id").Str]; !ours && r.PathValue("id") == "" {
				return 404, `{"detail":"no such number"}`
			}
			p.sent = append(p.sent, r.PathValue("message")+body.Raw)
			return 200, answer
		}
	}
	answer := func(text string) func(*http.Request, gjson.Result) (int, string) {
		return func(*http.Request, gjson.Result) (int, string) { return 200, text }
	}
	handle("POST /v0/inboxes", "client_id", func(_ *http.Request, body gjson.Result) (int, string) {
		if !regexp.MustCompile(`^[A-Za-z0-9._~-]+$`).MatchString(body.Get("client_id").Str) {
			return 400, `{"message":"bad client_id"}`
		}
		return 200, fmt.Sprintf(`{"inbox_id":%q,"email":%[1]q}`, create("mate%d@agentmail.example", ""))
	})
	handle("POST /v1/agents", "name voiceMode", func(*http.Request, gjson.Result) (int, string) {
		return 200, fmt.Sprintf(`{"id":%q}`, create("persona%d", ""))
	})
	handle("POST /v1/numbers", "country agentId", func(_ *http.Request, body gjson.Result) (int, string) {
		id := create("number%d", body.Get("agentId").Str)
		return 200, fmt.Sprintf(`{"id":%q,"phoneNumber":"+1555010%04d","status":"active"}`, id, p.made)
	})
	for _, kind := range []string{"/v0/inboxes", "/v1/agents", "/v1/numbers"} {
		handle("DELETE "+kind+"/{id}", "", release)
	}
	handle("POST /v0/inboxes/{id}/messages/send", "to.0 subject text", send(`{"message_id":"m2","thread_id":"t2"}`))
	handle("POST /v0/inboxes/{id}/messages/{message}/reply", "text", send(`{"message_id":"m3","thread_id":"t1"}`))
	handle("GET /v0/inboxes/{id}/messages", "", answer(`{"count":2,"messages":[{"message_id":"<a/b@c>","from":"Kim <kim@example.com>","to":["me"]},{"from":"other"}]}`))
	handle("GET /v0/inboxes/{id}/messages/{message}", "", answer(`{"message_id":"<a/b@c>","extracted_text":"Hello"}`))
	handle("POST /v1/messages", "number_id to_number body", send(`{"id":"s1","status":"queued"}`))
	handle("GET /v1/numbers/{id}/messages", "", answer(`{"data":[{"id":"s0","from_":"+15550001111","body":"Hi","receivedAt":"2027-01-01T00:00:00Z"}],"hasMore":true}`))

	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *providers) env() servertest.Env {
	return servertest.Env{
		"FEATURE_FLAGS_ON": "team_comms", "TEAM_CONTACT_CEILING": "1", "AGENTPHONE_WEBHOOK_SECRET": webhookSecret,
		"AGENTMAIL_API_KEY": "mail-key", "AGENTMAIL_BASE_URL": p.url, "AGENTPHONE_API_KEY": "phone-key", "AGENTPHONE_BASE_URL": p.url,
	}
}

func (p *providers) fail(pattern string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failing = pattern
}

func (p *providers) awaitHeld(t *testing.T, count int) {
	t.Helper()
	servertest.Eventually(t, fmt.Sprint(count, " things are held"), func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.held) == count
	})
}

// expectSent checks the newest thing that was sent.
func (p *providers) expectSent(t *testing.T, phrase string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.sent[len(p.sent)-1]; !strings.Contains(last, phrase) {
		t.Errorf("%q is not in %s", phrase, last)
	}
}
