package client

import "time"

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
