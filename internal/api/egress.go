package api

import (
	"context"
	"net/http"

	"fountain/client"
	"fountain/internal/binding"
	"fountain/internal/fault"
	"fountain/internal/store"
)

var errBrokerOff = fault.New(fault.NotFound, "brokerage_not_enabled",
	"This server runs without the credential broker, so bindings would do nothing. Its operator can set BROKER_ENABLED.")

// registerBrokered is register for a route that exists only with the broker on.
func registerBrokered[I, O any](a *API, r route, handler func(context.Context, caller, *I) (*O, error)) {
	register(a, r, func(ctx context.Context, who caller, in *I) (*O, error) {
		if !a.Gateway.Brokered() {
			return nil, errBrokerOff
		}
		return handler(ctx, who, in)
	})
}

func (a *API) bindingRoutes() {
	const path = "/api/secret-bindings"

	registerBrokered(a, route{pattern: "GET " + path, id: "listSecretBindings", summary: "List secret bindings", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[[]client.SecretBinding], error) {
			return enveloped(binding.List(ctx, a.Store.Read(), who.UserID))
		})

	registerBrokered(a, route{pattern: "GET " + path + "/presets", id: "listSecretBindingPresets", summary: "See how well-known services take a credential", access: fullKey},
		func(context.Context, caller, *none) (*data[[]client.SecretBindingPreset], error) {
			return enveloped(binding.Presets(), nil)
		})

	registerBrokered(a, route{pattern: "POST " + path, id: "createSecretBinding", summary: "Bind a secret to a host", access: fullKey, status: http.StatusCreated},
		func(ctx context.Context, who caller, in *body[client.SecretBindingInput]) (*body[client.SecretBinding], error) {
			return bare(write(ctx, a, who.UserID, func(tx *store.Tx) (client.SecretBinding, error) {
				return binding.Create(ctx, tx, who.UserID, in.Body)
			}))
		})

	update := func(ctx context.Context, who caller, in *bodyByID[client.SecretBindingInput]) (*body[client.SecretBinding], error) {
		return bare(write(ctx, a, who.UserID, func(tx *store.Tx) (client.SecretBinding, error) {
			return binding.Update(ctx, tx, who.UserID, in.ID, in.Body)
		}))
	}
	registerBrokered(a, route{pattern: "PATCH " + path + "/{id}", id: "updateSecretBinding", summary: "Change the fields that are sent", access: fullKey}, update)

	registerBrokered(a, route{pattern: "DELETE " + path + "/{id}", id: "deleteSecretBinding", summary: "Delete a secret binding", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return binding.Delete(ctx, tx, who.UserID, in.ID) })
		})
}

type egressQuery struct {
	ID     string `path:"id"`
	Before int64  `query:"before" minimum:"0" doc:"The next of the page before."`
	Limit  int    `query:"limit" minimum:"1" maximum:"500" default:"100"`
}

func (a *API) egressRoutes() {
	register(a, route{pattern: "GET /api/conversations/{id}/egress", id: "listEgress", summary: "See what left its sandbox, and what was refused", access: fullKey},
		func(ctx context.Context, who caller, in *egressQuery) (*body[client.EgressPage], error) {
			return bare(a.Gateway.Log(ctx, who.UserID, in.ID, in.Before, in.Limit))
		})
}
