package server_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"fountain/client"
	"fountain/internal/cluster"
	"fountain/internal/config"
	"fountain/internal/datadir"
	"fountain/internal/server"
	"fountain/internal/server/servertest"
	"fountain/internal/store"
	"fountain/internal/store/storetest"
)

type object = servertest.Object

var shell = object{"runtime": "shell"}

func twoNodes(t *testing.T, env servertest.Env) (a, b *servertest.Server) {
	env["MASTER_SECRETS_KEY"] = strings.Repeat("A", 43)
	a = servertest.Start(t, store.Config{DataDir: t.TempDir(), DatabaseURL: storetest.PostgresURL(t)}, env)
	return a, a.Peer()
}

func through(s *servertest.Server, talk *servertest.Talk) *servertest.Talk {
	other := *talk
	other.User = s.Owner
	return &other
}

func sandboxOf(talk *servertest.Talk) string {
	return "/api/sandboxes/" + talk.Read().String("data.sandbox_id")
}

func TestAnyNodeServesAnyRequest(t *testing.T) {
	a, b := twoNodes(t, servertest.Env{})
	talk := a.Owner.Start(a.Owner.Make("agents", shell), "echo first | tee note")
	talk.Reply()
	far := through(b, talk)
	far.Send("echo waiting; until test -e go; do sleep 0.02; done; cat go").AwaitText("waiting")
	far.Post(sandboxOf(far)+"/exec", object{"command": "cat note; cat > go.new; mv go.new go; exit 3", "stdin": "second"}).Is(200).Has("data.stdout", "first\n").Has("data.exit_code", "3")
	if reply := far.Reply(); reply != "waiting\nsecond" {
		t.Errorf("the reply is %q", reply)
	}
	far.Send("echo sleeping; sleep 100").AwaitText("sleeping")
	if err := far.Interrupt(t.Context(), far.ID); err != nil {
		t.Fatal(err)
	}
	far.Ended(client.TurnInterrupted)

	t.Log("a disk on one node waits for that node")
	a.WhileStopped(func() {
		far.Send("cat note")
		b.Owner.Start(b.Owner.Make("agents", shell), "true").Reply()
		far.Get(sandboxOf(far)).Has("data.status", "ready")
	})
	if reply := far.Reply(); reply != "first" {
		t.Errorf("the reply is %q", reply)
	}
}

func TestAnOwnerThatWasReplacedCannotWrite(t *testing.T) {
	a, _ := twoNodes(t, servertest.Env{})
	talk := a.Owner.Start(a.Owner.Make("agents", shell), "echo before; until test -e "+a.Env["FOUNTAIN_DATA_DIR"]+"/go; do sleep 0.02; done; echo after")
	talk.AwaitText("before")
	a.Exec("UPDATE sandboxes SET node_id = 'another', epoch = epoch + 1")
	if err := os.WriteFile(a.Env["FOUNTAIN_DATA_DIR"]+"/go", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	servertest.Eventually(t, "it lets go", func() bool {
		_, linked := a.API.Engine.Manager().VisitHere(t.Context(), talk.Read().String("data.sandbox_id"))
		return !linked
	})
	if stored := a.Count("SELECT count(*) FROM events WHERE data LIKE '%after%' AND stream = 'acp'"); stored > 0 {
		t.Error("it stored output")
	}
}

func TestTwoNodesSendEachWebhookOnce(t *testing.T) {
	a, b := twoNodes(t, servertest.Env{"WEBHOOK_ALLOW_HTTP": "true", "WEBHOOK_ALLOW_PRIVATE": "127.0.0.1"})
	var bodies sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, repeated := bodies.LoadOrStore(string(body), true); repeated {
			t.Errorf("twice: %s", body)
		}
		time.Sleep(100 * time.Millisecond) // for the other node to find it still waiting
	}))
	defer receiver.Close()
	a.Owner.Post("/api/webhooks", object{"url": receiver.URL, "event_types": []string{"conversation.turn.done"}}).Is(201)
	agent := a.Owner.Make("agents", shell)
	var talks []*servertest.Talk
	for _, s := range []*servertest.Server{a, b, a, b} {
		talks = append(talks, s.Owner.Start(agent, "true"))
	}
	for _, talk := range talks {
		talk.Reply()
	}
	servertest.Eventually(t, "all are sent", func() bool { return a.Count("SELECT count(*) FROM webhook_messages") == 0 })
	if sent := a.Count("SELECT count(*) FROM webhook_deliveries"); sent != len(talks) {
		t.Errorf("%d deliveries", sent)
	}
}

