package api

import (
	"context"
	"net/http"

	"fountain/client"
	"fountain/internal/store"
)

func (a *API) endpointRoutes() {
	const path = "/api/model-endpoints"

	register(a, route{pattern: "GET " + path, id: "listModelEndpoints", summary: "List model endpoints, newest first", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[[]client.ModelEndpoint], error) {
			return enveloped(a.Endpoints.List(ctx, a.Store.Read(), who.UserID))
		})

	register(a, route{pattern: "GET " + path + "/{id}", id: "getModelEndpoint", summary: "Read a model endpoint", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*data[client.ModelEndpoint], error) {
			return enveloped(a.Endpoints.Get(ctx, a.Store.Read(), who.UserID, in.ID))
		})

	register(a, route{pattern: "POST " + path, id: "createModelEndpoint", summary: "Name a gateway or a model server", access: fullKey, status: http.StatusCreated},
		func(ctx context.Context, who caller, in *body[client.ModelEndpointInput]) (*data[client.ModelEndpoint], error) {
			return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (client.ModelEndpoint, error) {
				return a.Endpoints.Create(ctx, tx, who.UserID, in.Body)
			}))
		})

	register(a, route{pattern: "PATCH " + path + "/{id}", id: "updateModelEndpoint", summary: "Change the fields that are sent", access: fullKey},
		func(ctx context.Context, who caller, in *bodyByID[client.ModelEndpointInput]) (*data[client.ModelEndpoint], error) {
			return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (client.ModelEndpoint, error) {
				return a.Endpoints.Update(ctx, tx, who.UserID, in.ID, in.Body)
			}))
		})

	register(a, route{pattern: "POST " + path + "/{id}/check", id: "checkModelEndpoint", summary: "Ask the endpoint for its models, to check its address and key", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*none, error) {
			return nil, a.Gateway.CheckEndpoint(ctx, who.UserID, in.ID)
		})

	register(a, route{pattern: "DELETE " + path + "/{id}", id: "deleteModelEndpoint", summary: "Delete a model endpoint that no agent uses", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return a.Endpoints.Delete(ctx, tx, who.UserID, in.ID) })
		})
}
