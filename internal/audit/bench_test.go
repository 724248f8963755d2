package audit_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/store"
	"fountain/internal/store/storetest"
)

// The trail of a million turns: two rows for each, a second apart, and a few of other kinds.
const fillTrail = `
WITH RECURSIVE numbers (n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < 2000000)
INSERT INTO audit_events (user_id, actor, action, resource_type, resource_id, metadata, request_ip, inserted_at)
SELECT 'tenant', 'api',
    CASE WHEN n % 5000 = 0 THEN 'vault.updated' WHEN n % 2 = 0 THEN 'conversation.prompted' ELSE 'POST /api/conversations/:id/prompts' END,
    CASE WHEN n % 5000 = 0 THEN 'vault' ELSE 'conversation' END,
    '6f1c1a0e-5d0b-4f5e-9a57-3d1f0c2b7e11', '{"image_count":0,"prompt_bytes":120,"turn_id":"0b9d6c1e-2f43-4a7e-8c55-7a1e9d3f6b20"}', '192.0.2.1', n * 1000000
FROM numbers`

// BenchmarkPage reads and encodes pages of 100 rows, from anywhere in that trail.
func BenchmarkPage(b *testing.B) {
	storetest.Bench(b, func(b *testing.B, s *store.Store) {
		if storetest.Exec(b, s, fillTrail); s.IsPostgres() {
			storetest.Exec(b, s, "ANALYZE") // as autovacuum would
		}
		random := rand.New(rand.NewPCG(1, 2))
		for name, filter := range map[string]client.AuditFilter{
			"all": {}, "rare-prefix": {ActionPrefix: "vault."}, "common-type": {ResourceType: "conversation"}, "dates": {Since: "1970-01-02", Until: "1970-01-09"},
		} {
			b.Run(name, func(b *testing.B) {
				var times []time.Duration
				for b.Loop() {
					filter.Before = 1_000_000 + random.Int64N(1_000_000)
					started := time.Now()
					page, err := audit.Page(b.Context(), s, "tenant", filter)
					if _, encoding := json.Marshal(page); err != nil || encoding != nil || len(page.Data) != audit.DefaultLimit {
						b.Fatal(len(page.Data), err, encoding)
					}
					times = append(times, time.Since(started))
				}
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2].Seconds()*1000, "ms-p50")
			})
		}
	})
}
