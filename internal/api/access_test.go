package api_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"fountain/internal/server/servertest"
)

var pathParameter = regexp.MustCompile(`\{[^}]+\}`)

func TestEveryRouteHoldsToItsDeclaredAccess(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	user := s.NewUser()
	sandbox := s.SandboxToken(user, unknownID, unknownID)
	for pattern, op := range servertest.Operations(s.API) {
		path := pathParameter.ReplaceAllString(op.Path, unknownID)
		switch access := fmt.Sprint(op.Extensions["x-access"]); access {
		case "public":
			continue
		case "admin":
			user.Call(op.Method, path, "{}").IsError(403, "admin_required")
			fallthrough
		case "full":
			sandbox.Call(op.Method, path, "{}").IsError(403, "insufficient_scope").Has("required_scope", "full")
		case "any":
		default:
			t.Errorf("%s declares the access %q", pattern, access)
		}
		s.Anonymous.Call(op.Method, path, "{}").IsError(401, "api_key_invalid")
		s.WithKey("ftn_wrong").Call(op.Method, path, "{}").IsError(401, "api_key_invalid")
	}
}

func TestAnotherTenantsIDIsUnknown(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		owner, stranger := s.NewUser(), s.Owner // not even an admin sees it
		ids := map[string]string{"/api/agents/{id}": shellAgent(owner, "a")}
		for _, kind := range []string{"/api/environments", "/api/vaults"} {
			id := owner.Post(kind, `{"name":"n"}`).String("data.id")
			owner.Post(kind+"/"+id+"/secrets", `{"key":"K","value":"v"}`).Is(201)
			stranger.Get(kind).Has("data", "[]")
			ids[kind+"/{id}"] = id
		}
		ids["/api/auth/api-keys/{id}"] = owner.Get("/api/auth/api-keys").String("data.0.id")

		for _, op := range servertest.Operations(s.API) {
			for prefix, id := range ids {
				if strings.HasPrefix(op.Path, prefix) && !strings.HasSuffix(op.Path, "/avatar") {
					path := pathParameter.ReplaceAllString(strings.Replace(op.Path, "{id}", id, 1), "K")
					stranger.Call(op.Method, path, `{"name":"x","key":"K","value":"x"}`).IsError(404, "not_found")
				}
			}
		}
		owner.Get("/api/vaults").Has("data.0.secret_count", "1")
	})
}

// The test server fails the test on any 500.
func TestNoInputGivesAServerError(t *testing.T) {
	servertest.Each(t, servertest.Env{"RATE_LIMIT_PER_MINUTE": "0"}, func(t *testing.T, s *servertest.Server) {
		for _, op := range servertest.Operations(s.API) {
			if op.Responses["200"] != nil && op.Responses["200"].Content["text/event-stream"] != nil && !strings.Contains(op.Path, "{") {
				continue // it would stay open
			}
			if op.OperationID == "logout" {
				continue // it would revoke the key
			}
			for _, text := range []string{"nope", "%00", "%ff", "%27%22%25", "-1", strings.Repeat("9", 3000)} {
				path := pathParameter.ReplaceAllString(op.Path, text) + "?"
				for _, param := range op.Parameters {
					if param.In == "query" {
						path += param.Name + "=" + text + "&"
					}
				}
				refusalHasAMessage(t, s.Owner.Call(op.Method, path, "{}"))
			}
			if op.RequestBody == nil || op.RequestBody.Content["application/json"] == nil {
				continue
			}
			path := pathParameter.ReplaceAllString(op.Path, unknownID)
			bodies := []string{"", "{", "null", "[]", "7", "\xff", strings.Repeat("[", 20000)}
			if schema := s.API.OpenAPI().Components.Schemas.SchemaFromRef(op.RequestBody.Content["application/json"].Schema.Ref); schema != nil {
				for _, value := range []string{`null`, `"\u0000"`, `"\ud800"`, `1e400`, `-9e18`, `[null]`, `{"\u0000":null}`, `true`} {
					var fields []string
					for name := range schema.Properties {
						fields = append(fields, `"`+name+`":`+value)
					}
					bodies = append(bodies, "{"+strings.Join(fields, ",")+"}")
				}
			}
			for _, body := range bodies {
				refusalHasAMessage(t, s.Owner.Call(op.Method, path, body))
			}
		}
	})
}

