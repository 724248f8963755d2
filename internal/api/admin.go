package api

import (
	"context"

	"fountain/client"
	"fountain/internal/admin"
	"fountain/internal/store"
)

// The bodies of the actions. A missing field gets the action's own refusal.
type (
	roleChange struct {
		Role string `json:"role,omitempty" doc:"admin or user."`
	}
	limitChange struct {
		Limit client.Optional[*int64] `json:"limit,omitzero" doc:"0 or more, or null for the usual cap."`
	}
	compChange struct {
		Comped *bool `json:"comped,omitempty"`
	}
	suspension struct {
		Suspended *bool `json:"suspended,omitempty"`
	}
	creditGrant struct {
		Cents int64  `json:"cents,omitempty"`
		Note  string `json:"note,omitempty" doc:"For the privilege trail."`
	}
)

type trailQuery struct {
	Limit int `query:"limit" minimum:"0" doc:"100 by default, and at most 500."`
}

const adminUser = "/api/admin/users/{id}"

// adminAction serves a change to an account, and answers with the account.
func adminAction[Change any](a *API, name, id, summary string, act func(admin.Action, Change) error) {
	register(a, route{pattern: "POST " + adminUser + "/" + name, id: id, summary: summary, access: adminOnly},
		func(ctx context.Context, who caller, in *bodyByID[*Change]) (*data[client.AdminUser], error) {
			return enveloped(write(ctx, a, in.ID, func(tx *store.Tx) (client.AdminUser, error) {
				if err := act(a.Admin.Act(ctx, tx, who.UserID, in.ID), orEmpty(in.Body)); err != nil {
					return client.AdminUser{}, err
				}
				return a.Admin.User(ctx, tx.Queries, in.ID)
			}))
		})
}

func (a *API) adminRoutes() {
	register(a, route{pattern: "GET /api/admin/users", id: "adminListUsers", summary: "Page through the accounts", access: adminOnly},
		func(ctx context.Context, _ caller, filter *client.AdminUserFilter) (*body[client.AdminUserPage], error) {
			return bare(a.Admin.Users(ctx, a.Store.Read(), *filter))
		})

	register(a, route{pattern: "GET " + adminUser, id: "adminGetUser", summary: "Read an account", access: adminOnly},
		func(ctx context.Context, _ caller, in *byID) (*data[client.AdminUser], error) {
			return enveloped(a.Admin.User(ctx, a.Store.Read(), in.ID))
		})

	adminAction(a, "role", "adminSetRole", "Give or take the admin role", func(on admin.Action, in roleChange) error { return on.SetRole(in.Role) })
	adminAction(a, "sandbox-limit", "adminSetSandboxLimit", "Override its sandbox cap", func(on admin.Action, in limitChange) error { return on.SetSandboxLimit(in.Limit) })
	adminAction(a, "comp", "adminSetComped", "Make it free, or pay again", func(on admin.Action, in compChange) error { return on.SetComped(in.Comped) })
	adminAction(a, "credits", "adminGrantCredit", "Give it credit", func(on admin.Action, in creditGrant) error { return on.GrantCredit(in.Cents, in.Note) })
	adminAction(a, "suspend", "adminSetSuspended", "Lock it out and destroy its sandboxes, or let it back in",
		func(on admin.Action, in suspension) error { return on.SetSuspended(in.Suspended) })

	register(a, route{pattern: "DELETE " + adminUser, id: "adminDeleteUser", summary: "Delete an account and all that it has", access: adminOnly},
		func(ctx context.Context, who caller, in *byID) (*body[client.AccountDeleted], error) {
			return bare(write(ctx, a, in.ID, func(tx *store.Tx) (client.AccountDeleted, error) {
				return a.Admin.Act(ctx, tx, who.UserID, in.ID).Delete()
			}))
		})

	register(a, route{pattern: "GET /api/admin/sandboxes", id: "adminListSandboxes", summary: "List every account's live sandboxes", access: adminOnly},
		func(ctx context.Context, _ caller, _ *none) (*data[[]client.AdminSandbox], error) {
			return enveloped(admin.Sandboxes(ctx, a.Store.Read()))
		})

	register(a, route{pattern: "POST /api/admin/sandboxes/{id}/reap", id: "adminReapSandbox", summary: "Destroy a sandbox", access: adminOnly},
		func(ctx context.Context, who caller, in *byID) (*data[client.Reaped], error) {
			owner, err := admin.SandboxOwner(ctx, a.Store.Read(), in.ID)
			if err != nil {
				return nil, err
			}
			return enveloped(write(ctx, a, owner, func(tx *store.Tx) (client.Reaped, error) { return a.Admin.Act(ctx, tx, who.UserID, owner).Reap(in.ID) }))
		})

	register(a, route{pattern: "GET /api/admin/audit", id: "adminListAuditEvents", summary: "Read the newest rows of every account's audit trail", access: adminOnly},
		func(ctx context.Context, _ caller, in *trailQuery) (*data[[]client.AdminAuditEvent], error) {
			return enveloped(admin.Audit(ctx, a.Store.Read(), in.Limit))
		})

	register(a, route{pattern: "GET /api/admin/events", id: "adminListEvents", summary: "Read the privilege trail: who did what to whom", access: adminOnly},
		func(ctx context.Context, _ caller, in *trailQuery) (*data[[]client.AdminEvent], error) {
			return enveloped(admin.Events(ctx, a.Store.Read(), in.Limit))
		})
}
