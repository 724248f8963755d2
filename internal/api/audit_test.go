package api_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

func TestEveryWriteIsAuditedWithoutItsValues(t *testing.T) {
	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
		user := s.NewUser()
		sandbox := s.SandboxToken(user, unknownID, unknownID)
		id := user.Post("/api/vaults", `{"name":"v"}`).String("data.id")
		user.Call("PATCH", "/api/vaults/"+id, `{"description":"private words"}`)
		user.Post("/api/vaults/"+id+"/secrets", `{"key":"K","value":"private words"}`)
		user.Post("/api/vaults", `{"name":"v"}`).Is(422)
		sandbox.Call("DELETE", "/api/vaults/"+id, nil).Is(403)
		user.Get("/api/vaults")

		var trail string
		servertest.Eventually(t, "the refusal is audited", func() bool {
			trail = user.Get("/api/audit?resource_type=vault").Is(200).String("data.#.[actor,action,metadata]")
			return strings.Contains(trail, "403")
		})
		want := `[["sprite","DELETE /api/vaults/:id",{"status":403}],["api","POST /api/vaults",{"status":422}],` +
			`["api","POST /api/vaults/:id/secrets",{"status":201}],["api","vault.secret.write",{"key":"K"}],` +
			`["api","PATCH /api/vaults/:id",{"status":200}],["api","vault.updated",{"changed":["description"],"name":"v"}],` +
			`["api","POST /api/vaults",{"status":201}],["api","vault.created",{"name":"v"}]]`
		if trail != want {
			t.Errorf("got  %s\nwant %s", trail, want)
		}
		user.Get("/api/audit?limit=9999").Has("meta.limit", "500").Has("data.0.request_ip", "127.0.0.1").Has("data.0.resource_id", id)
		s.Owner.Get("/api/audit?resource_type=vault").Has("data", "[]")
		user.Get("/api/audit?since=yesterday").IsError(400, "since must be an ISO 8601 timestamp")
	})
}

func TestPagingTheTrailAgreesWithFilteringIt(t *testing.T) {
	servertest.Each(t, servertest.Env{"AUDIT_RETENTION_DAYS": "1"}, func(t *testing.T, s *servertest.Server) {
		random := rand.New(rand.NewPCG(1, 2))
		start := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
		s.Exec("DELETE FROM audit_events")
		s.Write(s.Owner.ID, func(ctx context.Context, tx *store.Tx) (err error) {
			for i := 0; i < 300 && err == nil; i++ {
				kind := []string{"a", "a%", "ab", "B"}[random.IntN(4)]
				err = tx.InsertAuditEvent(ctx, db.InsertAuditEventParams{
					UserID: s.Owner.ID, Actor: "api", Action: fmt.Sprint(kind, ".", random.IntN(3)), ResourceType: kind, Metadata: "{}",
					InsertedAt: db.At(start.Add(time.Duration(i/7) * 400 * time.Millisecond)),
				})
			}
			return err
		})
		all, err := s.Owner.Audit(t.Context(), client.AuditFilter{Limit: 500})
		if err != nil || len(all.Data) != 300 {
			t.Fatalf("%d rows, %v", len(all.Data), err)
		}
		for range 30 {
			since, until := start.Add(time.Duration(random.IntN(8))*time.Second), start.Add(time.Duration(6+random.IntN(14))*time.Second)
			filter := client.AuditFilter{
				Limit: 5 + random.IntN(30), ActionPrefix: []string{"", "a", "a%", "a.", "b"}[random.IntN(5)], ResourceType: []string{"", "", "ab"}[random.IntN(3)],
				Since: since.In(time.FixedZone("", 7200)).Format(time.RFC3339), Until: until.Format(time.RFC3339),
			}
			var want, got []int64
			for _, e := range all.Data {
				if strings.HasPrefix(e.Action, filter.ActionPrefix) && (filter.ResourceType == "" || filter.ResourceType == e.ResourceType) && !e.InsertedAt.Before(since) && !e.InsertedAt.After(until) {
					want = append(want, e.ID)
				}
			}
			for more := true; more; {
				page, err := s.Owner.Audit(t.Context(), filter)
				if err != nil {
					t.Fatal(err)
				}
				for _, e := range page.Data {
					got = append(got, e.ID)
				}
				if more = page.Meta.HasMore; more {
					filter.Before = *page.Meta.NextCursor
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%+v\ngot  %v\nwant %v", filter, got, want)
			}
		}
		s.Owner.Post("/api/vaults", `{"name":"recent"}`)
		if err := s.Upkeep(t.Context()); err != nil || s.Count("SELECT count(*) FROM audit_events") != 2 {
			t.Errorf("upkeep should keep only the two recent rows: %v", err)
		}
	})
}
