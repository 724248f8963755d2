package api

import (
	"context"
	"net/http"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

func (a *API) keyRoutes() {
	register(a, route{pattern: "GET /api/auth/me", id: "getMe", summary: "Read the account behind a key", access: anyKey},
		func(ctx context.Context, who caller, _ *none) (*body[client.Me], error) {
			user, err := a.Accounts.Get(ctx, a.Store.Read(), who.UserID)
			onboarding := account.Onboarding(user)
			me := client.Me{
				ID: user.ID, Email: user.Email, Role: user.Role, EmailVerified: user.EmailVerifiedAt != 0,
				OnboardingState: onboarding.State, OnboardingCompleted: onboarding.Completed, Brokered: a.Config.BrokerEnabled,
				ExpiresAt: who.ExpiresAt.SecondsOrNil(), ConversationID: db.Null(who.ConversationID),
			}
			if a.Config.CreditsEnabled {
				me.Comped = &user.Comped
			}
			return bare(me, err)
		})

	register(a, route{pattern: "GET /api/auth/api-keys", id: "listAPIKeys", summary: "List API keys", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[[]client.APIKey], error) {
			return enveloped(a.Accounts.Keys(ctx, a.Store.Read(), who.UserID))
		})

	register(a, route{pattern: "POST /api/auth/api-keys", id: "createAPIKey", summary: "Make an API key, which is shown once", access: fullKey, status: http.StatusCreated},
		func(ctx context.Context, who caller, in *body[client.APIKeyInput]) (*body[client.NewAPIKey], error) {
			return bare(write(ctx, a, who.UserID, func(tx *store.Tx) (client.NewAPIKey, error) {
				return a.Accounts.IssueKey(ctx, tx, who.UserID, in.Body.Name, 0)
			}))
		})

	register(a, route{pattern: "DELETE /api/auth/api-keys/{id}", id: "revokeAPIKey", summary: "Revoke an API key", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return a.Accounts.RevokeKey(ctx, tx, who.UserID, in.ID) })
		})

	register(a, route{pattern: "GET /api/account/onboarding", id: "getOnboarding", summary: "Read the account's onboarding state", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[client.Onboarding], error) {
			user, err := a.Accounts.Get(ctx, a.Store.Read(), who.UserID)
			return enveloped(account.Onboarding(user), err)
		})

	register(a, route{pattern: "POST /api/account/onboarding/complete", id: "completeOnboarding", summary: "Mark onboarding as complete", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[client.Onboarding], error) {
			return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (client.Onboarding, error) {
				return a.Accounts.CompleteOnboarding(ctx, tx, who.UserID)
			}))
		})
}
