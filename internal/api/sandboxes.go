package api

import (
	"context"

	"fountain/client"
	"fountain/internal/store"
)

type sandboxFilter struct {
	Status string `query:"status" doc:"A comma list. Without it, dead sandboxes are listed too."`
}

func (a *API) sandboxRoutes() {
	register(a, route{pattern: "GET /api/sandboxes", id: "listSandboxes", summary: "List sandboxes, newest first", access: anyKey},
		func(ctx context.Context, who caller, in *sandboxFilter) (*data[[]client.Sandbox], error) {
			return enveloped(a.Engine.Sandboxes(ctx, a.Store.Read(), who, commaList(in.Status)))
		})

	register(a, route{pattern: "GET /api/sandboxes/{id}", id: "getSandbox", summary: "Read a sandbox", access: anyKey},
		func(ctx context.Context, who caller, in *byID) (*data[client.Sandbox], error) {
			return enveloped(a.Engine.Sandbox(ctx, a.Store.Read(), who, in.ID))
		})

	register(a, route{pattern: "DELETE /api/sandboxes/{id}", id: "resetSandbox", summary: "Destroy a persistent sandbox, keeping its conversations", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return a.Engine.Reset(ctx, tx, who.UserID, in.ID) })
		})
}
