package conversation_test

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"fountain/internal/conversation"
	"fountain/internal/guest/guesttest"
	"fountain/internal/sandbox"
	"fountain/internal/server/servertest"
	"fountain/internal/store"
	"fountain/internal/store/storetest"
	"fountain/internal/testkit/scriptedagent"
)

func TestMain(m *testing.M) {
	scriptedagent.RunIfAsked()
	goleak.VerifyTestMain(m)
}

type (
	object = servertest.Object
	env    = servertest.Env
)

// world is a server whose provider a test can interfere with.
type world struct {
	*servertest.Server
	machines *unreliable
	// agent is a scripted agent of the owner's.
	agent string
}

// each runs test on both stores, with short waits. tune may shorten more of them.
func each(t *testing.T, settings env, test func(*testing.T, *world), tune ...func(*conversation.Options)) {
	t.Helper()
	t.Parallel()
	storetest.EachConfig(t, func(t *testing.T, database store.Config) { test(t, start(t, database, settings, tune...)) })
}

func start(t *testing.T, database store.Config, settings env, tune ...func(*conversation.Options)) *world {
	t.Helper()
	w := &world{machines: &unreliable{Machines: guesttest.Provider(t)}}
	w.Server = servertest.Start(t, database, settings, func(options *conversation.Options) {
		options.Machines.Providers = []sandbox.Provider{w.machines}
		options.Machines.Patience = 300 * time.Millisecond
		for _, change := range tune {
			change(options)
		}
	})
	w.agent = w.Owner.ScriptedAgent()
	return w
}

// idle returns a conversation that has had one turn.
func (w *world) idle(fields ...object) *servertest.Talk {
	talk := w.Owner.Start(w.agent, "#say first", fields...)
	talk.Reply()
	return talk
}

// busy returns a conversation whose turn waits to be cancelled.
func (w *world) busy(fields ...object) *servertest.Talk {
	talk := w.Owner.Start(w.agent, "#say working!\n#hang", fields...) // no secret starts with the last character, so none is held back
	talk.AwaitText("working!")
	return talk
}

// insider returns a caller with the token that a conversation's agent holds.
func (w *world) insider(t *testing.T, talk *servertest.Talk) *servertest.User {
	t.Helper()
	talk.Say(`#shell printf %s "$FOUNTAIN_TOKEN" > "$HOME/token"`)
	token, err := os.ReadFile(w.machines.Root(machineOf(talk)) + sandbox.Home + "/token")
	if err != nil {
		t.Fatal(err)
	}
	return w.WithKey(string(token))
}

func machineOf(talk *servertest.Talk) string { return talk.Read().String("data.sandbox.sprite_name") }

func (w *world) awaitMachines(t *testing.T, count int) {
	t.Helper()
	servertest.Eventually(t, "the machines are destroyed", func() bool {
		names, _ := w.machines.Machines.List(t.Context())
		return len(names) == count
	})
}

var errOutage = errors.New("the provider is down")

// unreliable is a provider that can be taken down, held up or cut off.
type unreliable struct {
	*guesttest.Machines
	down atomic.Bool
	// hold makes Create wait while it is locked.
	hold sync.RWMutex

	mu    sync.Mutex
	links []io.Closer
}

func (u *unreliable) unlessDown(call func() error) error {
	if u.down.Load() {
		return errOutage
	}
	return call()
}

func (u *unreliable) Create(ctx context.Context, name string, disk sandbox.Disk) error {
	u.hold.RLock()
	defer u.hold.RUnlock()
	return u.unlessDown(func() error { return u.Machines.Create(ctx, name, disk) })
}

func (u *unreliable) Start(ctx context.Context, name string, mounts []sandbox.Mount) (link io.ReadWriteCloser, err error) {
	if err = u.unlessDown(func() error { link, err = u.Machines.Start(ctx, name, mounts); return err }); err == nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.links = append(u.links, link)
	}
	return link, err
}

func (u *unreliable) Stop(ctx context.Context, name string) error {
	return u.unlessDown(func() error { return u.Machines.Stop(ctx, name) })
}

func (u *unreliable) Destroy(ctx context.Context, name string) error {
	return u.unlessDown(func() error { return u.Machines.Destroy(ctx, name) })
}

func (u *unreliable) List(ctx context.Context) (names []string, err error) {
	err = u.unlessDown(func() error { names, err = u.Machines.List(ctx); return err })
	return names, err
}

func (u *unreliable) cutLinks() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, link := range u.links {
		_ = link.Close()
	}
	u.links = nil
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.2000v, want %.2000v", got, want)
	}
}

var eventually = servertest.Eventually

// touch makes a file in a conversation's home directory.
func touch(t *testing.T, w *world, talk *servertest.Talk, name string) {
	t.Helper()
	equal(t, os.WriteFile(w.machines.Root(machineOf(talk))+sandbox.Home+"/"+name, nil, 0o600), nil)
}
