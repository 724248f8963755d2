//go:build linux

package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheSuiteHasOnlyLoopback(t *testing.T) {
	addresses, err := net.InterfaceAddrs()
	must(t, err)
	for _, address := range addresses {
		if !address.(*net.IPNet).IP.IsLoopback() {
			t.Errorf("the suite has the address %s", address)
		}
	}
}

func TestTheFirstStartSignsTheCommandIn(t *testing.T) {
	s := startServer(t)
	contains(t, s.Fountain("agent", "list").OK(), "RUNTIME")
	for _, path := range []string{s.DataDir(), filepath.Join(s.DataDir(), "master.key"), filepath.Join(s.Home, ".fountain", "credentials")} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v, %v", path, info, err)
		}
	}
	s.With("PORT=0").Fountain("serve").Fails("another Fountain server", s.DataDir())
	s.Fountain("stop").OK()
	<-s.exited
	if key := s.Fountain("admin", "create-user", "Later@Example.com").OK(); !strings.HasPrefix(key, "ftn_") || len(key) != 68 {
		t.Errorf("create-user printed %q", key)
	}
	s.Fountain("admin", "create-user", "later@example.com").Fails("has already been taken")
}

func TestWhatWasAcknowledgedSurvivesAKill(t *testing.T) {
	eachStore(t, []string{"LOG_LEVEL=debug"}, func(t *testing.T, s *server) {
		const value = "a-value-for-no-log"
		path := "/api/vaults/" + s.Admin.Post("/api/vaults", `{"name":"v"}`).Is(201).String("data.id") + "/secrets"
		s.Admin.Post(path, `{"key":"K","value":"`+value+`"}`).Is(201)
		s.Admin.Post(path, `{"key":"K","value":["`+value+`"]}`).Is(422)
		s.Kill()
		s.Start()
		s.Admin.Get(path).Is(200).Has("data.0.key", "K")

		must(t, filepath.WalkDir(s.Home, func(file string, entry os.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && (strings.HasSuffix(file, ".log") || strings.Contains(entry.Name(), ".db")) {
				if content, _ := os.ReadFile(file); strings.Contains(string(content), value) || strings.Contains(string(content), s.Admin.APIKey) {
					t.Errorf("%s holds a secret in the clear", file)
				}
			}
			return nil
		}))
	})
}

func TestABadStartSaysWhyAndChangesNothing(t *testing.T) {
	s := startServer(t)
	s.Stop()
	s.With("SANDBOX_CPUS=many", "PORT=x").Fountain("serve").Fails("SANDBOX_CPUS", "PORT")
	s.With("MASTER_SECRETS_KEY=short").Fountain("serve").Fails("MASTER_SECRETS_KEY must be 32 bytes")
	s.With("MASTER_SECRETS_KEY=" + strings.Repeat("A", 43)).Fountain("serve").Fails("master key does not open")

	file := filepath.Join(s.DataDir(), "master.key")
	key, err := os.ReadFile(file)
	must(t, err)
	must(t, os.Remove(file))
	s.Fountain("serve").Fails("master key is missing")
	s.Env = append(s.Env, "MASTER_SECRETS_KEY="+string(key))
	s.Start()
	s.Admin.Get("/api/auth/me").Is(200)
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	eachStore(t, nil, func(t *testing.T, s *server) {
		theirs := s.NewUser().Post("/api/agents", `{"name":"a","runtime":"shell"}`).Is(201).String("data.id")
		contains(t, s.Admin.Post("/api/agents", `{"name":`).IsError(400, "bad_request").Body, "not valid JSON")
		contains(t, s.Admin.Post("/api/agents", `{"name":1}`).IsError(422, "validation_failed").String("message"), "name", "expected string")
		unknown := s.Admin.Get("/api/agents/00000000-0000-4000-8000-000000000000").IsError(404, "not_found")
		contains(t, unknown.String("message"), "Agent not found")
		if foreign := s.Admin.Get("/api/agents/" + theirs).Is(404); foreign.Body != unknown.Body {
			t.Errorf("another tenant's id is told apart: %s", foreign.Body)
		}
	})
}