func refusalHasAMessage(t *testing.T, answer servertest.Response) {
	t.Helper()
	if answer.Status >= 400 && (answer.String("error") == "" || answer.String("message") == "") {
		t.Errorf("a %d without an error and a message: %.200s", answer.Status, answer.Body)
	}
}

func TestAKeysLife(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		s.Owner.Post("/api/auth/api-keys", `{}`).IsError(422, "name is required")
		made := s.Owner.Post("/api/auth/api-keys", `{"name":"ci"}`).Is(201)
		if key := made.String("key"); !regexp.MustCompile(`^ftn_[0-9a-f]{64}$`).MatchString(key) || key[:8] != made.String("prefix") {
			t.Errorf("got %s", made.Body)
		}
		s.Owner.Get("/api/auth/api-keys").Has("data.0.name", "ci").Has("data.0.scopes", `["full"]`).Has("data.0.last_used_at", "null")

		ci := s.WithKey(made.String("key"))
		ci.Get("/api/auth/me").Is(200).Has("role", "admin").Has("comped", "null").Has("onboarding_state", "step_1")
		servertest.Eventually(t, "the key's use is recorded", func() bool { return s.Owner.Get("/api/auth/api-keys").String("data.0.last_used_at") != "" })

		s.Owner.Call("DELETE", "/api/auth/api-keys/"+made.String("id"), nil).Is(204)
		ci.Get("/api/auth/me").IsError(401, "api_key_revoked")
		s.Owner.Get("/api/auth/api-keys").Has("data.#", "1")

		expiring := s.Owner.Post("/api/auth/api-keys", `{"name":"old"}`)
		s.Exec("UPDATE api_keys SET expires_at = 1 WHERE name = 'old'")
		s.WithKey(expiring.String("key")).Get("/api/auth/me").IsError(401, "api_key_expired")
		if err := s.Upkeep(t.Context()); err != nil || s.Count("SELECT count(*) FROM api_keys") != 2 {
			t.Errorf("upkeep should prune only the long dead key: %v", err)
		}
	})
}

func TestInsideASandboxOnlyItsOwnTokensWork(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	own, other := s.SandboxToken(s.Owner, "conversation-1", "sandbox-1"), s.SandboxToken(s.Owner, "conversation-2", "sandbox-2")
	for key, want := range map[string]int{own.APIKey: 200, other.APIKey: 401, s.Owner.APIKey: 401} {
		inside, outside := net.Pipe()
		go s.ServeSandbox(outside, "sandbox-1")
		fmt.Fprintf(inside, "GET /api/agents HTTP/1.1\r\nHost: fountain.internal\r\nAuthorization: Bearer %s\r\n\r\n", key)
		resp, err := http.ReadResponse(bufio.NewReader(inside), nil)
		if err != nil {
			t.Fatal(err)
		}
		if resp.StatusCode != want {
			t.Errorf("got %d, want %d", resp.StatusCode, want)
		}
		resp.Body.Close()
		inside.Close()
	}
}

