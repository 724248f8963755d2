package search

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"fountain/client"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/store/storetest"
)

var benchTurns = flag.Int("turns", 1_000_000, "how many turns the benchmark's account has")

// BenchmarkSearch searches one account whose words follow Zipf's law, as prose does. Filling it takes minutes.
func BenchmarkSearch(b *testing.B) {
	storetest.Bench(b, func(b *testing.B, s *store.Store) {
		random := rand.New(rand.NewPCG(1, 2))
		fill(b, s, random)
		ix := &Index{Store: s}
		among := func(low, high int) string { return fmt.Sprint("w", low+random.IntN(high-low)) }
		recent := db.Time(*benchTurns - 100).Time().Format(time.RFC3339Nano)
		for _, kind := range []struct {
			name string
			next func() client.SearchQuery
		}{
			{"common", func() client.SearchQuery { return client.SearchQuery{Text: among(0, 20)} }},
			{"middling", func() client.SearchQuery { return client.SearchQuery{Text: among(100, 3000)} }},
			{"rare", func() client.SearchQuery { return client.SearchQuery{Text: among(50_000, 200_000)} }},
			{"two", func() client.SearchQuery { return client.SearchQuery{Text: among(0, 100) + " " + among(100, 3000)} }},
			{"phrase", func() client.SearchQuery {
				return client.SearchQuery{Text: `"` + among(0, 100) + " " + among(0, 100) + `"`}
			}},
			{"or-not", func() client.SearchQuery {
				return client.SearchQuery{Text: among(0, 3000) + " or " + among(0, 3000) + " -" + among(0, 20)}
			}},
			{"conversation", func() client.SearchQuery { return client.SearchQuery{Text: among(0, 20), ConversationID: "c7"} }},
			{"since", func() client.SearchQuery { return client.SearchQuery{Text: among(0, 20), Since: recent} }},
		} {
			b.Run(kind.name, func(b *testing.B) {
				var times []time.Duration
				hits := 0
				for b.Loop() {
					query, started := kind.next(), time.Now()
					page, err := ix.Search(b.Context(), tenant, query)
					if _, encoding := json.Marshal(page); err != nil || encoding != nil {
						b.Fatal(err, encoding)
					}
					times, hits = append(times, time.Since(started)), hits+len(page.Data)
				}
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2].Seconds()*1000, "ms-p50")
				b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "ms-p95")
				b.ReportMetric(float64(hits)/float64(len(times)), "hits")
			})
		}
	})
}

// fill stores what the indexer would, in bulk: conversations of 100 turns, each with 10 words of prompt and 30 of reply.
func fill(b *testing.B, s *store.Store, random *rand.Rand) {
	ctx, zipf := b.Context(), rand.NewZipf(random, 1.05, 2, 200_000)
	prose := func(words int) string {
		var text []byte
		for range words {
			text = fmt.Append(text, "w", zipf.Uint64(), " ")
		}
		return string(text)
	}
	write := func(change func(*store.Tx) error) {
		if err := s.Write(ctx, tenant, change); err != nil {
			b.Fatal(err)
		}
	}
	exec := func(statements ...string) { storetest.Exec(b, s, statements...) }
	write(func(tx *store.Tx) error { return addTenant(ctx, tx) })
	key, rebuild := "rowid", ""
	if s.IsPostgres() {
		key = "id"
		if err := s.SQL().QueryRowContext(ctx, "SELECT indexdef FROM pg_indexes WHERE indexname = 'search_index_by_term'").Scan(&rebuild); err != nil {
			b.Fatal(err)
		}
		exec("DROP INDEX search_index_by_term")
	}
	const perConversation, conversationsAtOnce = 100, 20
	var turns, documents, terms []string
	for turn := range *benchTurns {
		id, number := fmt.Sprint("c", turn/perConversation), turn%perConversation+1
		if number == 1 {
			write(func(tx *store.Tx) error { return addConversation(ctx, tx, id) })
		}
		texts := []string{prose(10), prose(30)}
		turns = append(turns, fmt.Sprintf("('t%07d', '%s', '%s', %d, 'completed', 'user', 0, 0, %[1]d, '%[5]s', '%s')", turn+1, tenant, id, number, texts[0], texts[1]))
		for i, kind := range []string{prompt, reply} {
			documents = append(documents, fmt.Sprintf("('%s', '%s', %d, '%s', 0, 't%07d', %[5]d, %[5]d, '%s')", tenant, id, number, kind, turn+1, texts[i]))
			terms = append(terms, fmt.Sprintf("(%d, '%s')", 2*turn+i+1, termsOf(db.InsertSearchDocumentParams{UserID: tenant, ConversationID: id, Kind: kind, Text: texts[i]}, "")))
		}
		if len(turns) == perConversation*conversationsAtOnce || turn == *benchTurns-1 {
			exec(
				"INSERT INTO turns (id, user_id, conversation_id, turn_number, status, origin, image_count, after_event_id, inserted_at, prompt, reply) VALUES "+strings.Join(turns, ","),
				"INSERT INTO search_documents (user_id, conversation_id, turn_number, kind, part, turn_id, written_at, indexed_at, text) VALUES "+strings.Join(documents, ","),
				"INSERT INTO search_index ("+key+", terms) VALUES "+strings.Join(terms, ","))
			turns, documents, terms = nil, nil, nil
		}
	}
	if s.IsPostgres() {
		exec("SET LOCAL maintenance_work_mem = '1GB'", rebuild, "ANALYZE") // as autovacuum would
	}
}
