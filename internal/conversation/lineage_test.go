package conversation_test

import (
	"testing"

	"fountain/internal/server/servertest"
)

// asOwner returns a conversation that a sandbox started, for its owner to drive.
func (w *world) asOwner(talk *servertest.Talk) *servertest.Talk {
	talk.Reply()
	return &servertest.Talk{User: w.Owner, ID: talk.ID}
}

func TestASandboxTokenReachesOnlyItsOwnTree(t *testing.T) {
	each(t, env{"CONVERSATION_MAX_DEPTH": "2"}, func(t *testing.T, w *world) {
		root := w.idle(object{"channel_id": "taken"})
		top := w.insider(t, root)
		child, sibling := w.asOwner(top.Start(w.agent, "#say child")), w.asOwner(top.Start(w.agent, "#say sibling"))
		child.Read().Has("data.parent_conversation_id", root.ID).Has("data.source", "agent")
		middle := w.insider(t, child)
		grandchild := w.asOwner(middle.Start(w.agent, "#say grandchild"))

		w.insider(t, grandchild).Post("/api/conversations", object{"agent_id": w.agent}).
			IsError(422, "conversation_depth_exceeded").Has("depth", "3").Has("max_depth", "2")
		middle.Call("POST", "/api/conversations", object{"agent_id": w.agent}, "X-Fountain-Parent-Conversation-Id", root.ID).IsError(404, "parent_conversation_not_found")
		middle.Post("/api/conversations", object{"agent_id": w.agent, "channel_id": "taken", "fresh": true}).IsError(404, "not_found")
		middle.Post(grandchild.Path("/requests/1"), object{"option_id": "allow"}).IsError(403, "sprite_may_not_answer")
		for _, outside := range []*servertest.Talk{root, sibling} {
			middle.Get(outside.Path("")).IsError(404, "not_found")
			middle.Get("/api/sandboxes/"+outside.Read().String("data.sandbox_id")).IsError(404, "not_found")
		}
		middle.Get(child.Path("/tree")).Has("data.#.id", `["`+child.ID+`","`+grandchild.ID+`"]`)
		middle.Get("/api/sandboxes").Has("data.#.conversations.0.id", `["`+grandchild.ID+`","`+child.ID+`"]`)
		w.Owner.Get(grandchild.Path("/tree")).Has("data.#", "4").Has("data.0.parent_id", "null").Has("data.3.parent_id", child.ID)

		top.Call("DELETE", child.Path(""), nil).Is(204)
		middle.Get("/api/auth/me").IsError(401, "api_key_revoked")
		top.Post(grandchild.Path("/terminate"), nil).Is(204)
	})
}

func TestAChildNeverHasMoreThanItsParent(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		const secret = "the-parents-secret"
		own, lent, foreign := w.Owner.Make("vaults"), w.Owner.Make("vaults"), w.Owner.Make("vaults")
		setSecret(w.Owner, "vaults", own, "PASSWORD", secret)
		limited := w.Owner.Make("environments", object{"networking_type": "limited"})
		parent := w.Owner.Start(w.Owner.ScriptedAgent(object{"environment_id": limited, "spawn_vault_ids": []string{lent}}), "#say hi",
			object{"vault_id": own, "permission_policy": object{"delete": "auto_deny"}})
		parent.Reply()
		denied := parent.Say("#ask delete Remove")
		inside := w.insider(t, parent)

		for code, more := range map[string]object{
			"vault_not_allowed":               {"vault_id": foreign},
			"sandbox_attach_unsupported":      {"sandbox_id": parent.Read().String("data.sandbox_id")},
			"persistent_sandbox_removed":      {"sandbox_mode": "persistent"},
			"validation_failed":               {"channel_id": "fountain:team"},
			"permission_policy_unenforceable": {"agent_id": w.Owner.Make("agents", object{"runtime": "shell"})},
		} {
			if more["agent_id"] == nil {
				more["agent_id"] = w.agent
			}
			inside.Post("/api/conversations", more).IsError(422, code)
		}
		inside.Start(w.agent, "", object{"vault_id": own})

		repositories := []object{{"url": "https://git.example.com/app.git", "mount_path": "/app", "secret_key": "ABSENT"}}
		other := w.Owner.Make("environments")
		for _, more := range []object{
			{"agent_id": w.agent, "vault_id": lent}, {"agent_id": w.agent, "environment_id": other},
			{"agent_id": w.Owner.ScriptedAgent(object{"environment_id": other})},
		} {
			more["repositories"] = repositories
			inside.Post("/api/conversations", more).Is(422).Has("errors.repositories.#", "1")
		}
		inside.Start(w.agent, "#say hi", object{"vault_id": own, "environment_id": limited, "repositories": repositories}).Fails("secret_key names ABSENT")

		loose := w.Owner.ScriptedAgent(object{"sandbox_mode": "persistent"})
		child := inside.Start(loose, "#ask delete Remove", object{"vault_id": lent, "permission_policy": object{"default": "auto_allow"}, "title": secret})
		equal(t, child.Reply(), denied)
		child.HasStages("network/started network/done provision/done turn/started turn/done")
		child.Read().Has("data.sandbox.mode", "ephemeral").Has("data.title", "[REDACTED]")
		equal(t, child.Say("#say "+secret+" "+inside.APIKey), "[REDACTED] [REDACTED]")

		grandchild := w.insider(t, w.asOwner(child)).Start(w.agent, "#ask delete Remove")
		equal(t, grandchild.Reply(), denied)
		grandchild.HasStages("network/done provision/done turn/started turn/done")
	})
}
