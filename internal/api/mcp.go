package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"fountain/internal/toolset"
)

type mcpInput struct {
	ConversationID string `path:"conversation_id"`
}

// mcpRoutes serves the tools that teammates are given: one JSON-RPC message to a request, with no session.
func (a *API) mcpRoutes() {
	serve := func(name, id, summary string, tools func(context.Context, caller, string) (toolset.Set, error)) {
		path := "/api/mcp/" + name + "/{conversation_id}"
		register(a, route{pattern: "POST " + path, id: id, summary: summary, access: anyKey, produces: "application/json"},
			func(ctx context.Context, who caller, in *mcpInput) (*huma.StreamResponse, error) {
				// A wait ends early when the server stops, and tells its agent to call again.
				ctx, cancel := context.WithCancel(ctx)
				stop := context.AfterFunc(a.closing, cancel)
				context.AfterFunc(ctx, func() { stop() })
				set, err := tools(ctx, who, in.ConversationID)
				if err != nil {
					return nil, err
				}
				return streamed(func(w http.ResponseWriter, r *http.Request) {
					r.Body = http.MaxBytesReader(w, r.Body, defaultMaxBody)
					r.Header.Set("Accept", "application/json, text/event-stream") // it always answers JSON
					r.Header.Set("Content-Type", "application/json")
					options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true}
					mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return set.Server }, options).ServeHTTP(w, r)
				})
			})
		responses := a.OpenAPI().Paths[path].Post.Responses
		responses["200"].Content["application/json"].Schema = &huma.Schema{}
		responses["202"] = &huma.Response{Description: "A notification was taken"}
		responses["400"] = &huma.Response{Description: "Not a message of the protocol", Content: map[string]*huma.MediaType{"*/*": {Schema: &huma.Schema{}}}}
	}
	serve("team", "callTeamTools", "Serve a teammate's MCP tools for its team", a.Team.Tools)
	serve("team-comms", "callCommsTools", "Serve a teammate's MCP tools for email and phone", a.Comms.Tools)
}
