package api_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"fountain/internal/server/servertest"
)

func TestSecretBindings(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		const path = "/api/secret-bindings"
		s.Owner.Get("/api/auth/me").Has("brokered", "true")
		made := s.Owner.Post(path, `{"key":"K","host":" API.Example.com ","auth_type":"api_key","username":"unused"}`).Is(201).
			Has("host", "api.example.com").Has("header", "Authorization").Has("username", "null").Has("headers", "{}").Has("enabled", "true")
		one := path + "/" + made.String("id")
		s.Owner.Post(path, `{"key":"K","host":"api.example.com"}`).Is(422).Has("errors.host.0", "has already been taken")
		s.Owner.Call("PATCH", one, `{"auth_type":"basic","username":"me"}`).Is(200).Has("header", "null").Has("key", "K")

		stranger := s.NewUser()
		stranger.Get(path).Has("data", "[]")
		stranger.Call("PATCH", one, `{}`).IsError(404, "not_found")
		stranger.Call("DELETE", one, nil).IsError(404, "not_found")
		s.Owner.Call("DELETE", one, nil).Is(204)
		s.Owner.Get(path).Has("data", "[]")
	})
}

func TestBadBindingsNameTheirField(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	bad := map[string]string{
		`"key":"lower"`: "key", `"auth_type":"oauth"`: "auth_type", `"auth_type":"basic"`: "username", `"auth_type":"custom"`: "headers",
		`"auth_type":"api_key","header":"Host"`: "header", `"auth_type":"api_key","prefix":"a\r\nb"`: "prefix",
		`"auth_type":"custom","headers":{"A":"{{ lower }}"}`: "headers",
	}
	for _, host := range []string{
		"", "*", "*.com", "localhost", "intranet", "10.0.0.1", "[::1]", "a.internal", "a.*.com", "https://a.com", "a.com:0", "a.com:99999", "a.com/**", "a.com/a?b",
	} {
		bad[`"host":"`+host+`"`] = "host"
	}
	for fields, field := range bad {
		s.Owner.Post("/api/secret-bindings", `{"key":"K","host":"a.example.com",`+fields+`}`).Is(422).Has("errors.@keys", `["`+field+`"]`)
	}
}

func TestUsablePresetsCanBeSaved(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	shapes := map[string]bool{}
	for _, preset := range gjson.Parse(s.Owner.Get("/api/secret-bindings/presets").String("data")).Array() {
		if preset.Get("usable").Bool() {
			shapes[s.Owner.Post("/api/secret-bindings", strings.Replace(preset.Raw, "suggested_key", "key", 1)).Is(201).String("auth_type")] = true
		}
	}
	if len(shapes) != 5 {
		t.Errorf("the presets cover %v", shapes)
	}
}

func TestBindingsNeedTheBroker(t *testing.T) {
	s := servertest.StartSQLite(t, servertest.Env{"BROKER_ENABLED": "false"})
	s.Owner.Get("/api/auth/me").Has("brokered", "false")
	s.Owner.Get("/api/secret-bindings").IsError(404, "brokerage_not_enabled")
}

func TestModelEndpoints(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		const path = "/api/model-endpoints"
		s.Owner.Post(path, `{"base_url":"llm:11434","protocol":"grpc","headers":{"a b":""}}`).Is(422).Has("errors.@keys", `["base_url","headers","name","protocol"]`)
		made := s.Owner.Post(path, `{"name":"n","protocol":"openai_chat","base_url":"https://llm.example.com/v1/","api_key":"hidden-1","headers":{"X-A":"hidden-2"}}`).
			Is(201).Has("data.base_url", "https://llm.example.com/v1").Has("data.header_names", `["X-A"]`)
		id := made.String("data.id")
		s.Owner.Call("PATCH", path+"/"+id, `{"name":"m"}`).Is(200).Has("data.has_api_key", "true")
		s.Owner.Call("PATCH", path+"/"+id, `{"protocol":"gemini"}`).Is(422)
		if list := s.Owner.Get(path).Has("data.0.name", "m"); strings.Contains(list.Body+made.Body, "hidden") {
			t.Errorf("a credential came back: %s", list.Body)
		}

		create := func(user *servertest.User, runtime, model string) servertest.Response {
			return user.Post("/api/agents", map[string]string{"name": "a", "runtime": runtime, "model": model, "model_endpoint_id": id})
		}
		stranger := s.NewUser()
		stranger.Get(path+"/"+id).IsError(404, "not_found")
		stranger.Call("DELETE", path+"/"+id, nil).IsError(404, "not_found")
		create(stranger, "opencode", "openai/m").Has("errors.model_endpoint_id.0", "does not exist")
		create(s.Owner, "codex", "openai/m").Is(422)
		create(s.Owner, "opencode", "anthropic/m").Is(422)
		agent := create(s.Owner, "opencode", "openai/m").Is(201).String("data.id")
		s.Owner.Call("DELETE", path+"/"+id, nil).IsError(409, "model_endpoint_in_use")
		s.Owner.Call("PATCH", "/api/agents/"+agent, `{"model_endpoint_id":null}`).Is(200)
		s.Owner.Call("DELETE", path+"/"+id, nil).Is(204)
	})
}
