package api_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"fountain/internal/eventlog"
	"fountain/internal/guest/guesttest"
	"fountain/internal/runner"
	"fountain/internal/sandbox"
	"fountain/internal/server/servertest"
	"fountain/internal/team"
)

// connectRunner runs a daemon until stop is called, and returns once the server has it online.
func connectRunner(t *testing.T, user *servertest.User, name, rootID string, provider sandbox.Provider) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		daemon := runner.Daemon{ServerURL: user.BaseURL, APIKey: user.APIKey, Name: name, Root: "/disks", RootID: rootID, Provider: provider, Log: slog.New(slog.DiscardHandler)}
		if err := daemon.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	await := func(online string) {
		servertest.Eventually(t, name+" is online: "+online, func() bool {
			return user.Get("/api/runners").String(`data.#(name=="`+name+`").online`) == online
		})
	}
	t.Cleanup(running.Wait)
	await("true")
	return func() {
		cancel()
		running.Wait()
		await("false")
	}
}

type unconfined struct{ sandbox.Provider }

func (unconfined) Capabilities() sandbox.Capabilities { return sandbox.Capabilities{Suspend: true} }

func TestRunners(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		user, machines := s.NewUser(), guesttest.Provider(t)
		agent := user.Make("agents", object{"runtime": "shell", "sandbox_provider": "runner"})
		user.Post("/api/conversations", object{"agent_id": agent}).IsError(409, "no_runner_online")
		connectRunner(t, user, "desk", "unused", machines)() // a name with no sandboxes may move
		stop := connectRunner(t, user, "desk", "first", machines)
		id := user.Get("/api/runners").Has("data.0.root", "/disks").Has("data.0.trusted", "false").String("data.0.id")

		const hello = "/api/runners/ws?protocol=" + runner.Protocol + "&daemon=another&name="
		user.Get("/api/runners/ws?name=desk").IsError(400, "runner_unsupported")
		user.Get(hello+"Bad%20Name").IsError(400, "invalid_runner")
		user.Get(hello+"desk&trusted=true").IsError(400, "invalid_runner")
		user.Get(hello+"desk").IsError(409, "runner_already_connected")
		s.Owner.Get("/api/runners").Has("data", "[]")
		s.Owner.Call("DELETE", "/api/runners/"+id, nil).IsError(404, "not_found")
		s.Owner.Post("/api/conversations", object{"agent_id": s.Owner.Make("agents", object{"runtime": "shell", "sandbox_provider": "runner"})}).IsError(409, "no_runner_online")

		talk := user.Start(agent, "echo kept > note")
		talk.Reply()
		talk.Read().Has("data.sandbox.provider", "runner").Has("data.sandbox.runner.[id,name,online]", `["`+id+`","desk",true]`)
		mate := "/api/team/" + user.Post("/api/team", object{"agent_id": agent}).Is(201).String("data.agent_id")
		user.Post(mate+"/messages", object{"prompt": "true", "queue": true})
		servertest.Eventually(t, "the teammate is idle", func() bool { return user.Get(mate).String("data.conversation.status") == "idle" })
		changes := s.API.Events.Follow(eventlog.Query{UserID: user.ID})
		defer changes.Close()
		stop()
		user.Get(mate).Has("data.presence.state", "machine_offline")
		user.Post(mate+"/messages", object{"prompt": "true"}).IsError(503, "runner_offline")
		servertest.Eventually(t, "the team is told", func() bool { return slices.Contains(changes.Signals(), team.Changed) })
		talk.Post(talk.Path("/prompts"), object{"prompt": "true"}).IsError(503, "runner_offline")
		user.Get("/api/sandboxes").Has("data.0.runner.online", "false")
		user.Get(hello+"desk").IsError(400, "invalid_runner") // from another root, which lacks the sandboxes
		stop = connectRunner(t, user, "desk", "first", machines)
		servertest.Eventually(t, "it answers", func() bool { return s.Count("SELECT count(*) FROM sandboxes WHERE unreachable_at IS NOT NULL") == 0 })
		if reply := talk.Say("cat note"); reply != "kept" {
			t.Errorf("the reply is %q", reply)
		}

		t.Log("a deleted runner's sandboxes are lost")
		stop()
		user.Call("DELETE", "/api/runners/"+id, nil).Is(204)
		servertest.Eventually(t, "it is gone", func() bool { return talk.Read().String("data.sandbox.status") == "terminated" })
		awaitCount(t, s, 2, "SELECT count(*) FROM audit_events WHERE action LIKE 'runner.%'")

		connectRunner(t, user, "gpu", "first", unconfined{machines})
		limited := user.Make("environments", object{"networking_type": "limited"})
		user.Post("/api/conversations", object{"agent_id": agent, "environment_id": limited}).IsError(422, "network_policy_unenforceable")
		if reply := talk.Say("ls note || true"); reply == "note" {
			t.Error("it is on the old disk")
		}
	})
	servertest.StartSQLite(t, servertest.Env{"SANDBOX_RUNNERS_ENABLED": "false"}).Owner.Get("/api/runners/ws").IsError(404, "runners_disabled")
}
