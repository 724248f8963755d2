package api

import (
	"context"

	"fountain/client"
)

func (a *API) applyRoutes() {
	register(a, route{pattern: "POST /api/apply", id: "apply", summary: "Create or update the resources of a manifest, by name", access: fullKey, maxBody: 16 << 20},
		func(ctx context.Context, who caller, in *body[client.Manifest]) (*data[client.ApplyResults], error) {
			results, err := a.Manifests.Apply(ctx, who.UserID, in.Body.Resources)
			return enveloped(client.ApplyResults{Results: results}, err)
		})
}
