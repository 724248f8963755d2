//go:build linux

package e2e

import (
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/scriptedmodel"
)

func TestAnAgentOnAModelEndpointNeverReachesItsVendor(t *testing.T) {
	for _, c := range []struct {
		runtime, model, protocol, speaks, setting string
	}{
		{"claude", "anthropic/Qwen3:32b", client.ProtocolAnthropic, scriptedmodel.Anthropic, ""},
		{"codex", "openai/gpt-oss:120b", client.ProtocolOpenAIResponses, scriptedmodel.Responses, "BROKER_ENABLED=false"},
		{"gemini", "google/house-model", client.ProtocolGemini, scriptedmodel.Gemini, ""},
		{"opencode", "openai/meta/Llama3:8b", client.ProtocolOpenAIChat, scriptedmodel.Chat, ""},
		{"opencode", "openai/gpt-oss:120b", client.ProtocolOpenAIResponses, scriptedmodel.Responses, ""},
		{"opencode", "google/house-model", client.ProtocolGemini, scriptedmodel.Gemini, ""},
	} {
		t.Run(c.runtime+" "+c.protocol, func(t *testing.T) {
			l, gateway := startLab(t, append(strings.Fields(c.setting), allowLoopback)...), scriptedmodel.Start(t)
			if c.runtime == "claude" { // the others have no credential at all
				must(t, l.Admin.SetInferenceCredential(t.Context(), client.ClaudeCodeOAuthToken, scriptedmodel.Key, false))
			}
			id := l.Admin.Make("agents", servertest.Object{
				"runtime": c.runtime, "model": c.model, "environment_id": l.Admin.Make("environments", limitedTo()),
				"model_endpoint_id": l.Admin.Make("model-endpoints", servertest.Object{
					"protocol": c.protocol, "base_url": gateway.URL + "/team", "api_key": scriptedmodel.Key, "headers": servertest.Object{"X-Team": "blue"},
				}),
			})
			talk := showOnFailure(t, l.Admin.Start(id, "#shell echo holders=$(env | cat - .env | grep -c scripted-model-ke[y])"))
			contains(t, talk.Reply(), "holders=0")
			awaitTitle(t, talk)

			for _, request := range gateway.TurnRequests() {
				if !strings.HasPrefix(request.Path, "/team/") || request.Header.Get("X-Team") != "blue" || request.Protocol != c.speaks || !strings.HasSuffix(c.model, "/"+request.Model) {
					t.Errorf("the endpoint was asked for %s at %s, with %v", request.Model, request.Path, request.Header)
				}
			}
			if requests := l.model.Requests(); len(requests) > 0 {
				t.Errorf("the vendor was asked for %s", requests[0].Path)
			}
		})
	}
}
