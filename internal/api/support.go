package api

import (
	"context"
	"net/http"

	"fountain/client"
)

func (a *API) supportRoutes() {
	const path = "/api/support/reports"

	register(a, route{pattern: "POST " + path, id: "createSupportReport", summary: "Report a problem to the operator", access: fullKey, status: http.StatusCreated, maxBody: 8 << 20},
		func(ctx context.Context, who caller, in *body[client.SupportReportInput]) (*data[client.SupportReport], error) {
			return enveloped(a.Support.Create(ctx, who.UserID, in.Body))
		})

	register(a, route{pattern: "GET " + path, id: "listSupportReports", summary: "List the account's reports, newest first", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[[]client.SupportReport], error) {
			return enveloped(a.Support.List(ctx, who.UserID))
		})

	register(a, route{pattern: "GET " + path + "/{id}", id: "getSupportReport", summary: "Read a report", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*data[client.SupportReport], error) {
			return enveloped(a.Support.Get(ctx, who.UserID, in.ID))
		})
}
