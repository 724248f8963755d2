package api

import (
	"context"

	"fountain/client"
	"fountain/internal/audit"
)

func (a *API) auditRoutes() {
	register(a, route{pattern: "GET /api/audit", id: "listAuditEvents", summary: "Page through the account's audit trail, newest first", access: fullKey},
		func(ctx context.Context, who caller, filter *client.AuditFilter) (*body[client.AuditPage], error) {
			return bare(audit.Page(ctx, a.Store, who.UserID, *filter))
		})
}
