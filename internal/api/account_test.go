package api_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"fountain/internal/admin"
	"fountain/internal/mail/mailtest"
	"fountain/internal/server/servertest"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const exportsPath = "/api/account/exports"

func everyFeature() servertest.Env {
	env := loopbackWebhooks()
	env["CREDITS_ENABLED"], env["STRIPE_WEBHOOK_SECRET"] = "true", stripeSecret
	return env
}

// furnish gives an account one of everything, with mark in its text and "hidden-value" in its secrets.
func furnish(t *testing.T, s *servertest.Server, user *servertest.User, mark string) *servertest.Talk {
	for _, kind := range []string{"environments", "vaults"} {
		user.Post("/api/"+kind+"/"+user.Make(kind, object{"name": mark})+"/secrets", `{"key":"TOKEN","value":"hidden-value"}`).Is(201)
	}
	user.Call("PUT", "/api/account/inference-credentials/openai_api_key", `{"value":"hidden-value","validate":false}`).Is(200)
	user.Post("/api/secret-bindings", `{"key":"TOKEN","host":"api.example.com","auth_type":"bearer"}`).Is(201)
	user.Post(reports, object{"category": "bug", "message": mark}).Is(201)
	newReceiver(t, 500).register(user, "*")
	stripeSends(s, paid("checkout.session.completed", user, "pi_"+mark, 1000)).Is(200)
	talk := user.Start(user.ScriptedAgent(), mark, object{"title": mark})
	talk.Reply()
	user.Get("/api/search?q="+mark).Has("data.#", "3")
	return talk
}

func exported(t *testing.T, user *servertest.User) (path string) {
	t.Helper()
	servertest.Eventually(t, "the export is built", func() bool { return user.Get(exportsPath).String("data.0.status") != "pending" })
	return exportsPath + "/" + user.Get(exportsPath).Has("data.#.[status,downloadable]", `[["completed",true]]`).String("data.0.id")
}

func TestAnExportHoldsAllOfOneAccountAndNoSecret(t *testing.T) {
	servertest.Each(t, everyFeature(), func(t *testing.T, s *servertest.Server) {
		user := s.NewUser()
		furnish(t, s, s.Owner, "strangers")
		talk := furnish(t, s, user, "mine")
		noise := make([]byte, 700<<10) // it takes several parts
		rand.Read(noise)
		image := base64.StdEncoding.EncodeToString(noise)
		talk.Send("#chunks 1200", object{"images": []object{{"data": image, "media_type": "image/png"}}}).Reply()
		for range 10 {
			talk.Say("again")
		}

		user.Get(exportsPath).Has("data", "[]")
		user.Post(exportsPath, nil).Is(202).Has("data.[status,downloadable]", `["pending",false]`)
		if limited := user.Post(exportsPath, nil).IsError(429, "rate_limited"); limited.Header.Get("Retry-After") != limited.String("retry_after") {
			t.Errorf("got %v, %s", limited.Header, limited.Body)
		}
		path := exported(t, user)
		s.Owner.Get(path).IsError(404, "not_found")
		s.Owner.Get(path+"/download").IsError(404, "not_found")
		file := user.Get(path+"/download").Is(200).Has("[format,version,account.email]", `["fountain.account-export",1,"`+user.Email+`"]`).
			Has("[agents.#,environments.0.secrets.0.key,vaults.0.secrets.0.key,webhooks.#,support_reports.#,credit_ledger.#]", `[1,"TOKEN","TOKEN",1,1,2]`).
			Has("conversations.#.[title,turns.#,turns.0.reply]", `[["mine",12,"echo: mine"]]`).Has("conversations.0.turns.1.images.0.data", image).
			Has("conversations.0.events.#", fmt.Sprint(len(talk.Log()))).Has("audit_trail.@reverse.0.action", "account.registered")
		if !gjson.Valid(file.Body) || strings.Contains(file.Body, "hidden-value") || strings.Contains(file.Body, "strangers") || strings.Contains(file.Body, user.APIKey) ||
			!strings.HasPrefix(file.Header.Get("Content-Disposition"), `attachment; filename="fountain-export-`) {
			t.Errorf("got %v, %.5000s", file.Header, file.Body)
		}
		user.Get("/api/audit?action_prefix=account.export").Has("data.#.action", `["account.export_downloaded","account.export_completed","account.export_requested"]`)

		// As a server that died half way would leave it.
		s.Exec("UPDATE exports SET status = 'pending', byte_size = NULL, expires_at = NULL, inserted_at = 1")
		s.Restart()
		user.Get(exported(t, user)+"/download").Has("conversations.0.turns.1.images.0.data", image)

		user.Post(exportsPath, nil).Is(202)
		user.Get(path).IsError(404, "not_found")
		path = exported(t, user)
		awaitCount(t, s, 1, "SELECT count(DISTINCT export_id) FROM export_parts")
		s.Exec("UPDATE exports SET expires_at = 1")
		user.Get(path+"/download").IsError(404, "not_found")
		upkeep(t, s)
		awaitCount(t, s, 0, "SELECT (SELECT count(*) FROM exports) + (SELECT count(*) FROM export_parts)")
	})
}

