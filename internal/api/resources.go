package api

import (
	"context"
	"net/http"
	"strings"

	"fountain/client"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// writable is a kind of named configuration: agents, environments or vaults.
type writable[T, Input any] interface {
	Create(ctx context.Context, tx *store.Tx, userID string, input Input) (T, error)
	Update(ctx context.Context, tx *store.Tx, userID, id string, input Input) (T, error)
	Delete(ctx context.Context, tx *store.Tx, userID, id string) error
}

// writeRoutes serves the creation, update and deletion of a kind such as "Agent".
func writeRoutes[T, Input any](a *API, kind string, service writable[T, Input]) {
	noun := strings.ToLower(kind)
	path := "/api/" + noun + "s"

	register(a, route{pattern: "POST " + path, id: "create" + kind, summary: "Create " + withArticle(noun), access: fullKey, status: http.StatusCreated},
		func(ctx context.Context, who caller, in *body[Input]) (*data[T], error) {
			return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (T, error) { return service.Create(ctx, tx, who.UserID, in.Body) }))
		})

	update := func(ctx context.Context, who caller, in *bodyByID[Input]) (*data[T], error) {
		return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (T, error) { return service.Update(ctx, tx, who.UserID, in.ID, in.Body) }))
	}
	register(a, route{pattern: "PATCH " + path + "/{id}", id: "update" + kind, summary: "Change the fields that are sent", access: fullKey}, update)
	register(a, route{pattern: "PUT " + path + "/{id}", id: "put" + kind, summary: "The same as PATCH", access: fullKey}, update)

	register(a, route{pattern: "DELETE " + path + "/{id}", id: "delete" + kind, summary: "Delete " + withArticle(noun), access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return service.Delete(ctx, tx, who.UserID, in.ID) })
		})
}

func withArticle(noun string) string {
	if strings.ContainsAny(noun[:1], "aeiou") {
		return "an " + noun
	}
	return "a " + noun
}

// secretHolder is a kind that holds secrets: environments or vaults.
type secretHolder[T, Secret, Input any] interface {
	Get(ctx context.Context, q *db.Queries, userID, id string) (T, error)
	List(ctx context.Context, q *db.Queries, userID string) ([]T, error)
	ListSecrets(ctx context.Context, q *db.Queries, userID, id string) ([]Secret, error)
	PutSecret(ctx context.Context, tx *store.Tx, userID, id string, input Input) (Secret, error)
	DeleteSecret(ctx context.Context, tx *store.Tx, userID, id, key string) error
}

type bySecretKey struct {
	ID  string `path:"id"`
	Key string `path:"key"`
}

// holderRoutes serves the reads and the secrets of such a kind.
func holderRoutes[T, Secret, Input any](a *API, kind string, service secretHolder[T, Secret, Input]) {
	noun := strings.ToLower(kind)
	path := "/api/" + noun + "s"

	register(a, route{pattern: "GET " + path, id: "list" + kind + "s", summary: "List " + noun + "s, newest first", access: anyKey},
		func(ctx context.Context, who caller, _ *none) (*data[[]T], error) {
			return enveloped(service.List(ctx, a.Store.Read(), who.UserID))
		})

	register(a, route{pattern: "GET " + path + "/{id}", id: "get" + kind, summary: "Read " + withArticle(noun), access: anyKey},
		func(ctx context.Context, who caller, in *byID) (*data[T], error) {
			return enveloped(service.Get(ctx, a.Store.Read(), who.UserID, in.ID))
		})

	register(a, route{pattern: "GET " + path + "/{id}/secrets", id: "list" + kind + "Secrets", summary: "List its secrets, without their values", access: anyKey},
		func(ctx context.Context, who caller, in *byID) (*data[[]Secret], error) {
			return enveloped(service.ListSecrets(ctx, a.Store.Read(), who.UserID, in.ID))
		})

	register(a, route{pattern: "POST " + path + "/{id}/secrets", id: "set" + kind + "Secret", summary: "Store or replace a secret", access: fullKey, status: http.StatusCreated},
		func(ctx context.Context, who caller, in *bodyByID[Input]) (*data[Secret], error) {
			return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (Secret, error) {
				return service.PutSecret(ctx, tx, who.UserID, in.ID, in.Body)
			}))
		})

	register(a, route{pattern: "DELETE " + path + "/{id}/secrets/{key}", id: "delete" + kind + "Secret", summary: "Delete a secret", access: fullKey},
		func(ctx context.Context, who caller, in *bySecretKey) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return service.DeleteSecret(ctx, tx, who.UserID, in.ID, in.Key) })
		})
}

func (a *API) environmentRoutes() {
	writeRoutes(a, "Environment", a.Environments)
	holderRoutes(a, "Environment", a.Environments)
}

func (a *API) vaultRoutes() {
	writeRoutes(a, "Vault", a.Vaults)
	holderRoutes(a, "Vault", a.Vaults)
}

func (a *API) agentRoutes() {
	writeRoutes(a, "Agent", a.Agents)

	register(a, route{pattern: "GET /api/agents", id: "listAgents", summary: "List agents, newest first", access: anyKey},
		func(ctx context.Context, who caller, filter *client.AgentFilter) (*data[[]client.Agent], error) {
			return enveloped(a.Agents.List(ctx, a.Store.Read(), who.UserID, *filter))
		})

	register(a, route{pattern: "GET /api/agents/{id}", id: "getAgent", summary: "Read an agent", access: anyKey},
		func(ctx context.Context, who caller, in *byID) (*data[client.Agent], error) {
			found, err := a.Agents.Get(ctx, a.Store.Read(), who.UserID, in.ID)
			return enveloped(found.Agent, err)
		})
}
