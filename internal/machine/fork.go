package machine

import (
	"context"
	"errors"
	"fmt"

	"fountain/internal/fault"
	"fountain/internal/sandbox"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Fork parks a sandbox, and stores a parked one with a copy of its disk. The
// source's owner makes the copy before it does anything else with the machine.
func (m *Manager) Fork(ctx context.Context, tx *store.Tx, source db.Sandbox) (db.Sandbox, error) {
	provider, _ := m.Provider(source.Provider)
	if _, can := provider.(sandbox.Forker); !can {
		return db.Sandbox{}, fault.New(fault.Invalid, "fork_unsupported", "The %s provider cannot copy a sandbox's disk.", source.Provider)
	}
	var err error
	if source.Status == Suspended {
		source.CleanupDue = true
		err = m.save(ctx, tx, source)
	} else {
		err = m.Park(ctx, tx, source, ReasonFork, "The sandbox was suspended so that it could be forked. The next prompt wakes it.")
	}
	if err != nil {
		return db.Sandbox{}, err
	}
	id, name := newNames(source.UserID)
	return tx.InsertSandbox(ctx, db.InsertSandboxParams{
		ID: id, UserID: source.UserID, Name: name, Status: Suspended, ForkOf: &source.ID,
		Provider: source.Provider, Mode: Ephemeral, Runtime: source.Runtime,
		AgentID: source.AgentID, EnvironmentID: source.EnvironmentID, VaultID: source.VaultID,
		NetworkEnvironmentIds: source.NetworkEnvironmentIds, Repositories: source.Repositories, LastActiveAt: db.Now(),
		NodeID: source.NodeID, Site: source.Site,
	})
}

func forksOf(ctx context.Context, q *db.Queries, source db.Sandbox) ([]db.Sandbox, error) {
	return q.ListForksToCopy(ctx, db.ListForksToCopyParams{UserID: source.UserID, ForkOf: &source.ID})
}

// copyForks gives each of a sandbox's new forks its disk, and hands it to its own owner.
func (o *owner) copyForks(ctx context.Context, source db.Sandbox) error {
	forks, err := forksOf(ctx, o.store.Read(), source)
	for i := 0; i < len(forks) && err == nil; i++ {
		failure := o.call(ctx, source, func(ctx context.Context) error {
			return o.provider.(sandbox.Forker).Fork(ctx, source.Name, forks[i].Name)
		})
		if failure != nil {
			if o.failures++; ctx.Err() != nil || (o.failures < buildAttempts && !errors.Is(failure, sandbox.ErrNotFound)) {
				return fmt.Errorf("fork: %w", failure)
			}
		}
		o.failures = 0
		err = o.store.Write(ctx, o.userID, func(tx *store.Tx) error {
			fork, err := Get(ctx, tx.Queries, o.userID, forks[i].ID)
			if err != nil {
				return err
			}
			fork.ForkOf = nil
			if err := o.save(ctx, tx, fork); err != nil || failure == nil || Dead(fork.Status) {
				return err
			}
			return o.apply(ctx, tx, fork, Change{Kind: BuildFailed, Message: "The disk could not be copied: " + failure.Error()})
		})
	}
	return err
}
