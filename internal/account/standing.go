package account

import (
	"context"

	"fountain/internal/store"
	"fountain/internal/store/db"
)

// SaveStanding stores what an admin decides about an account: its role, comp, sandbox limit and suspension.
func (s *Service) SaveStanding(ctx context.Context, tx *store.Tx, user db.User) error {
	s.known.forgetAfter(tx)
	return tx.SetUserStanding(ctx, db.SetUserStandingParams{
		ID: user.ID, Role: user.Role, Comped: user.Comped, SandboxLimit: user.SandboxLimit, SuspendedAt: user.SuspendedAt,
	})
}

// MarkDeleted ends every key and session of an account and frees its address. Its rows are removed afterwards.
func (s *Service) MarkDeleted(ctx context.Context, tx *store.Tx, userID string) error {
	s.known.forgetAfter(tx)
	return tx.MarkUserDeleted(ctx, db.MarkUserDeletedParams{ID: userID, DeletedAt: db.Now()})
}
