package account

import (
	"context"

	"fountain/client"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Onboarding describes how far an account has come.
func Onboarding(user db.User) client.Onboarding {
	if user.OnboardingCompletedAt == 0 {
		return client.Onboarding{State: "step_1"}
	}
	return client.Onboarding{State: "completed", Completed: true, CompletedAt: user.OnboardingCompletedAt.SecondsOrNil()}
}

// CompleteOnboarding marks the account as set up. Repeating it changes nothing.
func (s *Service) CompleteOnboarding(ctx context.Context, tx *store.Tx, userID string) (client.Onboarding, error) {
	if err := tx.CompleteOnboarding(ctx, db.CompleteOnboardingParams{ID: userID, OnboardingCompletedAt: db.Now()}); err != nil {
		return client.Onboarding{}, err
	}
	user, err := s.Get(ctx, tx.Queries, userID)
	return Onboarding(user), err
}
