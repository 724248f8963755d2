package conversation_test

import (
	"encoding/base64"
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"fountain/client"
	"fountain/internal/sandbox"
	"fountain/internal/server/servertest"
)

const unknownID = "00000000-0000-4000-8000-000000000000"

func setSecret(user *servertest.User, kind, id, key, value string) {
	user.Post("/api/"+kind+"/"+id+"/secrets", object{"key": key, "value": value}).Is(201)
}

func TestLaunchRefusals(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		stranger := w.NewUser()
		vault, environment := w.Owner.Make("vaults"), w.Owner.Make("environments")
		strict := w.Owner.ScriptedAgent(object{"allowed_vault_ids": []string{}, "allowed_environment_ids": []string{}, "permission_policy": object{"execute": "ask"}})
		claude := w.Owner.Make("agents", object{"runtime": "claude", "model": "anthropic/claude-sonnet-5"})
		codex := w.Owner.Make("agents", object{"runtime": "codex", "model": "openai/gpt-5.5"})
		for _, c := range []struct {
			status int
			code   string
			body   any
		}{
			{422, "validation_failed", object{}},
			{422, "validation_failed", object{"agent_id": 7}},
			{422, "validation_failed", object{"agent_id": w.agent, "title": strings.Repeat("t", 121)}},
			{422, "validation_failed", object{"agent_id": w.agent, "sandbox_api_access": "some"}},
			{404, "not_found", object{"agent_id": unknownID}},
			{404, "not_found", object{"agent_id": stranger.ScriptedAgent()}},
			{404, "vault_not_found", object{"agent_id": w.agent, "vault_id": stranger.Make("vaults")}},
			{404, "environment_not_found", object{"agent_id": w.agent, "environment_id": stranger.Make("environments")}},
			{404, "sandbox_not_found", object{"agent_id": w.agent, "sandbox_id": unknownID}},
			{422, "vault_not_allowed", object{"agent_id": strict, "vault_id": vault}},
			{422, "vault_not_allowed", object{"agent_id": strict, "vault_id": unknownID}},
			{422, "environment_not_allowed", object{"agent_id": strict, "environment_id": environment}},
			{422, "permission_policy_invalid", object{"agent_id": w.agent, "permission_policy": object{"default": "maybe"}}},
			{422, "permission_policy_widens", object{"agent_id": strict, "permission_policy": object{"edit": "ask"}}},
			{422, "permission_policy_unenforceable", object{"agent_id": codex, "permission_policy": object{"execute": "ask"}}},
			{422, "invalid_sandbox_mode", object{"agent_id": w.agent, "sandbox_mode": "forever"}},
			{422, "invalid_prompt", object{"agent_id": w.agent, "prompt": strings.Repeat("p", 1<<20+1)}},
			{422, "no_inference_credential", object{"agent_id": claude}},
		} {
			w.Owner.Post("/api/conversations", c.body).IsError(c.status, c.code)
		}
		w.Owner.Call("POST", "/api/conversations", object{"agent_id": w.agent}, "X-Fountain-Parent-Conversation-Id", unknownID).
			IsError(404, "parent_conversation_not_found")
		equal(t, w.Count("SELECT count(*) FROM sandboxes"), 0)

		talk := w.idle(object{"vault_id": "", "environment_id": "", "images": nil, "title": nil})
		talk.Post(talk.Path("/prompts"), object{"prompt": " \n"}).IsError(422, "validation_failed")
		w.Owner.Call("PATCH", "/api/agents/"+w.agent, object{"runtime": "shell"}).Is(200)
		talk.Post(talk.Path("/prompts"), object{"prompt": "hi"}).IsError(422, "sandbox_runtime_mismatch")
		w.Owner.Call("DELETE", "/api/agents/"+w.agent, nil).Is(204)
		talk.Post(talk.Path("/prompts"), object{"prompt": "hi"}).IsError(422, "no_agent")
	})
}

func TestListFilters(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		other := w.Owner.ScriptedAgent()
		root := w.idle(object{"channel_id": "c"})
		child := w.Owner.Call("POST", "/api/conversations", object{"agent_id": other}, "X-Managoat-Parent-Conversation-Id", root.ID).
			Has("data.source", "agent").Has("data.depth", "1").String("data.id")
		for query, want := range map[string]string{
			"":                             child + " " + root.ID,
			"?roots_only=1":                root.ID,
			"?agent_id=" + other:           child,
			"?channel_id=c":                root.ID,
			"?status=pending,terminated":   child,
			"?status=idle&agent_id=nobody": "",
		} {
			ids := w.Owner.Get("/api/conversations" + query).Is(200).String("data.#.id")
			equal(t, strings.NewReplacer("[", "", "]", "", `"`, "", ",", " ").Replace(ids), want)
		}
		w.Owner.Get("/api/conversations?status=nope").IsError(400, "invalid_status")
		w.NewUser().Get("/api/conversations").Has("data", "[]")
	})
}

func TestChannels(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		on := func(more object) servertest.Response {
			more["agent_id"], more["channel_id"], more["prompt"] = w.agent, "slack:1", "#say ignored"
			return w.Owner.Post("/api/conversations", more)
		}
		first := w.idle(object{"channel_id": "slack:1"})
		on(object{}).Is(200).Has("meta.resumed", "true").Has("data.id", first.ID).Has("data.turn_count", "1")
		on(object{"vault_id": w.Owner.Make("vaults")}).Is(201)
		second := on(object{"fresh": true}).Is(201).String("data.id")
		first.Read().Has("data.channel_id", "null").Has("data.status", "idle")
		w.Owner.Post("/api/conversations/"+second+"/terminate", nil).Is(204)
		on(object{}).Is(201).Has("meta.resumed", "false")
	})
}

