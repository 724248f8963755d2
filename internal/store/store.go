// Package store keeps Fountain's rows in SQLite or PostgreSQL, behind one set
// of queries.
//
// A tenant's writes run one after another on both stores, and their
// AfterCommit functions run in the same order. Code inside Write may therefore
// read, decide and write without further locks, and the ids that it draws
// become visible in increasing order. When Write returns nil, the change is on
// disk.
//
// Rules that keep a query portable: times are BIGINT columns named *_at; ids
// and JSON are TEXT; write CAST(x AS TEXT), never ::text; pass a list as
// db.List and read it with json_each; use ON CONFLICT, never catch and
// continue. Migrations for one store alone go in migrations/sqlite or
// migrations/postgres.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"

	"fountain/internal/fault"
	"fountain/internal/store/db"
)

// Config chooses the store: PostgreSQL when DatabaseURL is set, else a SQLite
// file in DataDir.
type Config struct {
	DataDir     string
	DatabaseURL string
	PoolSize    int
	Logger      *slog.Logger
}

// engine is what differs between the two stores.
type engine interface {
	reader() db.DBTX
	jobDriver() riverdriver.Driver[*sql.Tx]
	migrate(ctx context.Context) error
	write(ctx context.Context, tenant string, fn func(*Tx) error) error
	outOfSpace(err error) bool
	close() error
}

// Store is an open database.
type Store struct {
	engine  engine
	queries *db.Queries
	log     *slog.Logger
	queue   *river.Client[*sql.Tx] // only inserts
	workers *river.Client[*sql.Tx] // nil until StartJobs
}

// Open opens the database and brings its schema up to date.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	open := openSQLite
	if cfg.DatabaseURL != "" {
		open = openPostgres
	}
	engine, err := open(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	s := &Store{engine: engine, queries: db.New(engine.reader()), log: cfg.Logger}
	if s.log == nil {
		s.log = slog.Default()
	}
	if err := engine.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("migrate the database: %w", err), engine.close())
	}
	if s.queue, err = river.NewClient(engine.jobDriver(), &river.Config{Logger: s.log}); err != nil {
		return nil, errors.Join(err, engine.close())
	}
	return s, nil
}

// Close waits for the write in progress and closes the database.
func (s *Store) Close() error { return s.engine.close() }

// Read returns the queries for use outside a transaction. They see every write
// that has returned. Inside Write, use the Tx instead.
func (s *Store) Read() *db.Queries { return s.queries }

// SQL runs reads that sqlc cannot generate, such as full-text search.
func (s *Store) SQL() db.DBTX { return s.engine.reader() }

// IsPostgres reports which store this is, for the few statements that differ.
func (s *Store) IsPostgres() bool {
	_, ok := s.engine.(*postgres)
	return ok
}

// Ping checks that the database answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.queries.Ping(ctx)
	return err
}

// Write runs fn in a transaction, which commits unless fn returns an error.
// tenant is the account whose rows change, or "" for rows that belong to none.
// Other writers wait for fn, so it must not wait on anything else, and must not
// call Write.
func (s *Store) Write(ctx context.Context, tenant string, fn func(*Tx) error) error {
	err := s.engine.write(ctx, tenant, func(tx *Tx) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic in a transaction: %v\n%s", cause, debug.Stack())
			}
		}()
		tx.queue = s.queue
		if err := checkFence(ctx, tx); err != nil {
			return err
		}
		return fn(tx)
	})
	if err != nil && s.engine.outOfSpace(err) {
		s.log.Error("the database cannot write", "error", err)
		return errOutOfSpace
	}
	return err
}

var errOutOfSpace = fault.New(fault.Unavailable, "storage_full",
	"The server's disk is full or cannot be written, so nothing was changed. Free some space there, then try again.").
	After(30 * time.Second)

// IsNoRows reports whether a query for one row found none.
func IsNoRows(err error) bool { return errors.Is(err, sql.ErrNoRows) }