func TestInferenceCredentialsAreCheckedWithTheirProvider(t *testing.T) {
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path + " " + r.Header.Get("X-Api-Key") + r.Header.Get("Authorization") + r.Header.Get("X-Goog-Api-Key") {
		case "/v1/models good", "/v1/models Bearer good", "/v1beta/models good":
		case "/v1/models busy":
			w.WriteHeader(http.StatusTooManyRequests)
		case "/v1/models slow":
			<-r.Context().Done()
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	s := servertest.StartSQLite(t, servertest.Env{"ANTHROPIC_BASE_URL": vendor.URL, "OPENAI_BASE_URL": vendor.URL + "/v1", "GEMINI_BASE_URL": vendor.URL})
	const path = "/api/account/inference-credentials"
	put := func(provider, body string) servertest.Response { return s.Owner.Call("PUT", path+"/"+provider, body) }

	put("anthropic_api_key", `{"value":"bad"}`).IsError(422, "invalid").Has("provider_status", "401")
	put("anthropic_api_key", `{"value":" "}`).IsError(422, "empty_value")
	put("anthropic_api_key", `{"value":"busy"}`).IsError(502, "network").Has("provider_status", "429")
	put("anthropic_api_key", `{"value":"slow"}`).IsError(504, "timeout")
	put("nobody", `{"value":"good"}`).IsError(422, "invalid")
	s.Owner.Get(path).Has("data.#.set", "[false,false,false,false]")

	for _, provider := range []string{"anthropic_api_key", "claude_code_oauth_token", "openai_api_key", "gemini_api_key"} {
		put(provider, `{"value":" good\n"}`).Is(200).Has("data.set", "true")
	}
	s.Owner.Call("DELETE", path+"/openai_api_key", nil).Is(204)
	s.Owner.Get(path).Has("data.#.set", "[true,true,false,true]")

	vendor.Close()
	put("openai_api_key", `{"value":"good"}`).IsError(502, "network")
	put("openai_api_key", `{"value":"unchecked","validate":false}`).Is(200)
}

func TestRateLimitsAreByKeyThenByAddress(t *testing.T) {
	s := servertest.StartSQLite(t, servertest.Env{"RATE_LIMIT_PER_MINUTE": "3", "TRUSTED_PROXIES": "127.0.0.1,10.0.0.0/8"})
	s.Owner.Get("/api/agents").Is(200)
	s.Owner.Get("/api/agents").Is(200)
	if limited := s.Owner.Get("/api/agents").IsError(429, "rate_limited"); limited.Header.Get("Retry-After") != limited.String("retry_after_seconds") {
		t.Errorf("got %v, %s", limited.Header, limited.Body)
	}
	s.NewUser().Get("/api/agents").Is(200)

	from := func(forwarded string) servertest.Response {
		return s.Anonymous.Call("GET", "/api/agents", nil, "X-Forwarded-For", forwarded)
	}
	for i := range 3 {
		from(fmt.Sprintf("192.0.2.%d, 198.51.100.7, 10.1.1.1", i)).Is(401) // the first is the caller's own claim
	}
	from("198.51.100.7").Is(429)
	from("198.51.100.8").Is(401)
	for range 5 {
		s.Anonymous.Get("/health/ready").Is(200).Has("checks.database", "ok")
	}
}

func TestOnlyListedOriginsGetCORS(t *testing.T) {
	s := servertest.StartSQLite(t, servertest.Env{"API_CORS_ORIGINS": "https://app.example/"})
	preflight := s.Anonymous.Call("OPTIONS", "/api/agents", nil, "Origin", "https://app.example").Is(204).Header
	if preflight.Get("Access-Control-Allow-Origin") != "https://app.example" || preflight.Get("Access-Control-Allow-Credentials") != "" {
		t.Errorf("got %v", preflight)
	}
	for path, origin := range map[string]string{"/api/agents": "https://other.example", "/health": "https://app.example"} {
		if got := s.Owner.Call("GET", path, nil, "Origin", origin).Header.Get("Access-Control-Allow-Origin"); got != "" {
			t.Errorf("%s allowed %s", path, got)
		}
	}
}

func TestTheDocsAreSelfHosted(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	s.Anonymous.Get("/api/openapi.json").Is(200).Has("openapi", "3.1.0").Has("paths./api/agents.post.x-access", "full")
	page := s.Anonymous.Get("/api/docs").Is(200).Body
	assets := regexp.MustCompile(`(?:src|href)="([^"]+)"`).FindAllStringSubmatch(page, -1)
	if len(assets) < 2 {
		t.Fatalf("no assets in %s", page)
	}
	for _, asset := range assets {
		s.Anonymous.Get(asset[1]).Is(200)
	}
}
