package api

import (
	"context"
	"net/http"

	"fountain/client"
	"fountain/internal/store"
)

// signInMaxBody keeps routes that anyone may call from holding much memory.
const signInMaxBody = 16 << 10

// signInRoute is a route that anyone may call, perHour times from one address.
func signInRoute(pattern, id, summary string, status, perHour int) route {
	return route{pattern: pattern, id: id, summary: summary, access: public, status: status, perHour: perHour, maxBody: signInMaxBody}
}

// A page shares its hourly limit with the route that does the same.
var (
	loginRoute    = signInRoute("POST /api/auth/token", "login", "Trade an email address and password for a new key", http.StatusCreated, 10)
	registerRoute = signInRoute("POST /api/auth/register", "register", "Make an account", http.StatusCreated, 5)
	forgotRoute   = signInRoute("POST /api/auth/forgot", "forgotPassword", "Mail a link that resets the password", http.StatusOK, 5)
	resetRoute    = signInRoute("POST /api/auth/reset", "resetPassword", "Choose a password, with the mailed token", http.StatusOK, 10)
)

func (a *API) signInRoutes() {
	register(a, loginRoute, func(ctx context.Context, _ caller, in *body[client.Login]) (*body[client.LoginKey], error) {
		return bare(a.Accounts.KeyForPassword(ctx, in.Body))
	})

	register(a, registerRoute, func(ctx context.Context, _ caller, in *body[client.Login]) (*body[client.Registered], error) {
		return bare(a.Accounts.Register(ctx, in.Body))
	})

	register(a, signInRoute("POST /api/auth/resend-verification", "resendVerification", "Mail the verification link again", http.StatusOK, 5),
		func(ctx context.Context, _ caller, in *body[client.Address]) (*body[client.Message], error) {
			return bare(a.Accounts.ResendVerification(ctx, in.Body.Email))
		})

	register(a, signInRoute("POST /api/auth/verify", "verifyEmail", "Activate an account, with the mailed token", http.StatusOK, 0),
		func(ctx context.Context, _ caller, in *body[client.MailedToken]) (*body[client.Verified], error) {
			userID, err := a.Accounts.Verify(ctx, in.Body.Token)
			return bare(client.Verified{UserID: userID, EmailVerified: true, Message: "The address is verified. You can sign in now."}, err)
		})

	register(a, forgotRoute, func(ctx context.Context, _ caller, in *body[client.Address]) (*body[client.Message], error) {
		return bare(a.Accounts.ForgotPassword(ctx, in.Body.Email))
	})

	register(a, resetRoute, func(ctx context.Context, _ caller, in *body[client.PasswordReset]) (*body[client.Message], error) {
		return bare(client.Message{Message: "The password is set. You can sign in now."}, a.Accounts.ResetPassword(ctx, in.Body.Token, in.Body.Password))
	})

	register(a, route{pattern: "POST /api/auth/password", id: "changePassword", summary: "Change the password, and sign browsers out", access: fullKey, perHour: 10},
		func(ctx context.Context, who caller, in *body[client.PasswordChange]) (*body[client.PasswordChanged], error) {
			changed := client.PasswordChanged{Message: "The password is changed. API keys still work: revoke any that may have leaked.", SessionsInvalidated: true}
			return bare(changed, a.Accounts.ChangePassword(ctx, who.UserID, in.Body))
		})

	register(a, route{pattern: "POST /api/auth/email", id: "changeEmail", summary: "Mail a confirmation link to a new address", access: fullKey, perHour: 10, sharesLimit: "changePassword"},
		func(ctx context.Context, who caller, in *body[client.EmailChange]) (*body[client.Message], error) {
			return bare(client.Message{Message: "If that address is free, a confirmation link is on its way to it."}, a.Accounts.RequestEmailChange(ctx, who.UserID, in.Body))
		})

	register(a, signInRoute("POST /api/auth/email/confirm", "confirmEmail", "Complete a change of address, with the mailed token", http.StatusOK, 0),
		func(ctx context.Context, _ caller, in *body[client.MailedToken]) (*body[client.EmailChanged], error) {
			email, err := a.Accounts.ConfirmEmailChange(ctx, in.Body.Token)
			return bare(client.EmailChanged{Email: email, Message: "The account's address is changed."}, err)
		})
}

type oauthToken struct {
	CacheControl string `header:"Cache-Control"`
	Body         client.OAuthToken
}

func (a *API) oauthRoutes() {
	exchange := signInRoute("POST /api/oauth/token", "exchangeCode", "Trade an authorization code for a key", http.StatusOK, 30)
	exchange.takesForm = true
	register(a, exchange, func(ctx context.Context, _ caller, in *body[client.OAuthExchange]) (*oauthToken, error) {
		token, err := a.OAuth.Exchange(ctx, in.Body)
		return &oauthToken{"no-store", token}, err
	})

	register(a, route{pattern: "POST /api/oauth/revoke", id: "logout", summary: "Revoke the presented key", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return a.Accounts.RevokeKey(ctx, tx, who.UserID, who.KeyID) })
		})

	register(a, signInRoute("POST /api/auth/device", "startDeviceLogin", "Begin a sign-in that a person approves in a browser", http.StatusCreated, 30),
		func(ctx context.Context, _ caller, _ *none) (*body[client.DeviceGrant], error) {
			return bare(a.OAuth.StartDevice(ctx))
		})

	poll := signInRoute("POST /api/auth/device/token", "pollDeviceLogin", "Collect the key of an approved sign-in", http.StatusCreated, 0)
	poll.takesForm = true
	register(a, poll, func(ctx context.Context, _ caller, in *body[client.DevicePoll]) (*body[client.LoginKey], error) {
		return bare(a.OAuth.PollDevice(ctx, in.Body.DeviceCode))
	})
}
