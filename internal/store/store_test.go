package store_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/riverqueue/river"

	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/store/storetest"
)

func exec(t *testing.T, s *store.Store, statement string) {
	t.Helper()
	err := s.Write(t.Context(), "", func(tx *store.Tx) error {
		_, err := tx.SQL().ExecContext(t.Context(), statement)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestATenantsWritesAreSerialAndFailAlone(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		ctx := t.Context()
		exec(t, s, "CREATE TABLE counted (n BIGINT NOT NULL)")
		refused := errors.New("refused")
		var announced []int64
		var writers sync.WaitGroup
		for i := range 90 {
			writers.Go(func() {
				err := s.Write(ctx, "tenant", func(tx *store.Tx) error {
					var n int64
					if err := tx.SQL().QueryRowContext(ctx, "SELECT count(*) FROM counted").Scan(&n); err != nil {
						return err
					}
					if _, err := tx.SQL().ExecContext(ctx, "INSERT INTO counted VALUES ($1)", n); err != nil {
						return err
					}
					tx.AfterCommit(func() { announced = append(announced, n) })
					switch i % 3 {
					case 1:
						return refused
					case 2:
						panic("broken")
					}
					return nil
				})
				if ok := []bool{err == nil, errors.Is(err, refused), err != nil && strings.Contains(err.Error(), "broken")}; !ok[i%3] {
					t.Errorf("writer %d got %v", i, err)
				}
			})
		}
		writers.Wait()
		var rows, distinct int
		if err := s.SQL().QueryRowContext(ctx, "SELECT count(*), count(DISTINCT n) FROM counted").Scan(&rows, &distinct); err != nil {
			t.Fatal(err)
		}
		if rows != 30 || distinct != 30 || len(announced) != 30 || !slices.IsSorted(announced) {
			t.Errorf("%d rows, %d distinct, announced %v; want 30 in order", rows, distinct, announced)
		}
	})
}

type note struct{ Text string }

func (note) Kind() string { return "note" }

func TestAJobRunsOnlyIfItsTransactionCommits(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		ctx := t.Context()
		for _, outcome := range []error{errors.New("rolled back"), nil} {
			err := s.Write(ctx, "", func(tx *store.Tx) error {
				text := "kept"
				if outcome != nil {
					text = "dropped"
				}
				return errors.Join(tx.Enqueue(ctx, note{text}, nil), outcome)
			})
			if !errors.Is(err, outcome) {
				t.Fatal(err)
			}
		}
		ran := make(chan string, 2)
		workers := river.NewWorkers()
		river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[note]) error {
			ran <- job.Args.Text
			return nil
		}))
		if err := s.StartJobs(ctx, workers, nil, nil); err != nil {
			t.Fatal(err)
		}
		first := <-ran
		if err := s.StopJobs(ctx); err != nil {
			t.Fatal(err)
		}
		if first != "kept" || len(ran) != 0 {
			t.Errorf("ran %q and %d more", first, len(ran))
		}
	})
}

func TestAListReadsAlikeOnBothStores(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		var count int
		const query = "SELECT count(*) FROM json_each(CAST($1 AS TEXT)) WHERE value IN ('007', 'é')"
		if err := s.SQL().QueryRowContext(t.Context(), query, db.List([]string{"007", "7", "é"})).Scan(&count); err != nil || count != 2 {
			t.Errorf("matched %d, %v; want 2", count, err)
		}
	})
}

func TestADatabaseFromANewerVersionIsRefused(t *testing.T) {
	storetest.EachConfig(t, func(t *testing.T, cfg store.Config) {
		exec(t, storetest.Open(t, cfg), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)")
		if _, err := store.Open(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "newer Fountain") {
			t.Errorf("got %v", err)
		}
	})
}
