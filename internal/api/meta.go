package api

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/swaggest/swgui/v5/static"
	"github.com/swaggest/swgui/v5emb"

	"fountain/client"
	"fountain/internal/agent"
	"fountain/internal/environment"
	"fountain/internal/fault"
	"fountain/internal/runtimes"
)

type readiness struct {
	Status int
	Body   client.Health
}

type byAsset struct {
	Asset string `path:"asset"`
}

func (a *API) metaRoutes() {
	register(a, route{pattern: "GET /health", id: "health", summary: "Check that the server runs", access: public},
		func(context.Context, caller, *none) (*body[client.Health], error) {
			return bare(client.Health{Status: "ok"}, nil)
		})

	register(a, route{pattern: "GET /health/ready", id: "ready", summary: "Check that the server can take requests", access: public, also: http.StatusServiceUnavailable},
		func(ctx context.Context, _ caller, _ *none) (*readiness, error) {
			status, word := http.StatusOK, "ok"
			if err := a.Store.Ping(ctx); err != nil {
				a.Log.Error("the database does not answer", "error", err)
				status, word = http.StatusServiceUnavailable, "error"
			}
			return &readiness{status, client.Health{Status: word, Checks: map[string]string{"database": word}}}, nil
		})

	document := sync.OnceValues(func() ([]byte, error) { return json.Marshal(a.OpenAPI()) })
	register(a, route{pattern: "GET /api/openapi.json", id: "getOpenAPI", summary: "Read this API's OpenAPI document", access: public},
		func(context.Context, caller, *none) (*body[json.RawMessage], error) {
			return bare[json.RawMessage](document())
		})

	swaggerUI := sync.OnceValue(func() http.Handler { return v5emb.New(a.Config.ProductName, "/api/openapi.json", "/api/docs/") })
	register(a, route{pattern: "GET /api/docs", id: "getDocs", summary: "Browse this API", access: public, produces: "text/html"},
		func(context.Context, caller, *none) (*huma.StreamResponse, error) {
			return streamed(swaggerUI().ServeHTTP)
		})
	register(a, route{pattern: "GET /api/docs/{asset}", id: "getDocsAsset", summary: "Read a script or style of that page", access: public, produces: "*/*"},
		func(_ context.Context, _ caller, in *byAsset) (*huma.StreamResponse, error) {
			files, err := static.FS.ReadDir(".")
			if err != nil || !slices.ContainsFunc(files, func(file fs.DirEntry) bool { return strings.TrimSuffix(file.Name(), ".gz") == in.Asset }) {
				return nil, cmp.Or[error](err, fault.Missing("File"))
			}
			return streamed(swaggerUI().ServeHTTP)
		})

	register(a, route{pattern: "GET /api/catalog", id: "getCatalog", summary: "List the runtimes, models and providers", access: anyKey},
		func(context.Context, caller, *none) (*data[client.Catalog], error) {
			return enveloped(a.catalog(), nil)
		})
}

func (a *API) catalog() client.Catalog {
	models := map[string][]string{}
	for _, name := range runtimes.Names() {
		runtime, _ := runtimes.Lookup(name)
		models[name] = append([]string{}, runtime.Models...)
	}
	return client.Catalog{
		Runtimes: runtimes.Names(), Models: models, ModelProviders: runtimes.ModelProviders,
		SandboxProviders: client.SandboxProviders{Enabled: a.Agents.SandboxProviders, Default: a.Agents.SandboxProviders[0]},
		PackageManagers:  environment.PackageManagers,
		Avatar:           client.AvatarChoices{Bases: agent.AvatarBases, Moods: agent.AvatarMoods},
		Apps:             client.Apps{Conversations: new(cmp.Or(a.Config.ConversationsAppURL, a.Config.PublicURL)), Team: new(cmp.Or(a.Config.TeamAppURL, a.Config.PublicURL))},
	}
}
