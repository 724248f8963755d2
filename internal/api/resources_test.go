package api_test

import (
	"net/http"
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
)

type object = map[string]any

const unknownID = "00000000-0000-4000-8000-000000000000"

func shellAgent(user *servertest.User, name string) string {
	return user.Post("/api/agents", object{"name": name, "runtime": "shell"}).Is(201).String("data.id")
}

func TestAnUpdateChangesOnlyWhatItSends(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		env := s.Owner.Post("/api/environments", `{"name":"e"}`).Is(201).
			Has("data.networking_type", "unrestricted").Has("data.networking_config", "{}").Has("data.setup_timeout_seconds", "900").String("data.id")
		path := "/api/agents/" + s.Owner.Post("/api/agents", `{"name":"a","runtime":"claude","model":"anthropic/Any:1","system":"Be brief.",
			"environment_id":"`+env+`","allowed_vault_ids":[],"metadata":{"n":12345678901234567890,"keep":1},"id":"mine","systen":"x"}`).Is(201).
			Has("data.acp", "true").Has("data.sandbox_mode", "ephemeral").Has("data.allowed_environment_ids", "null").String("data.id")

		s.Owner.Call("PATCH", path, `{"description":"d"}`).Is(200).Has("data.system", "Be brief.").Has("data.environment_id", env).
			Has("data.allowed_vault_ids", "[]").Has("data.metadata.n", "12345678901234567890")
		s.Owner.Get("/api/environments/"+env).Has("data.agent_count", "1")
		s.Owner.Call("PUT", path, `{"environment_id":null,"allowed_vault_ids":null,"skills":null,"metadata":{"new":true}}`).Is(200).
			Has("data.description", "d").Has("data.environment_id", "null").Has("data.allowed_vault_ids", "null").
			Has("data.skills", "[]").Has("data.metadata", `{"new":true}`)

		typed, err := s.Owner.UpdateAgent(t.Context(), strings.TrimPrefix(path, "/api/agents/"), client.AgentInput{System: client.Set("")})
		if err != nil || typed.System != "" || typed.Description != "d" {
			t.Errorf("the typed update gave %+v, %v", typed, err)
		}
		s.Owner.Call("DELETE", path, nil).Is(204)
		s.Owner.Get(path).IsError(404, "not_found")
	})
}

func TestAgentFilters(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		env := s.Owner.Post("/api/environments", `{"name":"e"}`).String("data.id")
		shellAgent(s.Owner, "Étude 100%")
		s.Owner.Post("/api/agents", object{"name": "skilled", "runtime": "codex", "model": "openai/x", "environment_id": env,
			"skills": []object{{"name": "review", "content": "text"}}}).Is(201)
		s.Owner.Post("/api/agents", `{"name":"tooled","runtime":"acp","runtime_command":"x","mcp_servers":{"m":{"command":"x","args":[]}}}`).
			Is(201).Has("data.mcp_servers", `{"m":{"command":"x","args":[]}}`)
		for query, want := range map[string]string{
			"":                           `["tooled","skilled","Étude 100%"]`,
			"search=%C3%A9TUDE":          `["Étude 100%"]`,
			"search=%25":                 `["Étude 100%"]`,
			"runtime=acp,codex":          `["tooled","skilled"]`,
			"environment_id=" + env:      `["skilled"]`,
			"environment_id=none":        `["tooled","Étude 100%"]`,
			"has_skills=true":            `["skilled"]`,
			"has_skills=0&has_mcp=false": `["Étude 100%"]`,
		} {
			s.Owner.Get("/api/agents?"+query).Is(200).Has("data.#.name", want)
		}
	})
}

