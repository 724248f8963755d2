package admin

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
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Drain is a table that deletion empties by user_id, Rows at a time.
type Drain struct {
	Table string
	Rows  int
}

// Drains are the tables that can be large, or that have no reference to their
// account. Every other table of a tenant's goes with its users row, through ON
// DELETE CASCADE. A test fails on a table that does neither.
var Drains = []Drain{
	{"export_parts", 8}, {"webhook_deliveries", 500}, {"events", 500}, {"egress_log", 1000},
	{"search_documents", 200}, {"conversations", 10}, {"usage_spans", 1000}, {"credit_ledger", 1000}, {"audit_events", 1000},
}

// DeleteOwn deletes the caller's account, whose address confirm must be.
func (s *Service) DeleteOwn(ctx context.Context, tx *store.Tx, userID, confirm string) (client.AccountDeleted, error) {
	user, err := s.Accounts.Get(ctx, tx.Queries, userID)
	if err != nil {
		return client.AccountDeleted{}, err
	}
	if email, _ := account.NormalEmail(confirm); email != user.Email {
		return client.AccountDeleted{}, fault.New(fault.Invalid, "confirmation_required", `This cannot be undone. To go on, send {"confirm": "<the account's email address>"}.`)
	}
	return s.delete(ctx, tx, userID)
}

// delete closes an account and stops its agents. The mark on its row has the rest erased, by this server or the next.
func (s *Service) delete(ctx context.Context, tx *store.Tx, userID string) (client.AccountDeleted, error) {
	live, err := s.reapAll(ctx, tx, userID, func(status string) bool { return status != machine.Suspended })
	if err == nil {
		err = s.OnDelete.Run(ctx, tx, userID, userID)
	}
	if err == nil {
		err = s.Accounts.MarkDeleted(ctx, tx, userID)
	}
	tx.AfterCommit(func() { s.poke(userID) })
	return client.AccountDeleted{Deleted: true, UserID: userID, SpritesDestroyed: live}, err
}

// Resume erases the accounts whose deletion was cut short.
func (s *Service) Resume(ctx context.Context) error {
	ids, err := s.Store.Read().ListUsersBeingDeleted(ctx)
	for _, id := range ids {
		s.poke(id)
	}
	return err
}

func (s *Service) poke(userID string) {
	s.Background.Poke("deletion "+userID, func(ctx context.Context, _ <-chan struct{}) error { return s.erase(ctx, userID) })
}

// erase removes an account in short transactions, so that other writers get their turn.
func (s *Service) erase(ctx context.Context, userID string) error {
	// Run again, it would take the record of the deletion too.
	if due, err := s.Store.Read().ListUsersBeingDeleted(ctx); err != nil || !slices.Contains(due, userID) {
		return err
	}
	if err := s.reapRest(ctx, userID); err != nil {
		return err
	}
	for _, drain := range Drains {
		if err := s.Store.WriteUntilDone(ctx, userID, func(tx *store.Tx) (int64, error) { return drain.some(ctx, tx, userID) }); err != nil {
			return fmt.Errorf("empty %s: %w", drain.Table, err)
		}
	}
	return s.Store.Write(ctx, userID, func(tx *store.Tx) error {
		if erased, err := tx.DeleteUser(ctx, userID); err != nil || erased == 0 {
			return err
		}
		tx.AfterCommit(func() { s.Keyring.Forget(userID) })
		if err := s.OnErased.Run(ctx, tx, userID, userID); err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Entry{UserID: userID, Action: "account.deleted", ResourceType: "user", ResourceID: userID})
	})
}

func (s *Service) reapRest(ctx context.Context, userID string) error {
	const atOnce = 20
	parked, err := s.Store.Read().ListLiveSandboxIDs(ctx, userID)
	for batch := range slices.Chunk(parked, atOnce) {
		if err != nil {
			break
		}
		err = s.Store.Write(ctx, userID, func(tx *store.Tx) (err error) {
			for i := 0; i < len(batch) && err == nil; i++ {
				_, err = s.Engine.Reap(ctx, tx, userID, batch[i].ID)
			}
			return err
		})
	}
	return err
}

func (d Drain) some(ctx context.Context, tx *store.Tx, userID string) (int64, error) {
	statement := fmt.Sprintf("DELETE FROM %[1]s WHERE id IN (SELECT id FROM %[1]s WHERE user_id = $1 LIMIT %d)", d.Table, d.Rows)
	result, err := tx.SQL().ExecContext(ctx, statement, userID)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// PruneUnverified deletes the accounts that are still unverified after age, unless that is zero.
func (s *Service) PruneUnverified(ctx context.Context, age time.Duration) error {
	if age == 0 {
		return nil
	}
	ids, err := s.Store.Read().ListUnverifiedUsers(ctx, db.Now().Add(-age))
	for i := 0; i < len(ids) && err == nil; i++ {
		err = s.Store.Write(ctx, ids[i], func(tx *store.Tx) error {
			user, err := store.IgnoreNoRows(tx.GetUser(ctx, ids[i]))
			if err == nil && user.ID != "" && user.EmailVerifiedAt == 0 {
				_, err = s.delete(ctx, tx, user.ID)
			}
			return err
		})
	}
	return err
}
