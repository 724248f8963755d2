package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/billing"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const maxPerPage = 100

// Users returns a page of the accounts.
func (s *Service) Users(ctx context.Context, q *db.Queries, filter client.AdminUserFilter) (client.AdminUserPage, error) {
	ids, err := findUsers(ctx, q, filter)
	perPage := min(filter.PerPage, maxPerPage)
	page := client.AdminUserPage{Data: []client.AdminUser{}, Meta: client.AdminUserPageMeta{Page: filter.Page, PerPage: perPage, Total: len(ids)}}
	for _, id := range ids[min(len(ids), (filter.Page-1)*perPage):min(len(ids), filter.Page*perPage)] {
		if user, err := s.describe(ctx, q, id); err == nil {
			page.Data = append(page.Data, user)
		} else if !fault.Is(err, fault.NotFound) { // deleted since it was found
			return page, err
		}
	}
	return page, err
}

// findUsers sorts here, since the stores order text differently.
func findUsers(ctx context.Context, q *db.Queries, filter client.AdminUserFilter) (ids []string, err error) {
	found, err := q.FindUsers(ctx, db.FindUsersParams{
		Search: strings.ToLower(strings.TrimSpace(filter.Search)), Role: db.Null(filter.Role), Comped: flag(filter.Comped), Verified: flag(filter.Verified),
	})
	times := map[string]db.Time{}
	for i := 0; i < len(found) && err == nil; i++ {
		switch user := found[i]; filter.Sort {
		case "joined":
			times[user.ID] = user.InsertedAt
		case "last_activity":
			times[user.ID], err = store.IgnoreNoRows(q.GetLastActivity(ctx, user.ID))
		}
	}
	slices.SortFunc(found, func(a, b db.FindUsersRow) int {
		return cmp.Or(cmp.Compare(times[a.ID], times[b.ID]), cmp.Compare(a.Email, b.Email))
	})
	for _, user := range found {
		ids = append(ids, user.ID)
	}
	if filter.Dir == "desc" {
		slices.Reverse(ids)
	}
	return ids, err
}

func flag(text string) *bool {
	if on, err := strconv.ParseBool(text); err == nil {
		return &on
	}
	return nil
}

// User returns an account, with the latest of what admins did to it.
func (s *Service) User(ctx context.Context, q *db.Queries, id string) (client.AdminUser, error) {
	user, err := s.describe(ctx, q, id)
	if err == nil {
		user.AdminEvents, err = describeEvents(q.ListAdminEventsAbout(ctx, id))
	}
	return user, err
}

func (s *Service) describe(ctx context.Context, q *db.Queries, id string) (shown client.AdminUser, err error) {
	user, err := s.Accounts.Get(ctx, q, id)
	if err != nil {
		return shown, err
	}
	shown = client.AdminUser{
		ID: id, Email: user.Email, Role: user.Role, EmailVerified: user.EmailVerifiedAt != 0, EmailVerifiedAt: user.EmailVerifiedAt.SecondsOrNil(),
		Suspended: user.SuspendedAt != 0, SuspendedAt: user.SuspendedAt.SecondsOrNil(), Comped: user.Comped, SandboxLimitOverride: user.SandboxLimit,
		OnboardingCompletedAt: user.OnboardingCompletedAt.SecondsOrNil(), InsertedAt: user.InsertedAt.Seconds(),
	}
	if shown.CreditBalanceCents, err = billing.Balance(ctx, q, id); err != nil {
		return shown, err
	}
	if shown.HasStripeCustomer, err = q.HasStripePayment(ctx, &id); err != nil {
		return shown, err
	}
	if shown.MaxConcurrentSandboxes, err = s.SandboxCap(ctx, q, user); err != nil {
		return shown, err
	}
	if shown.ActiveSandboxes, err = q.CountAwakeSandboxes(ctx, id); err != nil {
		return shown, err
	}
	active, err := store.IgnoreNoRows(q.GetLastActivity(ctx, id))
	shown.LastActivityAt = active.SecondsOrNil()
	return shown, err
}

// Sandboxes lists every account's live sandboxes, newest first.
func Sandboxes(ctx context.Context, q *db.Queries) ([]client.AdminSandbox, error) {
	rows, err := q.ListEveryLiveSandbox(ctx)
	sandboxes := make([]client.AdminSandbox, len(rows))
	for i, row := range rows {
		sandboxes[i] = client.AdminSandbox{
			ID: row.ID, SpriteName: row.Name, Provider: row.Provider, Status: row.Status, UserID: row.UserID, UserEmail: row.Email,
			ConversationCount: row.ConversationCount, InsertedAt: row.InsertedAt.Seconds(), UpdatedAt: row.UpdatedAt.Seconds(),
		}
	}
	return sandboxes, err
}

// SandboxOwner returns the id of the account that has a sandbox.
func SandboxOwner(ctx context.Context, q *db.Queries, sandboxID string) (string, error) {
	userID, err := q.GetSandboxOwner(ctx, sandboxID)
	return userID, store.OrMissing(err, "sandbox")
}

func rowLimit(asked int) int32 { return int32(min(cmp.Or(asked, audit.DefaultLimit), audit.MaxLimit)) }

// Audit returns the newest rows of every account's audit trail.
func Audit(ctx context.Context, q *db.Queries, limit int) ([]client.AdminAuditEvent, error) {
	rows, err := q.ListAllAuditEvents(ctx, rowLimit(limit))
	events := make([]client.AdminAuditEvent, len(rows))
	for i, row := range rows {
		events[i] = client.AdminAuditEvent{AuditEvent: audit.Describe(row), UserID: db.Null(row.UserID)}
	}
	return events, err
}

// Events returns the newest rows of the privilege trail.
func Events(ctx context.Context, q *db.Queries, limit int) ([]client.AdminEvent, error) {
	return describeEvents(q.ListAdminEvents(ctx, rowLimit(limit)))
}

func describeEvents(rows []db.AdminEvent, err error) ([]client.AdminEvent, error) {
	events := make([]client.AdminEvent, len(rows))
	for i, row := range rows {
		events[i] = client.AdminEvent{
			ID: row.ID, InsertedAt: row.InsertedAt.Seconds(), EventType: row.EventType, ActorUserID: row.ActorUserID, TargetUserID: row.TargetUserID,
		}
		_ = json.Unmarshal([]byte(row.Metadata), &events[i].Metadata) // record encoded it
	}
	return events, err
}