func TestEachBadFieldIsNamed(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		shellAgent(s.Owner, "taken")
		foreign := s.NewUser().Post("/api/environments", `{"name":"theirs"}`).String("data.id")
		secrets := "vaults/" + s.Owner.Post("/api/vaults", `{"name":"v"}`).String("data.id") + "/secrets"
		const shell = `"name":"a","runtime":"shell",`
		for _, c := range []struct{ path, body, field, problem string }{
			{"agents", `{}`, "name", "can't be blank"},
			{"agents", `[]`, "body", "expected object"},
			{"agents", `{"name":7}`, "name", "expected string"},
			{"agents", `{"name":"taken","runtime":"shell"}`, "name", "has already been taken"},
			{"agents", `{"name":"` + strings.Repeat("é", 201) + `"}`, "name", "at most 200"},
			{"agents", `{"name":"a\u0000","runtime":"shell"}`, "name", "NUL"},
			{"agents", `{"name":"a","runtime":"nope"}`, "runtime", "must be one of"},
			{"agents", `{"name":"a","runtime":"claude"}`, "model", "can't be blank"},
			{"agents", `{"name":"a","runtime":"claude","model":"openai/gpt"}`, "model", "anthropic/"},
			{"agents", `{"name":"a","runtime":"acp"}`, "runtime_command", "can't be blank"},
			{"agents", `{` + shell + `"environment_id":"` + foreign + `"}`, "environment_id", "does not exist"},
			{"agents", `{` + shell + `"sandbox_provider":"e2b"}`, "sandbox_provider", "enabled"},
			{"agents", `{` + shell + `"sandbox_mode":"x"}`, "sandbox_mode", "persistent"},
			{"agents", `{` + shell + `"spawn_vault_ids":["x"]}`, "spawn_vault_ids", "entry 0"},
			{"agents", `{` + shell + `"skills":[{"name":"../x","content":"c"}]}`, "skills", "entry 0"},
			{"agents", `{` + shell + `"skills":[{"source":"a/b","content":"c"}]}`, "skills", "exactly one"},
			{"agents", `{` + shell + `"skills":[{"name":1}]}`, "skills", "[0].name"},
			{"agents", `{` + shell + `"mcp_servers":{"m":{}}}`, "mcp_servers", "command"},
			{"agents", `{` + shell + `"mcp_servers":{"m":{"command":"x","env":{"A":"\u0000"}}}}`, "mcp_servers", "NUL"},
			{"agents", `{` + shell + `"permission_policy":{"default":"maybe"}}`, "permission_policy", "default"},
			{"environments", `{"name":"e","networking_type":"open"}`, "networking_type", "limited"},
			{"environments", `{"name":"e","networking_config":{"allowed_hosts":[""]}}`, "networking_config", "entry 0"},
			{"environments", `{"name":"e","env_vars":{"A=B":"c"}}`, "env_vars", "name"},
			{"environments", `{"name":"e","packages":{"apt":"jq"}}`, "packages", "list"},
			{"environments", `{"name":"e","packages":{"npm":["--registry=x"]}}`, "packages", "leading -"},
			{"environments", `{"name":"e","setup_timeout_seconds":1e30}`, "setup_timeout_seconds", "86400"},
			{"environments", `{"name":"e","repositories":[{"url":"git@x:y","mount_path":"/a"}]}`, "repositories", "https://"},
			{"environments", `{"name":"e","repositories":[{"url":"https://x/y"}]}`, "repositories", "mount_path can't be blank"},
			{"vaults", `{"name":" "}`, "name", "can't be blank"},
			{secrets, `{"key":"bad key","value":"v"}`, "key", "UPPER_SNAKE_CASE"},
			{secrets, `{"key":"K"}`, "value", "can't be blank"},
			{secrets, `{"key":"K","value":"a\u0000b"}`, "value", "NUL"},
			{secrets, `{"key":"K","value":"` + strings.Repeat("x", 130000) + `"}`, "value", "at most"},
			{secrets, `{"key":"K","value":"v","expires_at":"soon"}`, "expires_at", "RFC 3339"},
		} {
			answer := s.Owner.Post("/api/"+c.path, c.body).IsError(422, "validation_failed")
			if !strings.Contains(answer.String("errors."+c.field), c.problem) || !strings.Contains(answer.String("message"), c.field) {
				t.Errorf("%.100s: want %q under %s, got %.300s", c.body, c.problem, c.field, answer.Body)
			}
		}
	})
}

