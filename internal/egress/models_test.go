package egress_test

import (
	"net/http"
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/egress"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/scriptedmodel"
)

func (r *rig) useEndpoint(settings, model string) client.Agent {
	id := r.Post("/api/model-endpoints", settings).Is(201).String("data.id")
	r.Call("PATCH", "/api/agents/"+r.scope.AgentID, map[string]string{"runtime": "opencode", "model": model, "model_endpoint_id": id}).Is(200)
	a, err := r.server.API.Agents.Get(r.Context(), r.server.Store.Read(), r.ID, r.scope.AgentID)
	r.check(err)
	return a.Agent
}

func TestAnAgentGetsOnlyItsOwnVendorsKey(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil))
	r.setModelKey("openai_api_key", token)
	bearer := "Bearer " + egress.Placeholder("OPENAI_API_KEY")
	r.equal("Authorization", r.sent(r.record("api.openai.com"), "https://api.openai.com/v1/models", "Authorization", bearer).Header.Get("Authorization"), bearer)

	r.setModelKey("anthropic_api_key", token)
	r.bind(`{"key":"ANTHROPIC_API_KEY","host":"other.example.com","auth_type":"bearer"}`)
	r.equal("at a host bound to the same name, Authorization", r.sent(r.record("other.example.com"), "https://other.example.com").Header.Get("Authorization"), "")

	r.net.HTTPS("api.anthropic.com", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	_, _, response := r.fetch("https://api.anthropic.com/v1/messages")
	r.equal("after a 401, X-Should-Retry", response.Header.Get("X-Should-Retry"), "false")
}

func TestAnEndpointStandsInForTheVendor(t *testing.T) {
	r := newRig(t, servertest.StartSQLite(t, nil))
	r.setModelKey("openai_api_key", "the-accounts-own")
	r.limit()
	gateway := r.record("llm.example.com")
	r.useEndpoint(`{"name":"g","protocol":"openai_chat","base_url":"https://llm.example.com/compat/","headers":{"X-Team":"blue"}}`, "openai/llama3:8b")
	got := r.sent(gateway, "https://api.openai.com/v1/chat/completions", "Authorization", "Bearer "+egress.Placeholder("OPENAI_API_KEY"))
	r.equal("the request", got.RequestURI+" "+got.Header.Get("X-Team")+" "+got.Header.Get("Authorization"), "/compat/chat/completions blue ")
}

func TestAPrivateEndpointNeedsTheOperator(t *testing.T) {
	model := scriptedmodel.Start(t)
	r := newRig(t, servertest.StartSQLite(t, nil))
	a := r.useEndpoint(`{"name":"g","protocol":"anthropic","base_url":"`+model.URL+`"}`, "anthropic/m")
	if status, body, _ := r.fetch("https://api.anthropic.com/v1/models"); status != 403 || !strings.Contains(body, "SANDBOX_ALLOW_PRIVATE") {
		t.Errorf("got %d %s", status, body)
	}
	r.Post("/api/model-endpoints/"+*a.ModelEndpointID+"/check", nil).IsError(422, "private_address")
	if _, err := r.gateway.Ask(t.Context(), r.ID, a, "hi"); err == nil || len(model.Requests()) > 0 {
		t.Errorf("the model was reached: %v", err)
	}
}

func TestAskAndCheckInEachProtocol(t *testing.T) {
	model := scriptedmodel.Start(t)
	r := newRig(t, servertest.StartSQLite(t, nil), allowLoopback)
	for protocol, provider := range map[string]string{"anthropic": "anthropic", "openai_responses": "openai", "openai_chat": "openai", "gemini": "google"} {
		a := r.useEndpoint(`{"name":"`+protocol+`","protocol":"`+protocol+`","base_url":"`+model.URL+`","api_key":"`+scriptedmodel.Key+`"}`, provider+"/m")
		answer, err := r.gateway.Ask(t.Context(), r.ID, a, "hi")
		r.check(err)
		r.equal(protocol+"'s answer", answer, scriptedmodel.Title)
		r.check(r.gateway.CheckEndpoint(t.Context(), r.ID, *a.ModelEndpointID))
		r.Call("PATCH", "/api/model-endpoints/"+*a.ModelEndpointID, `{"api_key":"wrong"}`).Is(200)
		if err := r.gateway.CheckEndpoint(t.Context(), r.ID, *a.ModelEndpointID); err == nil || !strings.Contains(err.Error(), "rejected") {
			t.Errorf("%s with a wrong key: %v", protocol, err)
		}
	}
}
