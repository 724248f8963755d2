// Package toolset builds the MCP servers that Fountain hosts for its agents.
package toolset

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"fountain/internal/fault"
)

// Set is the tools of one request, for one conversation.
type Set struct {
	*mcp.Server
	ctx context.Context
	log *slog.Logger
}

// New returns a Set whose tools stop when ctx ends.
func New(ctx context.Context, log *slog.Logger, name, instructions string) Set {
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, &mcp.ServerOptions{
		Instructions: instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	// A model can read a tool's failure and try again, but never sees a protocol error.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, request)
			if err != nil && method == "tools/call" {
				return text(err.Error(), true), nil
			}
			return result, err
		}
	})
	return Set{server, ctx, log}
}

// Add adds a tool whose arguments are the fields of In, and whose result is sent as JSON.
func Add[In any](s Set, name, description string, run func(context.Context, In) (any, error)) {
	mcp.AddTool(s.Server, &mcp.Tool{Name: name, Description: description}, func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		result, err := run(s.ctx, in)
		if err != nil {
			return text(s.explain(err), true), nil, nil
		}
		encoded, err := json.Marshal(result)
		return text(string(encoded), false), nil, err
	})
}

// Refuse returns a failure that the model is told of.
func Refuse(format string, args ...any) error {
	return fault.New(fault.Invalid, "tool_refused", format, args...)
}

func (s Set) explain(err error) string {
	_, isRefusal := errors.AsType[*fault.Error](err)
	if _, isInvalid := errors.AsType[fault.Fields](err); isRefusal || isInvalid {
		return err.Error()
	}
	if s.ctx.Err() == nil {
		s.log.Error("a hosted tool failed", "error", err)
	}
	return "The server could not finish this call. Try again."
}

func text(body string, failed bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: body}}, IsError: failed}
}
