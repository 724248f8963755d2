// Package storetest gives tests an empty database of each kind.
//
// PostgreSQL is the server that `make postgres` starts, or the one that
// FOUNTAIN_TEST_DATABASE_URL names.
package storetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"fountain/internal/store"
)

const defaultServer = "postgres://postgres@/postgres?host=/tmp/fountain-test-postgres"

// Each runs test on an open store of each kind.
func Each(t *testing.T, test func(*testing.T, *store.Store)) {
	t.Helper()
	EachConfig(t, func(t *testing.T, cfg store.Config) { test(t, Open(t, cfg)) })
}

// EachConfig runs test with the settings of an empty database of each kind.
func EachConfig(t *testing.T, test func(*testing.T, store.Config)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, store.Config{DataDir: t.TempDir()}) })
	t.Run("postgres", func(t *testing.T) { test(t, store.Config{DataDir: t.TempDir(), DatabaseURL: PostgresURL(t)}) })
}

// Bench is Each for a benchmark.
func Bench(b *testing.B, run func(*testing.B, *store.Store)) {
	b.Run("sqlite", func(b *testing.B) { run(b, Open(b, store.Config{DataDir: b.TempDir()})) })
	b.Run("postgres", func(b *testing.B) { run(b, Open(b, store.Config{DatabaseURL: PostgresURL(b)})) })
}

// Exec runs statements in one transaction, and keeps none of them prepared.
func Exec(t testing.TB, s *store.Store, statements ...string) {
	t.Helper()
	err := s.Write(t.Context(), "", func(tx *store.Tx) error {
		for _, text := range statements {
			statement, err := tx.SQL().PrepareContext(t.Context(), text)
			if err != nil {
				return err
			}
			_, err = statement.ExecContext(t.Context())
			if err := errors.Join(err, statement.Close()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Open opens a store that closes when the test ends.
func Open(t testing.TB, cfg store.Config) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// PostgresURL creates a database that is dropped when the test ends.
func PostgresURL(t testing.TB) string {
	t.Helper()
	server := cmp.Or(os.Getenv("FOUNTAIN_TEST_DATABASE_URL"), defaultServer)
	run := func(statement string) {
		ctx := context.Background()
		conn, err := pgx.Connect(ctx, server)
		if err != nil {
			t.Fatalf("no PostgreSQL for tests; start one with `make postgres`: %v", err)
		}
		defer conn.Close(ctx)
		if _, err := conn.Exec(ctx, statement); err != nil {
			t.Fatal(err)
		}
	}
	name := "test_" + strings.ToLower(rand.Text())
	run("CREATE DATABASE " + name)
	t.Cleanup(func() { run("DROP DATABASE " + name + " WITH (FORCE)") })

	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	address.Path = "/" + name
	return address.String()
}
