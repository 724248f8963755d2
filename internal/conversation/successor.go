package conversation

import (
	"context"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/fault"
	"fountain/internal/machine"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// rootLike returns a conversation that is bound as c is, at the root of a new tree.
func rootLike(c db.Conversation) db.Conversation {
	c.ID, c.ParentID, c.ForkedFrom = uuid.NewString(), nil, nil
	c.RootID, c.Lineage, c.Source, c.Budgeted, c.TerminateWhenDone = c.ID, c.ID, "api", false, false
	return c
}

// Succeed ends a conversation, unless it has ended, and opens one like it on its
// channel. That has the same sandbox if it can, and a new session with the agent.
func (e *Engine) Succeed(ctx context.Context, tx *store.Tx, old db.Conversation, wait bool) (db.Conversation, error) {
	c, owner := rootLike(old), account.Principal{UserID: old.UserID}
	a, err := e.agentOf(ctx, tx.Queries, c)
	if err != nil {
		return c, err
	}
	home, err := machine.Get(ctx, tx.Queries, c.UserID, c.SandboxID)
	if err != nil {
		return c, err
	}
	switch busy, err := hasOpenTurn(ctx, tx.Queries, old); {
	case err != nil:
		return c, err
	case busy:
		return c, errBusy
	case home.Status == machine.Pending && !HasEnded(old.Status):
		return c, errProvisioning
	}
	c.Runtime = a.Runtime
	launch := Launch{Launch: client.Launch{
		Title: db.String(c.Title), Labels: Labels(old), Queue: wait, EnvironmentID: db.String(c.EnvironmentID), VaultID: db.String(c.VaultID),
	}}
	if err := e.checkSources(ctx, tx.Queries, c.UserID, a, launch.Launch); err != nil {
		return c, err
	}
	release := func() error {
		return e.changeAs(ctx, tx, owner, old.ID, func(r *record) error { return r.terminate(payload{"event": "released"}) })
	}
	spec, err := e.specFor(ctx, tx.Queries, c, a)
	if err != nil {
		return c, err
	}
	if _, err = attachable(ctx, tx.Queries, spec, home.ID); err == nil && !HasEnded(old.Status) {
		launch.SandboxID = home.ID
	} else if err != nil && !fault.Is(err, fault.Conflict) && !fault.Is(err, fault.Invalid) {
		return c, err
	} else if err := release(); err != nil { // first, to make room under the cap
		return c, err
	}
	if _, err := e.create(ctx, tx, owner, c, a, launch); err != nil {
		return c, err
	}
	return c, release()
}

// CheckLaunch returns what is wrong with a launch's own fields, and starts nothing.
func (e *Engine) CheckLaunch(ctx context.Context, tx *store.Tx, userID string, launch client.Launch) error {
	_, _, err := e.draftConversation(ctx, tx, account.Principal{UserID: userID}, Launch{Launch: launch})
	return err
}
