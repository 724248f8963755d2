package client

import (
	"context"
	"net/http"
)

// Login is an address and its password.
type Login struct {
	Email    string `json:"email"`
	Password string `json:"password"`
}

// LoginKey is the key that a sign-in gives.
type LoginKey struct {
	APIKey string `json:"api_key"`
	KeyID  string `json:"key_id"`
	Prefix string `json:"prefix"`
}

// Registered is the answer to a registration.
type Registered struct {
	UserID  string `json:"user_id"`
	Message string `json:"message"`
}

// Address asks for a mail.
type Address struct {
	Email string `json:"email" required:"false"`
}

// MailedToken is the code from a mail.
type MailedToken struct {
	Token string `json:"token" required:"false"`
}

// Verified is the answer to a verification.
type Verified struct {
	UserID        string `json:"user_id"`
	EmailVerified bool   `json:"email_verified"`
	Message       string `json:"message"`
}

// PasswordReset chooses a password with the code from a mail.
type PasswordReset struct {
	MailedToken
	Password string `json:"password"`
}

// PasswordChange replaces a known password.
type PasswordChange struct {
	CurrentPassword string `json:"current_password"`
	NewPassword     string `json:"new_password"`
}

// PasswordChanged says what a change of password ended.
type PasswordChanged struct {
	Message             string `json:"message"`
	SessionsInvalidated bool   `json:"sessions_invalidated"`
	APIKeysRevoked      bool   `json:"api_keys_revoked"`
}

// EmailChange asks to move the account to another address.
type EmailChange struct {
	NewEmail        string `json:"new_email"`
	CurrentPassword string `json:"current_password"`
}

// EmailChanged is the answer to its confirmation.
type EmailChanged struct {
	Email   string `json:"email"`
	Message string `json:"message"`
}

// OAuthExchange trades an authorization code for a key.
type OAuthExchange struct {
	GrantType    string `json:"grant_type" required:"false" doc:"authorization_code."`
	Code         string `json:"code" required:"false"`
	CodeVerifier string `json:"code_verifier" required:"false"`
	ClientID     string `json:"client_id" required:"false"`
	RedirectURI  string `json:"redirect_uri" required:"false"`
}

// OAuthToken is that key.
type OAuthToken struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	ExpiresIn   int    `json:"expires_in"`
}

// DeviceGrant is a terminal's sign-in, waiting for a person to approve it in a browser.
type DeviceGrant struct {
	DeviceCode              string `json:"device_code"`
	UserCode                string `json:"user_code"`
	VerificationURI         string `json:"verification_uri"`
	VerificationURIComplete string `json:"verification_uri_complete"`
	ExpiresIn               int    `json:"expires_in"`
	Interval                int    `json:"interval" doc:"Seconds to wait between polls."`
}

// DevicePoll asks whether it has been approved.
type DevicePoll struct {
	DeviceCode string `json:"device_code" required:"false"`
}

// Login trades a password for a new key.
func (c *Client) Login(ctx context.Context, email, password string) (LoginKey, error) {
	return bare[LoginKey](ctx, c, http.MethodPost, "/api/auth/token", Login{email, password})
}

// Register makes an account, on a server that allows it.
func (c *Client) Register(ctx context.Context, email, password string) (Registered, error) {
	return bare[Registered](ctx, c, http.MethodPost, "/api/auth/register", Login{email, password})
}

// Verify activates an account with the code from its mail.
func (c *Client) Verify(ctx context.Context, token string) (Verified, error) {
	return bare[Verified](ctx, c, http.MethodPost, "/api/auth/verify", MailedToken{token})
}

// StartDeviceLogin begins a sign-in that a person approves in a browser.
func (c *Client) StartDeviceLogin(ctx context.Context) (DeviceGrant, error) {
	return bare[DeviceGrant](ctx, c, http.MethodPost, "/api/auth/device", nil)
}

// PollDeviceLogin returns the key, or an error whose code is authorization_pending,
// slow_down, access_denied, expired_token or invalid_grant.
func (c *Client) PollDeviceLogin(ctx context.Context, deviceCode string) (LoginKey, error) {
	return bare[LoginKey](ctx, c, http.MethodPost, "/api/auth/device/token", DevicePoll{deviceCode})
}

// Logout revokes the client's own key.
func (c *Client) Logout(ctx context.Context) error {
	return c.Do(ctx, http.MethodPost, "/api/oauth/revoke", nil, nil)
}

// ResendVerification mails an unverified account its code again.
func (c *Client) ResendVerification(ctx context.Context, email string) error {
	return c.Do(ctx, http.MethodPost, "/api/auth/resend-verification", Address{email}, nil)
}

// ForgotPassword mails the code that ResetPassword takes.
func (c *Client) ForgotPassword(ctx context.Context, email string) error {
	return c.Do(ctx, http.MethodPost, "/api/auth/forgot", Address{email}, nil)
}

// ResetPassword chooses a password with the code from a mail.
func (c *Client) ResetPassword(ctx context.Context, token, password string) error {
	return c.Do(ctx, http.MethodPost, "/api/auth/reset", PasswordReset{MailedToken{token}, password}, nil)
}

// ChangePassword replaces a known password.
func (c *Client) ChangePassword(ctx context.Context, change PasswordChange) (PasswordChanged, error) {
	return bare[PasswordChanged](ctx, c, http.MethodPost, "/api/auth/password", change)
}

// ChangeEmail mails a new address the code that ConfirmEmail takes.
func (c *Client) ChangeEmail(ctx context.Context, change EmailChange) error {
	return c.Do(ctx, http.MethodPost, "/api/auth/email", change, nil)
}

// ConfirmEmail moves the account to the address that got the code.
func (c *Client) ConfirmEmail(ctx context.Context, token string) (EmailChanged, error) {
	return bare[EmailChanged](ctx, c, http.MethodPost, "/api/auth/email/confirm", MailedToken{token})
}

// ExchangeOAuthCode trades an authorization code for a key.
func (c *Client) ExchangeOAuthCode(ctx context.Context, exchange OAuthExchange) (OAuthToken, error) {
	return bare[OAuthToken](ctx, c, http.MethodPost, "/api/oauth/token", exchange)
}
