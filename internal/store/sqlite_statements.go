package store

import (
	"context"
	"database/sql"
	"sync"
)

// statements runs each query as a prepared statement, which is twice as fast on
// SQLite. It drops the caller's cancellation: the driver would start a
// goroutine per statement to watch it, and a cancelled write would roll back
// every caller in its group.
type statements struct {
	pool     *sql.DB
	prepared sync.Map // query text to *sql.Stmt
}

func (s *statements) lookup(query string) *sql.Stmt {
	found, _ := s.prepared.Load(query)
	stmt, _ := found.(*sql.Stmt)
	return stmt
}

func (s *statements) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt := s.lookup(query); stmt != nil {
		return stmt, nil
	}
	stmt, err := s.pool.PrepareContext(context.WithoutCancel(ctx), query)
	if err != nil {
		return nil, err
	}
	if _, raced := s.prepared.LoadOrStore(query, stmt); raced {
		return s.lookup(query), stmt.Close()
	}
	return stmt, nil
}

func (s *statements) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return s.pool.ExecContext(ctx, query, args...)
}

func (s *statements) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	stmt, err := s.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(context.WithoutCancel(ctx), args...)
}

func (s *statements) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	stmt, err := s.PrepareContext(ctx, query)
	if err != nil {
		return s.pool.QueryRowContext(ctx, query, args...) // the only way to get a Row that holds the error
	}
	return stmt.QueryRowContext(context.WithoutCancel(ctx), args...)
}

// txStatements is statements inside a transaction. The transaction holds the
// writer's only connection, so a new query runs unprepared and is prepared for
// next time by prepareMissed.
type txStatements struct {
	shared *statements
	tx     *sql.Tx
	bound  map[string]*sql.Stmt // nil for a query that is not prepared yet
}

func (t *txStatements) lookup(query string) *sql.Stmt {
	stmt, seen := t.bound[query]
	if !seen {
		if stmt = t.shared.lookup(query); stmt != nil {
			stmt = t.tx.StmtContext(context.Background(), stmt)
		}
		t.bound[query] = stmt
	}
	return stmt
}

func (t *txStatements) prepareMissed() {
	for query, stmt := range t.bound {
		if stmt == nil {
			_, _ = t.shared.PrepareContext(context.Background(), query) // its caller has seen any error
		}
	}
}

func (t *txStatements) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	return t.tx.PrepareContext(context.WithoutCancel(ctx), query)
}

func (t *txStatements) ExecContext(_ context.Context, query string, args ...any) (sql.Result, error) {
	if stmt := t.lookup(query); stmt != nil {
		return stmt.ExecContext(context.Background(), args...)
	}
	return t.tx.ExecContext(context.Background(), query, args...)
}

func (t *txStatements) QueryContext(_ context.Context, query string, args ...any) (*sql.Rows, error) {
	if stmt := t.lookup(query); stmt != nil {
		return stmt.QueryContext(context.Background(), args...)
	}
	return t.tx.QueryContext(context.Background(), query, args...)
}

func (t *txStatements) QueryRowContext(_ context.Context, query string, args ...any) *sql.Row {
	if stmt := t.lookup(query); stmt != nil {
		return stmt.QueryRowContext(context.Background(), args...)
	}
	return t.tx.QueryRowContext(context.Background(), query, args...)
}
