package api_test

import (
	"strings"
	"testing"

	"fountain/internal/server/servertest"
)

func adminPath(user *servertest.User, action string) string {
	return strings.TrimSuffix("/api/admin/users/"+user.ID+"/"+action, "/")
}

func TestAnAdminsActionsAndTheirTrail(t *testing.T) {
	servertest.Each(t, withCredits(), func(t *testing.T, s *servertest.Server) {
		user, admin := s.NewUser(), s.Owner
		for range 2 {
			admin.Post(adminPath(user, "role"), `{"role":"admin"}`).Is(200).Has("data.role", "admin")
		}
		user.Get("/api/admin/events").Is(200)
		admin.Post(adminPath(user, "role"), `{"role":"user"}`).Is(200)
		user.Get("/api/admin/events").IsError(403, "admin_required")

		agent := user.ScriptedAgent()
		admin.Post(adminPath(user, "sandbox-limit"), `{"limit":0}`).Is(200).Has("data.max_concurrent_sandboxes", "0")
		user.Post("/api/conversations", object{"agent_id": agent}).IsError(429, "sandbox_quota_exceeded")
		admin.Post(adminPath(user, "sandbox-limit"), `{"limit":null}`).Is(200).Has("data.sandbox_limit_override", "null")

		reaped := user.Start(agent, "private words", object{"title": "private words"})
		reaped.Reply()
		sandbox := admin.Get("/api/admin/sandboxes").Has("data.#.[user_email,conversation_count]", `[["`+user.Email+`",1]]`).String("data.0.id")
		for _, path := range []string{"users", "users/" + user.ID, "sandboxes", "audit?limit=500", "events"} {
			if body := admin.Get("/api/admin/" + path).Is(200).Body; strings.Contains(body, "private") || !strings.Contains(body, user.ID) {
				t.Errorf("%s shows %s", path, body)
			}
		}
		admin.Get(reaped.Path("/turns")).IsError(404, "not_found")
		admin.Post("/api/admin/sandboxes/"+sandbox+"/reap", nil).Is(200).Has("data.outcome", "terminated")
		admin.Post("/api/admin/sandboxes/"+sandbox+"/reap", nil).Is(200).Has("data.outcome", "already_terminal")
		reaped.Read().Has("data.status", "terminated")

		busy := user.Start(agent, "#hang")
		busy.AwaitStage("turn/started")
		admin.Post(adminPath(user, "suspend"), `{"suspended":true}`).Is(200).Has("data.[suspended,active_sandboxes]", "[true,0]")
		user.Get("/api/auth/me").IsError(401, "account_unavailable")
		password, err := s.Accounts.ReplacePassword(t.Context(), user.ID)
		if err != nil {
			t.Fatal(err)
		}
		login(s, user.Email, password).IsError(403, "account_suspended")
		admin.Post(adminPath(user, "suspend"), `{"suspended":false}`).Is(200)
		busy.Ended("interrupted")
		user.Get("/api/audit?action_prefix=account.s").Has("data.#.[actor,request_ip]", `[["system",null]]`)

		admin.Post(adminPath(user, "comp"), `{"comped":true}`).Is(200).Has("data.admin_events.0.actor_user_id", admin.ID)
		admin.Post(adminPath(user, "credits"), `{"cents":5,"note":"why"}`).Is(200).Has("data.admin_events.0.metadata", `{"cents":5,"note":"why"}`)
		admin.Call("DELETE", adminPath(user, ""), nil).Is(200).Has("user_id", user.ID)
		admin.Get(adminPath(user, "")).IsError(404, "not_found")
		awaitCount(t, s, 1, "SELECT count(*) FROM users")
		admin.Get("/api/admin/events").Has("data.#.event_type", `["admin.account.deleted","admin.credit.granted","admin.comp.granted",`+
			`"admin.account.unsuspended","admin.account.suspended","admin.sandbox.reaped","admin.sandbox.reaped",`+
			`"admin.sandbox_limit.changed","admin.sandbox_limit.changed","admin.role.revoked","admin.role.granted"]`)
	})
}

func TestAnAdminsRefusals(t *testing.T) {
	s := servertest.StartSQLite(t, withCredits())
	user, admin := s.NewUser(), s.Owner
	admin.Post(adminPath(admin, "role"), `{"role":"user"}`).IsError(422, "cannot_change_own_role")
	admin.Post(adminPath(admin, "suspend"), `{"suspended":true}`).IsError(422, "cannot_suspend_self")
	admin.Call("DELETE", adminPath(admin, ""), nil).IsError(422, "cannot_delete_self")
	admin.Post(adminPath(user, "role"), `{"role":"root"}`).IsError(422, "invalid_role")
	admin.Post(adminPath(user, "sandbox-limit"), `{"limit":-1}`).IsError(422, "invalid_limit")
	admin.Post(adminPath(user, "sandbox-limit"), nil).IsError(422, "invalid_limit")
	for _, action := range []string{"comp", "suspend", "credits"} {
		admin.Post(adminPath(user, action), `{"cents":-5}`).IsError(422, "invalid_request")
		admin.Post("/api/admin/users/"+unknownID+"/"+action, `{"cents":5,"comped":true,"suspended":true}`).IsError(404, "not_found")
	}
	admin.Post("/api/admin/sandboxes/"+unknownID+"/reap", nil).IsError(404, "not_found")
	admin.Get("/api/admin/events").Has("data", "[]")
}

func TestFindingAccounts(t *testing.T) {
	servertest.Each(t, withCredits(), func(t *testing.T, s *servertest.Server) {
		first, second := s.NewUser(), s.NewUser()
		s.Owner.Post(adminPath(second, "comp"), `{"comped":true}`).Is(200)
		first.Make("vaults")
		s.Exec("UPDATE users SET email_verified_at = NULL WHERE id = $1", second.ID)
		for query, want := range map[string]string{
			"": "user2 user1 owner", "sort=email&dir=asc": "owner user1 user2", "sort=last_activity": "user1 owner user2", "q=USER1": "user1", "q=%25": "", "q=u_er": "",
			"comped=true": "user2", "comped=0&role=user": "user1", "verified=false": "user2", "verified=1&role=admin": "owner", "per_page=2&page=2": "owner", "page=9": "",
		} {
			got := s.Owner.Get("/api/admin/users?" + query).Is(200).String("data.#.email")
			if got = strings.NewReplacer(`"`, "", "[", "", "]", "", ",", " ", "@example.com", "", "@fountain.local", "").Replace(got); got != want {
				t.Errorf("?%s finds %q, want %q", query, got, want)
			}
		}
		s.Owner.Get("/api/admin/users?per_page=500").Has("meta", `{"page":1,"per_page":100,"total":3}`)
	})
}
