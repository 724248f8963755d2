package api

import (
	"context"

	"fountain/client"
	"fountain/internal/store"
)

func (a *API) layerRoutes() {
	const ofEnvironment = "/api/environments/{id}/layers"

	register(a, route{pattern: "GET /api/layers", id: "listLayers", summary: "List cached layers, oldest first", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[[]client.Layer], error) {
			return enveloped(a.Layers.List(ctx, a.Store.Read(), who.UserID, ""))
		})

	register(a, route{pattern: "DELETE /api/layers/{id}", id: "dropLayer", summary: "Drop a cached layer and those built on it", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return a.Layers.Drop(ctx, tx, who.UserID, in.ID) })
		})

	register(a, route{pattern: "GET " + ofEnvironment, id: "listEnvironmentLayers", summary: "List an environment's cached layers, oldest first", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*data[[]client.Layer], error) {
			if _, err := a.Environments.Get(ctx, a.Store.Read(), who.UserID, in.ID); err != nil {
				return nil, err
			}
			return enveloped(a.Layers.List(ctx, a.Store.Read(), who.UserID, in.ID))
		})

	register(a, route{pattern: "DELETE " + ofEnvironment, id: "dropEnvironmentLayers", summary: "Have the environment's next launch build it afresh", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error {
				if _, err := a.Environments.Get(ctx, tx.Queries, who.UserID, in.ID); err != nil {
					return err
				}
				return a.Layers.DropEnvironment(ctx, tx, who.UserID, in.ID)
			})
		})
}