func TestVariablesArriveByteForByteAndTheVaultWins(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		const awkward = " it's \"$HOME\" `id` \\n\r\n\té\n"
		environment := w.Owner.Make("environments", object{"env_vars": object{"PLAIN": awkward, "SHARED": "variable"}})
		vault := w.Owner.Make("vaults")
		setSecret(w.Owner, "environments", environment, "SHARED", "of the environment")
		setSecret(w.Owner, "vaults", vault, "SHARED", "of the vault"+awkward)
		agent := w.Owner.Make("agents", object{"runtime": "shell", "environment_id": environment})
		const show = `printf %s "$PLAIN|$SHARED" | od -An -v -tx1 | tr -d ' \n'`
		want := hex.EncodeToString([]byte(awkward + "|of the vault" + awkward))

		talk := w.Owner.Start(agent, show, object{"vault_id": vault})
		equal(t, talk.Reply(), want)
		equal(t, talk.Say(`unset PLAIN SHARED; . "$HOME/.env"; `+show), want)
		equal(t, talk.Say(`grep -c TOKEN "$HOME/.env"; echo $FOUNTAIN_CONVERSATION_ID $MANAGOAT_CONVERSATION_ID.`), "0\n"+talk.ID+" "+talk.ID+".")

		setSecret(w.Owner, "vaults", vault, "SHARED", "new")
		equal(t, talk.Say(`echo "$SHARED"`), "new")
	})
}

func TestSecretsAreRedactedWhereverTheyAppear(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		const secret, rotated = `hunter2 "s3cret"/value`, "a-later-value-0001"
		vault := w.Owner.Make("vaults")
		setSecret(w.Owner, "vaults", vault, "PASSWORD", secret)
		talk := w.idle(object{"vault_id": vault})
		equal(t, talk.Say("#env PASSWORD 1\n#say ,\n#env FOUNTAIN_TOKEN 5"), "[REDACTED],[REDACTED]")
		equal(t, talk.Say(`#shell printf %s "$PASSWORD" | tee "$HOME/old" | base64`), "[REDACTED]")
		talk.Send("#stderr " + secret + "\n#think " + secret + "\n#error " + secret).Fails("[REDACTED]")

		setSecret(w.Owner, "vaults", vault, "PASSWORD", rotated)
		equal(t, talk.Say(`#shell cat "$HOME/old"; echo " $PASSWORD"`), "[REDACTED] [REDACTED]")
		for _, event := range talk.Log() {
			for _, part := range []string{"hunter2", rotated, "ftn_", base64.StdEncoding.EncodeToString([]byte(secret))} {
				if strings.Contains(event.Data, part) {
					t.Errorf("%s is in %s", part, event.Data)
				}
			}
		}
	})
}

func TestSkillsAndMCPServers(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		environment := w.Owner.Make("environments", object{"env_vars": object{"HOST": "example.com", "NESTED": "${HOST}"}})
		agent := w.Owner.ScriptedAgent(object{
			"environment_id": environment,
			"skills":         []client.Skill{{Name: "review", Content: "Look closely."}},
			"mcp_servers": object{
				"b": object{"type": "http", "url": "https://${HOST}/mcp", "headers": object{"X-${HOST}": "$${HOST} $HOST ${A:-b} ${lower}"}},
				"a": object{"command": "serve", "args": []string{"${NESTED}"}},
			},
		})
		talk := w.Owner.Start(agent, "#session")
		equal(t, gjson.Get(talk.Reply(), "mcpServers").Raw, `[{"args":["${HOST}"],"command":"serve","env":[],"name":"a"},`+
			`{"headers":[{"name":"X-${HOST}","value":"${HOST} $HOST ${A:-b} ${lower}"}],"name":"b","type":"http","url":"https://example.com/mcp"}]`)
		equal(t, talk.Say(`#shell cd "$HOME"; cat .*/skills/review/SKILL.md; grep -h ^name: .*/skills/*/SKILL.md`), "Look closely.name: create-team\nname: managoat")

		lacking := w.Owner.Start(w.Owner.ScriptedAgent(object{"mcp_servers": object{"a": object{"command": "${ZED} ${ALPHA} ${ZED}"}}}), "hello")
		lacking.Fails("not set: ALPHA, ZED.")
		equal(t, lacking.Stages(), "provision/started provision/failed turn/failed")
		lacking.Read().Has("data.status", "failed").Has("data.sandbox.status", "failed")
		lacking.Post(lacking.Path("/prompts"), object{"prompt": "hi"}).IsError(410, "conversation_terminated")
		w.awaitMachines(t, 1)
	})
}

func TestALaunchWithNoAPIAccessHasNoToken(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		talk := w.idle(object{"sandbox_api_access": "none"})
		equal(t, talk.Say("#shell env | grep -c _TOKEN="), "0")
		equal(t, w.Count("SELECT count(*) FROM api_keys WHERE conversation_id <> ''"), 0)
		if _, err := os.Stat(w.machines.Root(machineOf(talk)) + sandbox.Home + "/.env"); err != nil {
			t.Error(err)
		}
	})
}