func settingsOf(t *testing.T, s *servertest.Server) config.Config {
	cfg, err := config.Load(func(name string) string { return s.Env[name] })
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestDrainWaitsForTurnsAndParksTheRest(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		if err := s.Lock.Announce(datadir.Holder{URL: s.URL}); err != nil {
			t.Fatal(err)
		}
		agent := s.Owner.Make("agents", shell)
		idle, busy := s.Owner.Start(agent, "true"), s.Owner.Start(agent, "echo up; until test -e go; do sleep 0.02; done; echo done")
		idle.Reply()
		busy.AwaitText("up")
		drain := func(ctx context.Context) <-chan error {
			ended := make(chan error, 1)
			go func() { ended <- server.Drain(ctx, settingsOf(t, s), slog.Default()) }()
			servertest.Eventually(t, "it is not ready", func() bool { return s.Anonymous.Get("/health/ready").Status == 503 })
			return ended
		}

		t.Log("a drain that is given up is undone")
		ctx, giveUp := context.WithCancel(t.Context())
		ended := drain(ctx)
		idle.AwaitStage("sandbox/done")
		if giveUp(); !errors.Is(<-ended, context.Canceled) {
			t.Error("it did not wait for the turn")
		}
		idle.Say("true")

		ended = drain(t.Context())
		busy.Post(sandboxOf(busy)+"/exec", object{"command": "touch go"})
		if err := <-ended; err != nil || busy.Reply() != "up\ndone" {
			t.Fatal(err)
		}
		s.Owner.Get("/api/sandboxes").Has("data.#.status", `["suspended","suspended"]`)
		idle.Send("echo later").Get(sandboxOf(idle)).Has("data.status", "starting")
		s.Restart()
		idle.Reply()
		s.Anonymous.Call("POST", "/internal/drain", nil, cluster.SignatureHeader, "99999999999.00").Is(404)
	})
}

func TestCopyStoreMovesAnInstanceWhole(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	vault := s.Owner.Make("vaults")
	s.Owner.Post("/api/vaults/"+vault+"/secrets", object{"key": "WORD", "value": "a-hidden-word"}).Is(201)
	talk := s.Owner.Start(s.Owner.Make("agents", shell), "echo marzipan | tee note", object{"vault_id": vault})
	talk.Reply()
	s.Owner.Get("/api/search?q=marzipan").Has("data.#", "2")
	s.Write(s.Owner.ID, func(ctx context.Context, tx *store.Tx) error {
		return tx.Enqueue(ctx, laterJob{}, &river.InsertOpts{ScheduledAt: time.Now().Add(time.Hour)})
	})
	paths := []string{talk.Path("/events"), talk.Path("/turns"), "/api/agents", "/api/vaults", "/api/auth/me", "/api/audit"}
	var before []string
	for _, path := range paths {
		before = append(before, s.Owner.Get(path).Is(200).Body)
	}
	target := storetest.PostgresURL(t)
	copyStore := func() error {
		_, err := server.CopyStore(t.Context(), settingsOf(t, s), target, slog.Default())
		return err
	}
	if err := copyStore(); err == nil || !strings.Contains(err.Error(), "stop the server") {
		t.Errorf("beside a running server: %v", err)
	}
	s.WhileStopped(func() {
		if err := copyStore(); err != nil {
			t.Fatal(err)
		}
		if err := copyStore(); err == nil || !strings.Contains(err.Error(), "must be empty") {
			t.Errorf("a second time: %v", err)
		}
		s.Env["DATABASE_URL"] = target
	})
	for i, path := range paths {
		if after := s.Owner.Get(path).Body; after != before[i] {
			t.Errorf("%s was\n%s\nand is\n%s", path, before[i], after)
		}
	}
	s.Owner.Get("/api/search?q=marzipan").Has("data.#", "2")
	if s.Count("SELECT count(*) FROM river_job WHERE kind = 'later' AND scheduled_at > now()") != 1 {
		t.Error("a job was left behind")
	}
	if reply := talk.Say("cat note; echo ${#WORD}"); reply != "marzipan\n13" {
		t.Errorf("the reply is %q", reply)
	}
}

type laterJob struct{}

func (laterJob) Kind() string { return "later" }
