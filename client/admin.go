package client

import (
	"context"
	"net/http"
	"time"
)

// AdminUser is an account as an admin sees it.
type AdminUser struct {
	ID                     string       `json:"id"`
	Email                  string       `json:"email"`
	Role                   string       `json:"role" enum:"user,admin"`
	EmailVerified          bool         `json:"email_verified"`
	EmailVerifiedAt        *time.Time   `json:"email_verified_at"`
	Suspended              bool         `json:"suspended"`
	SuspendedAt            *time.Time   `json:"suspended_at"`
	Comped                 bool         `json:"comped"`
	CreditBalanceCents     int64        `json:"credit_balance_cents"`
	HasStripeCustomer      bool         `json:"has_stripe_customer"`
	MaxConcurrentSandboxes int          `json:"max_concurrent_sandboxes" doc:"The cap in force."`
	SandboxLimitOverride   *int64       `json:"sandbox_limit_override"`
	ActiveSandboxes        int64        `json:"active_sandboxes"`
	OnboardingCompletedAt  *time.Time   `json:"onboarding_completed_at"`
	LastActivityAt         *time.Time   `json:"last_activity_at" doc:"Its latest sign-in or write."`
	InsertedAt             time.Time    `json:"inserted_at"`
	AdminEvents            []AdminEvent `json:"admin_events,omitzero" doc:"The latest 50. Absent from the list."`
}

// AdminUserFilter chooses a page of accounts.
type AdminUserFilter struct {
	Search   string `query:"q" doc:"Part of the email address."`
	Comped   string `query:"comped" enum:"true,false,1,0"`
	Role     string `query:"role" enum:"user,admin"`
	Verified string `query:"verified" enum:"true,false,1,0"`
	Sort     string `query:"sort" enum:"email,joined,last_activity" default:"joined"`
	Dir      string `query:"dir" enum:"asc,desc" default:"desc"`
	Page     int    `query:"page" minimum:"1" maximum:"1000000" default:"1"`
	PerPage  int    `query:"per_page" minimum:"1" default:"25" doc:"At most 100."`
}

// AdminUserPage is some of the accounts.
type AdminUserPage struct {
	Data []AdminUser       `json:"data"`
	Meta AdminUserPageMeta `json:"meta"`
}

// AdminUserPageMeta tells which of them.
type AdminUserPageMeta struct {
	Page    int `json:"page"`
	PerPage int `json:"per_page"`
	Total   int `json:"total"`
}

// AdminSandbox is a live sandbox of any account.
type AdminSandbox struct {
	ID                string    `json:"id"`
	SpriteName        string    `json:"sprite_name"`
	Provider          string    `json:"provider"`
	Status            string    `json:"status"`
	UserID            string    `json:"user_id"`
	UserEmail         *string   `json:"user_email"`
	ConversationCount int64     `json:"conversation_count"`
	InsertedAt        time.Time `json:"inserted_at"`
	UpdatedAt         time.Time `json:"updated_at"`
}

// AdminEvent is one row of the privilege trail.
type AdminEvent struct {
	ID           int64     `json:"id"`
	InsertedAt   time.Time `json:"inserted_at"`
	EventType    string    `json:"event_type"`
	ActorUserID  string    `json:"actor_user_id"`
	TargetUserID string    `json:"target_user_id"`
	Metadata     Metadata  `json:"metadata"`
}

// AdminAuditEvent is a row of any account's audit trail.
type AdminAuditEvent struct {
	AuditEvent
	UserID *string `json:"user_id"`
}

// Reaped says what became of a sandbox that an admin removed.
type Reaped struct {
	SandboxID string `json:"sandbox_id"`
	Outcome   string `json:"outcome" enum:"terminated,released,already_terminal"`
}

// AdminUsers reads a page of the accounts. It and the other Admin calls take an admin's key.
func (c *Client) AdminUsers(ctx context.Context, f AdminUserFilter) (AdminUserPage, error) {
	return bare[AdminUserPage](ctx, c, http.MethodGet, withQuery("/api/admin/users", "q", f.Search, "comped", f.Comped, "role", f.Role,
		"verified", f.Verified, "sort", f.Sort, "dir", f.Dir, "page", number(f.Page), "per_page", number(f.PerPage)), nil)
}

// AdminUser reads an account.
func (c *Client) AdminUser(ctx context.Context, id string) (AdminUser, error) {
	return data[AdminUser](ctx, c, http.MethodGet, apiPath("admin", "users", id), nil)
}

func (c *Client) adminAction(ctx context.Context, id, action string, body map[string]any) (AdminUser, error) {
	return data[AdminUser](ctx, c, http.MethodPost, apiPath("admin", "users", id, action), body)
}

// AdminSetRole makes an account an admin or a user.
func (c *Client) AdminSetRole(ctx context.Context, id, role string) (AdminUser, error) {
	return c.adminAction(ctx, id, "role", map[string]any{"role": role})
}

// AdminSetSandboxLimit overrides an account's sandbox cap, or with nil restores it.
func (c *Client) AdminSetSandboxLimit(ctx context.Context, id string, limit *int64) (AdminUser, error) {
	return c.adminAction(ctx, id, "sandbox-limit", map[string]any{"limit": limit})
}

// AdminSetComped makes an account free, or has it pay again.
func (c *Client) AdminSetComped(ctx context.Context, id string, comped bool) (AdminUser, error) {
	return c.adminAction(ctx, id, "comp", map[string]any{"comped": comped})
}

// AdminGrantCredit gives an account credit.
func (c *Client) AdminGrantCredit(ctx context.Context, id string, cents int64, note string) (AdminUser, error) {
	return c.adminAction(ctx, id, "credits", map[string]any{"cents": cents, "note": note})
}

// AdminSetSuspended locks an account out and destroys its sandboxes, or lets it back in.
func (c *Client) AdminSetSuspended(ctx context.Context, id string, suspended bool) (AdminUser, error) {
	return c.adminAction(ctx, id, "suspend", map[string]any{"suspended": suspended})
}

// AdminDeleteUser deletes an account and all that it has.
func (c *Client) AdminDeleteUser(ctx context.Context, id string) (AccountDeleted, error) {
	return bare[AccountDeleted](ctx, c, http.MethodDelete, apiPath("admin", "users", id), nil)
}

// AdminSandboxes lists every account's live sandboxes.
func (c *Client) AdminSandboxes(ctx context.Context) ([]AdminSandbox, error) {
	return data[[]AdminSandbox](ctx, c, http.MethodGet, "/api/admin/sandboxes", nil)
}

// AdminReapSandbox destroys any account's sandbox.
func (c *Client) AdminReapSandbox(ctx context.Context, id string) (Reaped, error) {
	return data[Reaped](ctx, c, http.MethodPost, apiPath("admin", "sandboxes", id, "reap"), nil)
}

// AdminAudit reads the newest rows of every account's trail. A limit of 0 is the default.
func (c *Client) AdminAudit(ctx context.Context, limit int) ([]AdminAuditEvent, error) {
	return data[[]AdminAuditEvent](ctx, c, http.MethodGet, withQuery("/api/admin/audit", "limit", number(limit)), nil)
}

// AdminEvents reads the newest rows of the privilege trail.
func (c *Client) AdminEvents(ctx context.Context, limit int) ([]AdminEvent, error) {
	return data[[]AdminEvent](ctx, c, http.MethodGet, withQuery("/api/admin/events", "limit", number(limit)), nil)
}