func TestAFailedExportCanBeAskedForAgainAtOnce(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	s.Owner.Make("vaults")
	s.Exec("UPDATE vaults SET settings = '{'")
	s.Owner.Post(exportsPath, nil).Is(202)
	awaitCount(t, s, 1, "SELECT count(*) FROM exports WHERE status = 'failed'")
	s.Owner.Get(exportsPath).Has("data.0.downloadable", "false")
	s.Exec("DELETE FROM vaults")
	s.Owner.Post(exportsPath, nil).Is(202)
	exported(t, s.Owner)
}

// column runs a query for one column of text.
func column(t *testing.T, s *servertest.Server, query string, args ...any) (values []string) {
	t.Helper()
	rows, err := s.Store.SQL().QueryContext(t.Context(), query, args...)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return values
}

func tables(t *testing.T, s *servertest.Server) []string {
	query := "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
	if s.Store.IsPostgres() {
		query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
	}
	return slices.DeleteFunc(column(t, s, query), func(name string) bool { return strings.HasPrefix(name, "river_") || name == "goose_db_version" })
}

// outlivesAccounts names the tables that deletion leaves alone, and why.
var outlivesAccounts = map[string]string{
	"nodes":            "the servers",
	"node_locks":       "names only work that is under way, by a digest",
	"broker_authority": "it is the server's",
	"seen_texts":       "it holds only the ids of the provider's deliveries, for a week",
	"sandboxes":        "a row holds only ids, and has its machine destroyed",
	"layers":           "the layer cache deletes a row once its files are gone",
	"layer_secrets":    "it goes with its layer",
	"admin_events":     "the privilege trail holds only ids",
}

func TestNoTableIsForgottenByDeletion(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	var goes func(table string) bool
	goes = func(table string) bool {
		return table == "users" || slices.ContainsFunc(admin.Drains, func(d admin.Drain) bool { return d.Table == table }) ||
			slices.ContainsFunc(column(t, s, `SELECT "table" FROM pragma_foreign_key_list($1) WHERE on_delete = 'CASCADE' AND "table" <> $1`, table), goes)
	}
	for _, table := range tables(t, s) {
		if goes(table) == (outlivesAccounts[table] != "") {
			t.Errorf("%s needs one fate: a reference ON DELETE CASCADE that leads to users, a place in admin.Drains, or a reason in outlivesAccounts", table)
		}
		for _, parent := range column(t, s, `SELECT "table" FROM pragma_foreign_key_list($1) WHERE on_delete NOT IN ('CASCADE', 'SET NULL')`, table) {
			if goes(parent) {
				t.Errorf("%s would stop the deletion of %s", table, parent)
			}
		}
	}
}

// tablesHolding returns the tables in which any of the texts appears.
func tablesHolding(t *testing.T, s *servertest.Server, texts ...string) (found []string) {
	for _, table := range tables(t, s) {
		row := "CAST(t AS TEXT)"
		if !s.Store.IsPostgres() {
			row = `concat("` + strings.Join(column(t, s, "SELECT name FROM pragma_table_info($1)", table), `", "`) + `")`
		}
		if slices.ContainsFunc(texts, func(text string) bool {
			return s.Count("SELECT count(*) FROM "+table+" t WHERE "+row+" LIKE $1", "%"+text+"%") > 0
		}) {
			found = append(found, table)
		}
	}
	return slices.Sorted(slices.Values(found))
}