func TestBodiesAsPeopleSendThem(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	s.Owner.Call("POST", "/api/vaults", `{"name":"curl"}`, "Content-Type", "application/x-www-form-urlencoded").Is(201)
	s.Owner.Post("/api/vaults", "\uFEFF{\"name\":\"notepad\"}\r\n").Is(201)
	s.Owner.Call("GET", "/api/vaults/"+unknownID, nil, "Accept", "text/event-stream").IsError(404, "not_found")

	broken := s.Owner.Post("/api/vaults", `{"name":"hunter2-secret",`).IsError(400, "bad_request")
	if !strings.Contains(broken.Body, "not valid JSON") || strings.Contains(broken.Body, "hunter2") {
		t.Errorf("got %s", broken.Body)
	}
	s.Owner.Post("/api/vaults", "{\"name\":\"\xff\"}").IsError(400, "bad_request")
	s.Owner.Post("/api/vaults", nil).IsError(400, "bad_request")
	s.Owner.Post("/api/vaults", object{"name": strings.Repeat("x", 5<<20)}).Is(http.StatusRequestEntityTooLarge)
	s.Owner.Get("/api/nope").IsError(404, "not_found").Has("errors.detail", "Not Found")
	if allow := s.Owner.Call("DELETE", "/api/vaults", nil).Is(405).Header.Get("Allow"); allow != "GET, POST" {
		t.Errorf("Allow = %q", allow)
	}
}

func TestSecretsAreWriteOnlyAndExact(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		const value = " two\r\nlines ' \" $HOME \\ é \n"
		id := s.Owner.Post("/api/vaults", `{"name":"v"}`).String("data.id")
		path := "/api/vaults/" + id + "/secrets"
		first := s.Owner.Post(path, object{"key": "B", "value": "old", "expires_at": "2031-01-01T02:00:00+02:00"}).Is(201).Has("data.vault_id", id)
		s.Owner.Post(path, object{"key": "B", "value": value}).Is(201).Has("data.id", first.String("data.id")).Has("data.expires_at", "2031-01-01T00:00:00Z")
		s.Owner.Post(path, object{"key": "B", "value": value, "expires_at": nil}).Has("data.expires_at", "null")
		s.Owner.Post(path, object{"key": "A", "value": "other"})
		if list := s.Owner.Get(path).Has("data.#.key", `["A","B"]`); strings.Contains(list.Body, "lines") {
			t.Errorf("a value was listed: %s", list.Body)
		}
		s.Owner.Get("/api/vaults").Has("data.0.secret_count", "2")

		s.Restart()
		values, err := s.API.Vaults.Secrets(t.Context(), s.Store.Read(), s.Owner.ID, id)
		if err != nil || values["B"] != value {
			t.Errorf("read back %q, %v", values, err)
		}
		s.Exec("UPDATE secrets SET sealed = (SELECT sealed FROM secrets WHERE key = 'B') WHERE key = 'A'")
		if _, err := s.API.Vaults.Secrets(t.Context(), s.Store.Read(), s.Owner.ID, id); err == nil {
			t.Error("a value opened under another key")
		}
		s.Owner.Call("DELETE", path+"/A", nil).Is(204)
		s.Owner.Call("DELETE", path+"/A", nil).IsError(404, "not_found")
		s.Owner.Call("DELETE", "/api/vaults/"+id, nil).Is(204)
		if left := s.Count("SELECT count(*) FROM secrets"); left != 0 {
			t.Errorf("%d secrets outlived their vault", left)
		}
	})
}

func TestDeletingALimitedEnvironmentOpensNoNetwork(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		for _, kind := range []string{"limited", "unrestricted"} {
			env := s.Owner.Post("/api/environments", object{"name": kind, "networking_type": kind, "networking_config": object{"allowed_hosts": []string{"a.test"}}}).String("data.id")
			id := s.Owner.Post("/api/agents", object{"name": kind, "runtime": "shell", "environment_id": env}).String("data.id")
			s.Owner.Call("DELETE", "/api/environments/"+env, nil).Is(204)
			// A form that sends every field back must not open it either.
			s.Owner.Call("PATCH", "/api/agents/"+id, `{"environment_id":null}`).Has("data.environment_id", "null")

			agent, err := s.API.Agents.Get(t.Context(), s.Store.Read(), s.Owner.ID, id)
			if err != nil {
				t.Fatal(err)
			}
			network, err := s.API.Environments.Network(t.Context(), s.Store.Read(), s.Owner.ID, agent.NetworkEnvironmentID)
			if err != nil || network.Limited != (kind == "limited") || len(network.AllowedHosts) != 0 {
				t.Errorf("after deleting the %s one: %+v, %v", kind, network, err)
			}
		}
	})
}
