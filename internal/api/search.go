package api

import (
	"context"

	"fountain/client"
)

func (a *API) searchRoutes() {
	register(a, route{pattern: "GET /api/search", id: "search", summary: "Search titles, prompts and replies", access: fullKey},
		func(ctx context.Context, who caller, query *client.SearchQuery) (*body[client.SearchPage], error) {
			return bare(a.Search.Search(ctx, who.UserID, *query))
		})
}