func TestDeletionLeavesNothingEvenAfterACrash(t *testing.T) {
	env := everyFeature()
	env["REGISTRATION_ENABLED"], env["SANDBOX_IDLE_TIMEOUT_MINUTES"] = "true", "0.01"
	servertest.Each(t, env, func(t *testing.T, s *servertest.Server) {
		user := s.NewUser()
		kept := furnish(t, s, s.Owner, "kept")
		parked := furnish(t, s, user, "doomed")
		parked.AwaitStage("sandbox/done")
		user.Start(parked.Read().String("data.agent_id"), "doomed\n#hang").AwaitStage("turn/started")
		user.Post(exportsPath, nil).Is(202)
		exported(t, user)
		if held := tablesHolding(t, s, user.ID); len(held) < 22 {
			t.Fatalf("the account has rows only in %v", held)
		}

		user.Call("DELETE", "/api/account", nil).IsError(422, "confirmation_required")
		user.Call("DELETE", "/api/account", object{"confirm": s.Owner.Email}).IsError(422, "confirmation_required")
		stuck := make(chan struct{}, 100)
		s.API.Admin.OnErased = append(s.API.Admin.OnErased, func(context.Context, *store.Tx, string, string) error {
			stuck <- struct{}{}
			return errors.New("this server never finishes")
		})
		user.Call("DELETE", "/api/account", object{"confirm": strings.ToUpper(user.Email)}).Is(200).Has("[deleted,sprites_destroyed]", "[true,2]")
		user.Get("/api/auth/me").IsError(401, "api_key_invalid")
		<-stuck
		s.Restart()

		awaitCount(t, s, 0, "SELECT count(*) FROM users WHERE id = $1", user.ID)
		awaitCount(t, s, 2, "SELECT count(*) FROM sandboxes WHERE user_id = $1 AND status = 'terminated' AND NOT cleanup_due", user.ID)
		awaitCount(t, s, 3, "SELECT count(*) FROM search_index")
		awaitCount(t, s, 1, "SELECT count(*) FROM audit_events WHERE user_id = $1", user.ID)
		if held := tablesHolding(t, s, "doomed", user.Email, parked.ID); len(held) > 0 {
			t.Errorf("its content is still in %v", held)
		}
		if held := tablesHolding(t, s, user.ID); !slices.Equal(held, []string{"audit_events", "sandboxes"}) {
			t.Errorf("its id is still in %v", held)
		}
		if _, err := s.Keyring.Cipher(t.Context(), s.Store.Read(), user.ID); err == nil {
			t.Error("its key still opens")
		}
		machines, err := s.API.Engine.Machines.Providers[0].List(t.Context())
		if err != nil || !slices.Equal(machines, []string{kept.Read().String("data.sandbox.sprite_name")}) {
			t.Errorf("the machines are %v, %v", machines, err)
		}
		kept.Say("still here")
		registerAs(s, user.Email, annsPassword).Is(201)
	})
}

func TestOldUnverifiedAccountsArePruned(t *testing.T) {
	eachWithMail(t, servertest.Env{}, func(t *testing.T, s *servertest.Server, _ *mailtest.Server) {
		registerAs(s, "old@example.com", annsPassword).Is(201)
		s.Exec("UPDATE users SET inserted_at = 1")
		registerAs(s, "recent@example.com", annsPassword).Is(201)
		settle(t, s)
		upkeep(t, s)
		awaitCount(t, s, 2, "SELECT count(*) FROM users")
		s.Owner.Get("/api/admin/users").Has("data.#.email", `["recent@example.com","`+s.Owner.Email+`"]`)
	})
}

func TestEventsAreKeptUnlessARetentionIsSet(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		talk := s.Owner.Start(s.Owner.ScriptedAgent(), "#chunks 600")
		talk.Reply()
		old := talk.Log()
		s.Exec("UPDATE events SET inserted_at = $1", db.Now().Add(-400*24*time.Hour))
		talk.Say("recent")
		upkeep(t, s)
		all := talk.Log()

		s.Env["LOG_RETENTION_DAYS"] = "90"
		s.Restart()
		upkeep(t, s)
		if left := talk.Log(); all[0].ID != old[0].ID || left[0].ID != all[len(old)].ID {
			t.Errorf("of %d events, %d were old and %d are left", len(all), len(old), len(left))
		}
		first, last := fmt.Sprint(old[0].ID), fmt.Sprint(old[len(old)-1].ID)
		talk.Get(talk.Path("/events?after="+first)).IsError(410, "cursor_expired").Has("oldest_cursor", last)
		talk.Get(talk.Path("/events?after=" + last)).Is(200)
		for _, stream := range []string{talk.Path("/stream"), "/api/events/stream"} {
			talk.Call("GET", stream, nil, "Last-Event-ID", first).IsError(410, "cursor_expired")
		}
		talk.Get(talk.Path("/turns")).Has("data.#", "2")
	})
}
