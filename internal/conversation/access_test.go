package conversation_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"fountain/internal/server/servertest"
)

// openToSandboxes is every route that needs a key and that a sandbox's token may
// call. It is written out so that opening another is a decision, not a slip.
var openToSandboxes = []string{
	"GET /api/auth/me",
	"GET /api/catalog",
	"GET /api/agents", "GET /api/agents/{id}", "GET /api/agents/{id}/avatar",
	"GET /api/environments", "GET /api/environments/{id}", "GET /api/environments/{id}/secrets",
	"GET /api/vaults", "GET /api/vaults/{id}", "GET /api/vaults/{id}/secrets",
	"GET /api/sandboxes", "GET /api/sandboxes/{id}",
	"POST /api/conversations",
	"GET /api/conversations/{id}", "DELETE /api/conversations/{id}", "GET /api/conversations/{id}/tree",
	"GET /api/conversations/{id}/events", "GET /api/conversations/{id}/stream",
	"GET /api/conversations/{id}/turns", "GET /api/conversations/{id}/turns/{turn_id}",
	"GET /api/conversations/{id}/turns/{turn_id}/images/{position}",
	"GET /api/conversations/{id}/queue", "DELETE /api/conversations/{id}/queue/{turn_id}", "GET /api/conversations/{id}/budgets",
	"POST /api/mcp/team/{conversation_id}", "POST /api/mcp/team-comms/{conversation_id}",
	"POST /api/conversations/{id}/prompts", "POST /api/conversations/{id}/interrupt", "POST /api/conversations/{id}/terminate",
}

func TestEveryRouteWithASandboxTokenAnotherTenantsKeyAndNone(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		target := w.Owner.Start(w.agent, "#say private", object{"sandbox_mode": "persistent", "images": []object{{"media_type": "image/png", "data": "AAAA"}}})
		target.Reply()
		ids := map[string]string{
			"conversations": target.ID, "sandboxes": target.Read().String("data.sandbox_id"),
			"agents": w.agent, "environments": w.Owner.Make("environments"), "vaults": w.Owner.Make("vaults"),
		}
		inside, stranger := w.insider(t, w.idle()), w.NewUser()
		anyParameter := regexp.MustCompile(`\{[^}]+\}`)
		const body = `{"prompt":"hi","option_id":"allow","name":"n","key":"K","value":"v","command":"true","labels":{}}`

		for pattern, op := range servertest.Operations(w.API) {
			if op.Security == nil {
				continue
			}
			section := strings.Split(op.Path, "/")[2]
			id, named := ids[section]
			named = named && strings.Contains(op.Path, "{id}")
			path := strings.NewReplacer("{id}", id+"{}", "{turn_id}", target.TurnID, "{position}", "0").Replace(op.Path)
			path = anyParameter.ReplaceAllString(strings.NewReplacer("/{}", "/"+unknownID, "{}", "").Replace(path), "K")

			w.Anonymous.Call(op.Method, path, body).IsError(401, "api_key_invalid")
			if named {
				if answer := stranger.Call(op.Method, path, body); answer.Status < 400 || answer.Status >= 500 || strings.Contains(answer.Body, "private") {
					t.Errorf("%s gave another tenant %d: %s", pattern, answer.Status, answer.Body)
				} else if section == "conversations" {
					answer.IsError(404, "not_found")
				}
			}
			switch answer := inside.Call(op.Method, path, body); {
			case !slices.Contains(openToSandboxes, pattern):
				answer.IsError(403, "insufficient_scope")
			case named && (section == "conversations" || section == "sandboxes"):
				answer.IsError(404, "not_found") // it is outside the token's tree
			case answer.Status == 401 || answer.Status == 403:
				t.Errorf("%s refused a sandbox's token: %s", pattern, answer.Body)
			}
		}
		target.Read().Has("data.status", "idle").Has("data.turn_count", "1").Has("data.sandbox.status", "ready")
	})
}
