package conversation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/machine"
	"fountain/internal/runner"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Sandboxes lists the sandboxes with one of the statuses, newest first. A
// sandbox's token sees only those of its own tree.
func (e *Engine) Sandboxes(ctx context.Context, q *db.Queries, who account.Principal, statuses []string) ([]client.Sandbox, error) {
	statuses, err := checkStatuses(statuses, machine.Statuses)
	if err != nil {
		return nil, err
	}
	rows, err := q.ListSandboxes(ctx, db.ListSandboxesParams{UserID: who.UserID, Statuses: db.List(statuses)})
	if err != nil {
		return nil, err
	}
	return e.showSandboxes(ctx, q, who, rows)
}

// Sandbox returns one sandbox.
func (e *Engine) Sandbox(ctx context.Context, q *db.Queries, who account.Principal, id string) (client.Sandbox, error) {
	sb, err := machine.Get(ctx, q, who.UserID, id)
	if err != nil {
		return client.Sandbox{}, err
	}
	shown, err := e.showSandboxes(ctx, q, who, []db.Sandbox{sb})
	if err != nil {
		return client.Sandbox{}, err
	}
	if len(shown) == 0 {
		return client.Sandbox{}, fault.Missing("sandbox")
	}
	return shown[0], nil
}

func (e *Engine) urlOf(sandboxID, status string) *string {
	if machine.Dead(status) {
		return nil
	}
	return new(e.PreviewURL(sandboxID))
}

func (e *Engine) showSandboxes(ctx context.Context, q *db.Queries, who account.Principal, rows []db.Sandbox) ([]client.Sandbox, error) {
	ids, shown, index := make([]string, len(rows)), make([]client.Sandbox, len(rows)), map[string]int{}
	for i, sb := range rows {
		ids[i], index[sb.ID] = sb.ID, i
		shown[i] = client.Sandbox{
			SandboxSummary: client.SandboxSummary{
				ID: sb.ID, SpriteName: sb.Name, Status: sb.Status, Provider: sb.Provider, Mode: sb.Mode,
				AgentID: sb.AgentID, EnvironmentID: sb.EnvironmentID, VaultID: sb.VaultID, URL: e.urlOf(sb.ID, sb.Status),
			},
			Conversations: []client.SandboxConversation{},
			LastResumedAt: sb.LastResumedAt.SecondsOrNil(), InsertedAt: sb.InsertedAt.Seconds(),
		}
		var err error
		if shown[i].Runner, err = runner.Of(ctx, q, sb.UserID, sb.Name); err != nil {
			return nil, err
		}
	}
	occupants, err := q.ListConversationsOnSandboxes(ctx, db.ListConversationsOnSandboxesParams{UserID: who.UserID, SandboxIds: db.List(ids)})
	for _, c := range occupants {
		if sb := &shown[index[c.SandboxID]]; visible(who, c.Lineage) {
			sb.Conversations = append(sb.Conversations, client.SandboxConversation{
				ID: c.ID, Title: c.Title, Status: c.Status, Runtime: c.Runtime,
				MidTurn: c.Status == client.StatusRunning, InsertedAt: c.InsertedAt.Seconds(),
			})
		}
	}
	return slices.DeleteFunc(shown, func(sb client.Sandbox) bool { return who.IsSandbox() && len(sb.Conversations) == 0 }), err
}

// Reset destroys a persistent sandbox and keeps its conversations, whose next prompt builds a clean one.
func (e *Engine) Reset(ctx context.Context, tx *store.Tx, userID, id string) error {
	sb, err := machine.Get(ctx, tx.Queries, userID, id)
	if err != nil {
		return err
	}
	if sb.Mode != machine.Persistent || machine.Dead(sb.Status) {
		reason := sb.Mode
		if sb.Mode == machine.Persistent {
			reason = sb.Status
		}
		return fault.New(fault.Invalid, "sandbox_not_resettable", "Only a live persistent sandbox can be reset, and this one is %s.", reason).With("reason", reason)
	}
	return e.reset(ctx, tx, sb, "reset", "The sandbox was reset. The next prompt builds a new one.")
}

// retireHomes resets the persistent sandboxes that were built on an agent,
// environment or vault that is changing or going.
func (e *Engine) retireHomes(ctx context.Context, tx *store.Tx, userID, sourceID string) error {
	built, err := tx.ListLiveSandboxesBuiltOn(ctx, db.ListLiveSandboxesBuiltOnParams{UserID: userID, SourceID: sourceID})
	for i := 0; i < len(built) && err == nil; i++ {
		if built[i].Mode == machine.Persistent {
			err = e.reset(ctx, tx, built[i], "retired", "What the sandbox was built on has changed. The next prompt builds a new one.")
		}
	}
	return err
}

func (e *Engine) reset(ctx context.Context, tx *store.Tx, sb db.Sandbox, reason, message string) error {
	busy, err := tx.SandboxIsBusy(ctx, db.SandboxIsBusyParams{UserID: sb.UserID, SandboxID: sb.ID})
	if err != nil {
		return err
	}
	if busy {
		return fault.New(fault.Conflict, "sandbox_mid_turn", "A conversation on sandbox %s is in a turn. Wait for it to end, or interrupt it.", sb.ID)
	}
	if err := e.reclaim(ctx, tx, sb, reason, message); err != nil {
		return err
	}
	return audit.Record(ctx, tx, audit.Entry{UserID: sb.UserID, Action: "sandbox." + reason, ResourceType: "sandbox", ResourceID: sb.ID})
}

func (e *Engine) reclaim(ctx context.Context, tx *store.Tx, sb db.Sandbox, reason, message string) error {
	if err := e.machines.Retire(ctx, tx, sb); err != nil {
		return err
	}
	return occupants{e}.Changed(ctx, tx, sb, machine.Change{Kind: machine.Reclaimed, Reason: reason, Message: message})
}

// Reap destroys a sandbox on an operator's word. The conversations on an awake
// one are terminated; those on a parked one are released, and can be resumed.
func (e *Engine) Reap(ctx context.Context, tx *store.Tx, userID, id string) (outcome string, err error) {
	sb, err := machine.Get(ctx, tx.Queries, userID, id)
	switch {
	case err != nil:
		return "", err
	case machine.Dead(sb.Status):
		return "already_terminal", nil
	case sb.Status == machine.Suspended:
		return "released", e.reclaim(ctx, tx, sb, "reaped", "An operator removed the sandbox. The next prompt builds a new one.")
	}
	if err := e.machines.Retire(ctx, tx, sb); err != nil {
		return "", err
	}
	return "terminated", e.changeAll(ctx, tx, userID, id, func(r *record) error { return r.terminate(payload{"event": "reaped"}) })
}

// ExpireParked destroys the sandboxes that have been parked for longer than age.
// Their conversations go on, on new ones.
func (e *Engine) ExpireParked(ctx context.Context, age time.Duration) error {
	message := fmt.Sprintf("The sandbox was parked for %.3g days and was destroyed. The next prompt builds a new one.", age.Hours()/24)
	for before := db.Now().Add(-age); ; {
		old, err := e.Store.Read().ListSandboxesParkedBefore(ctx, before)
		for i := 0; i < len(old) && err == nil; i++ {
			err = e.Store.Write(ctx, old[i].UserID, func(tx *store.Tx) error {
				sb, err := machine.Get(ctx, tx.Queries, old[i].UserID, old[i].ID)
				if err != nil || sb.Status != machine.Suspended || sb.UpdatedAt >= before {
					return err
				}
				return e.reset(ctx, tx, sb, "expired", message)
			})
		}
		if err != nil || len(old) == 0 {
			return err
		}
	}
}
