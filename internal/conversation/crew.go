package conversation

import (
	"context"
	"strings"
	"time"

	"github.com/google/uuid"

	"fountain/internal/guest"
	"fountain/internal/keeper"
	"fountain/internal/store/db"
)

// adapterPrefix starts an adapter's process id; its conversation's id follows.
const adapterPrefix = "adapter:"

// crew is the sessions of one sandbox, for as long as one link to it lasts.
type crew struct {
	engine   *Engine
	sandbox  db.Sandbox
	link     *guest.Link
	sessions *keeper.Group
}

func (e occupants) Drive(ctx context.Context, sb db.Sandbox, link *guest.Link) {
	c := &crew{engine: e.Engine, sandbox: sb, link: link, sessions: keeper.New(ctx, e.Logger.With("part", "conversation"))}
	// Before the rows are read, so that a change is either read or poked.
	e.crews.Store(sb.ID, c)
	defer e.crews.CompareAndDelete(sb.ID, c)
	c.sessions.Poke("muster", c.muster)
	<-ctx.Done()
	c.sessions.Stop()
}

// sessionHint says that a conversation's rows have changed.
const sessionHint = "session"

func (e *Engine) pokeSession(sandboxID, conversationID string) {
	e.machines.Node.Everywhere(sessionHint, sandboxID, conversationID)
}

// since is when this server began to own the sandbox. It knows nothing of what was sent before.
func (c *crew) since() db.Time { return max(c.engine.started, c.sandbox.ClaimedAt) }

func (e *Engine) pokeSessionHere(sandboxID, conversationID string) {
	if c, linked := e.crews.Load(sandboxID); linked {
		c.(*crew).poke(conversationID)
	}
}

func (c *crew) poke(conversationID string) {
	c.sessions.Poke(conversationID, (&session{Engine: c.engine, crew: c, userID: c.sandbox.UserID, id: conversationID}).run)
}

// muster starts a session for each conversation that has work, or a process, here.
func (c *crew) muster(ctx context.Context, _ <-chan struct{}) error {
	ids, err := c.engine.Store.Read().ListConversationsToDrive(ctx, db.ListConversationsToDriveParams{UserID: c.sandbox.UserID, SandboxID: c.sandbox.ID})
	if err != nil {
		return err
	}
	for _, id := range ids {
		c.poke(id)
	}
	processes, err := c.processes(ctx)
	for _, process := range processes {
		rest, isAdapter := strings.CutPrefix(process, adapterPrefix)
		if id, _, _ := strings.Cut(rest, ":"); isAdapter && uuid.Validate(id) == nil {
			c.poke(id)
		}
	}
	return err
}

// guestTimeout bounds one call to a guest.
const guestTimeout = time.Minute

// call runs a call to the guest. One that gets no answer ends the link, for the owner to renew.
func (c *crew) call(ctx context.Context, fn func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, guestTimeout)
	defer cancel()
	err := fn(bounded)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		c.link.Close()
	}
	return err
}

func (c *crew) processes(ctx context.Context) (ids []string, err error) {
	err = c.call(ctx, func(ctx context.Context) error {
		ids, err = c.link.Processes(ctx)
		return err
	})
	return ids, err
}

// sweep ends a conversation's processes, except the adapter to keep and its check script.
func (c *crew) sweep(ctx context.Context, conversationID, keep string) error {
	processes, err := c.processes(ctx)
	for i := 0; i < len(processes) && err == nil; i++ {
		if id := processes[i]; (keep == "" || !strings.HasPrefix(id, keep)) && strings.HasPrefix(id, adapterPrefix+conversationID) {
			err = c.call(ctx, func(ctx context.Context) error { return c.link.Forget(ctx, id) })
		}
	}
	return err
}
