// Package admin holds what reaches across a whole account: an operator's
// actions, with their trail, and deletion. It shows metadata, never content.
package admin

import (
	"context"
	"encoding/json"
	"maps"
	"unicode/utf8"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/audit"
	"fountain/internal/billing"
	"fountain/internal/conversation"
	"fountain/internal/fault"
	"fountain/internal/keeper"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Service acts on accounts.
type Service struct {
	Store      *store.Store
	Keyring    *secret.Keyring
	Accounts   *account.Service
	Billing    *billing.Service
	Engine     *conversation.Engine
	Background *keeper.Group
	// SandboxCap returns how many awake sandboxes an account may have.
	SandboxCap func(ctx context.Context, q *db.Queries, user db.User) (int, error)

	// OnDelete runs in the transaction that closes an account, while its rows are
	// all there: a part that holds something outside the database stores here the
	// job that releases it. OnErased runs in the one that removes the last of them.
	OnDelete, OnErased store.Hooks
}

// Action is an admin's change to one account, in that account's transaction.
type Action struct {
	service  *Service
	ctx      context.Context
	tx       *store.Tx
	actorID  string
	targetID string
}

// Act begins an action. The target's own trail shows it as the system's, without the admin's address.
func (s *Service) Act(ctx context.Context, tx *store.Tx, actorID, targetID string) Action {
	return Action{s, audit.AsSystem(ctx), tx, actorID, targetID}
}

type metadata = map[string]any

func (a Action) record(eventType string, details metadata) error {
	fields := metadata{}
	maps.Copy(fields, details)
	encoded, _ := json.Marshal(fields) // plain values
	return a.tx.InsertAdminEvent(a.ctx, db.InsertAdminEventParams{
		EventType: "admin." + eventType, ActorUserID: a.actorID, TargetUserID: a.targetID, Metadata: string(encoded), InsertedAt: db.Now(),
	})
}

func (a Action) target() (db.User, error) {
	return a.service.Accounts.Get(a.ctx, a.tx.Queries, a.targetID)
}

// change edits the target, and records the event unless that changed nothing.
func (a Action) change(eventType string, details metadata, edit func(*db.User)) (changed bool, err error) {
	before, err := a.target()
	after := before
	if edit(&after); err != nil || after == before {
		return false, err
	}
	if err := a.service.Accounts.SaveStanding(a.ctx, a.tx, after); err != nil {
		return false, err
	}
	return true, a.record(eventType, details)
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func needs(what string) error {
	return fault.New(fault.Invalid, "invalid_request", "The body needs %s.", what)
}

// SetRole makes the target an admin or an ordinary user.
func (a Action) SetRole(role string) error {
	switch {
	case role != account.RoleAdmin && role != account.RoleUser:
		return fault.New(fault.Invalid, "invalid_role", "role must be admin or user.")
	case a.actorID == a.targetID:
		return fault.New(fault.Invalid, "cannot_change_own_role", "You cannot change your own role. Ask another admin.")
	}
	_, err := a.change(either(role == account.RoleAdmin, "role.granted", "role.revoked"), nil, func(user *db.User) { user.Role = role })
	return err
}

// SetSandboxLimit overrides the target's sandbox cap, or with null stops overriding it.
func (a Action) SetSandboxLimit(limit client.Optional[*int64]) error {
	if !limit.Present || (limit.Value != nil && *limit.Value < 0) {
		return fault.New(fault.Invalid, "invalid_limit", "limit must be a whole number, 0 or more, or null for the usual cap.")
	}
	_, err := a.change("sandbox_limit.changed", metadata{"limit": limit.Value}, func(user *db.User) { user.SandboxLimit = limit.Value })
	return err
}

// SetComped makes the target free, or pay again.
func (a Action) SetComped(comped *bool) error {
	if err := a.service.Billing.CheckEnabled(); err != nil {
		return err
	}
	if comped == nil {
		return needs("comped, true or false")
	}
	_, err := a.change(either(*comped, "comp.granted", "comp.revoked"), nil, func(user *db.User) { user.Comped = *comped })
	return err
}

// GrantCredit gives the target credit that never expires.
func (a Action) GrantCredit(cents int64, note string) error {
	const maxCents, maxNote = 100_000_000, 500
	if err := a.service.Billing.CheckEnabled(); err != nil {
		return err
	}
	if cents < 1 || cents > maxCents || utf8.RuneCountInString(note) > maxNote {
		return needs("cents from 1 to 100000000, and may have a note of up to 500 characters")
	}
	if _, err := a.target(); err != nil {
		return err
	}
	if err := billing.Grant(a.ctx, a.tx, a.targetID, cents); err != nil {
		return err
	}
	return a.record("credit.granted", metadata{"cents": cents, "note": note})
}

// SetSuspended locks the target out and destroys its sandboxes, or lets it back in.
func (a Action) SetSuspended(suspended *bool) error {
	switch {
	case suspended == nil:
		return needs("suspended, true or false")
	case a.actorID == a.targetID:
		return fault.New(fault.Invalid, "cannot_suspend_self", "You cannot suspend your own account. Ask another admin.")
	}
	action := either(*suspended, "account.suspended", "account.unsuspended")
	changed, err := a.change(action, nil, func(user *db.User) {
		if !*suspended {
			user.SuspendedAt = 0
		} else if user.SuspendedAt == 0 {
			user.SuspendedAt = db.Now()
		}
	})
	if err == nil && changed && *suspended {
		_, err = a.service.reapAll(a.ctx, a.tx, a.targetID, func(string) bool { return true })
	}
	if err != nil || !changed {
		return err
	}
	return audit.Record(a.ctx, a.tx, audit.Entry{UserID: a.targetID, Action: action, ResourceType: "user", ResourceID: a.targetID})
}

// reapAll destroys those of an account's live sandboxes whose status is chosen, and counts them all.
func (s *Service) reapAll(ctx context.Context, tx *store.Tx, userID string, chosen func(status string) bool) (live int, err error) {
	sandboxes, err := tx.ListLiveSandboxIDs(ctx, userID)
	for i := 0; i < len(sandboxes) && err == nil; i++ {
		if chosen(sandboxes[i].Status) {
			_, err = s.Engine.Reap(ctx, tx, userID, sandboxes[i].ID)
		}
	}
	return len(sandboxes), err
}

// Reap destroys one of the target's sandboxes.
func (a Action) Reap(sandboxID string) (client.Reaped, error) {
	outcome, err := a.service.Engine.Reap(a.ctx, a.tx, a.targetID, sandboxID)
	if err != nil {
		return client.Reaped{}, err
	}
	return client.Reaped{SandboxID: sandboxID, Outcome: outcome}, a.record("sandbox.reaped", metadata{"sandbox_id": sandboxID, "outcome": outcome})
}

// Delete deletes the target.
func (a Action) Delete() (client.AccountDeleted, error) {
	if a.actorID == a.targetID {
		return client.AccountDeleted{}, fault.New(fault.Invalid, "cannot_delete_self", "Delete your own account with DELETE /api/account.")
	}
	if _, err := a.target(); err != nil {
		return client.AccountDeleted{}, err
	}
	deleted, err := a.service.delete(a.ctx, a.tx, a.targetID)
	if err != nil {
		return deleted, err
	}
	return deleted, a.record("account.deleted", metadata{"sprites_destroyed": deleted.SpritesDestroyed})
}
