package conversation

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/egress"
	"fountain/internal/fault"
	"fountain/internal/interpolate"
	"fountain/internal/store/db"
)

// maxMCPBytes bounds an agent's MCP servers once their variables are filled in.
const maxMCPBytes = 4 << 20

// substitution fills in ${VAR}, in one pass, and gathers the names that have no value.
type substitution struct {
	values  map[string]string
	missing []string
	size    int
}

func (s *substitution) apply(text string) string {
	return interpolate.Fill(text, func(name string) string {
		value, ok := s.values[name]
		if !ok {
			s.missing = append(s.missing, name)
		}
		if s.size += len(value); s.size > maxMCPBytes {
			return ""
		}
		return value
	})
}

type namedValue struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (s *substitution) pairs(values map[string]string) []namedValue {
	pairs := []namedValue{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, namedValue{name, s.apply(values[name])})
	}
	return pairs
}

// tokenMark stands for the token in a plan's MCP servers, until one is issued.
const tokenMark = "__fountain_sandbox_token__"

func (e *Engine) withHostedTools(ctx context.Context, q *db.Queries, c db.Conversation, own map[string]client.MCPServer) (map[string]client.MCPServer, error) {
	servers := map[string]client.MCPServer{}
	maps.Copy(servers, own)
	for i := 0; i < len(e.HostedTools) && c.ApiAccess; i++ {
		if name, path, err := e.HostedTools[i](ctx, q, c); err != nil {
			return nil, err
		} else if name != "" {
			servers[name] = client.MCPServer{URL: egress.APIURL + path, Headers: map[string]string{"Authorization": "Bearer " + tokenMark}}
		}
	}
	return servers, nil
}

// mcpServers returns an agent's servers as ACP lists them.
func mcpServers(servers map[string]client.MCPServer, values map[string]string) (json.RawMessage, error) {
	s := &substitution{values: values}
	list := []map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server := servers[name]
		if server.URL != "" {
			list = append(list, map[string]any{"name": name, "type": cmp.Or(server.Type, "http"), "url": s.apply(server.URL), "headers": s.pairs(server.Headers)})
			continue
		}
		args := make([]string, len(server.Args))
		for i, arg := range server.Args {
			args[i] = s.apply(arg)
		}
		list = append(list, map[string]any{"name": name, "command": s.apply(server.Command), "args": args, "env": s.pairs(server.Env)})
	}
	if slices.Sort(s.missing); len(s.missing) > 0 {
		return nil, fault.New(fault.Invalid, "missing_variables",
			"The agent's mcp_servers use variables that are not set: %s. Add them to its environment or to the vault.", strings.Join(slices.Compact(s.missing), ", "))
	}
	if s.size > maxMCPBytes {
		return nil, fault.New(fault.Invalid, "mcp_servers_too_large", "The agent's mcp_servers pass %d MiB once their variables are filled in.", maxMCPBytes>>20)
	}
	return json.Marshal(list)
}
