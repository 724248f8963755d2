package store

import (
	"context"
	"database/sql"

	"github.com/riverqueue/river"

	"fountain/internal/store/db"
)

// Tx is one caller's part of a transaction.
type Tx struct {
	*db.Queries
	sql         *sql.Tx
	conn        db.DBTX
	postgres    bool
	queue       *river.Client[*sql.Tx]
	afterCommit []func()
}

func newTx(tx *sql.Tx, conn db.DBTX) *Tx {
	return &Tx{Queries: db.New(conn), sql: tx, conn: conn}
}

// AfterCommit runs fn once the transaction is on disk, before Write returns and
// before the tenant's next write commits. fn must not block.
func (tx *Tx) AfterCommit(fn func()) { tx.afterCommit = append(tx.afterCommit, fn) }

func (tx *Tx) committed() {
	for _, fn := range tx.afterCommit {
		fn()
	}
}

// Enqueue stores a job that runs only if the transaction commits.
func (tx *Tx) Enqueue(ctx context.Context, args river.JobArgs, opts *river.InsertOpts) error {
	// Cancelling a statement would roll back the other callers in its group.
	_, err := tx.queue.InsertTx(context.WithoutCancel(ctx), tx.sql, args, opts)
	return err
}

// Lock excludes every other transaction that takes the same name, whatever its
// tenant, until this one ends.
func (tx *Tx) Lock(ctx context.Context, name string) error {
	if !tx.postgres {
		return nil // SQLite has one writer
	}
	_, err := tx.conn.ExecContext(ctx, "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", name)
	return err
}

// SQL runs statements that sqlc cannot generate.
func (tx *Tx) SQL() db.DBTX { return tx.conn }

// IsPostgres reports which store this is, for the few statements that differ.
func (tx *Tx) IsPostgres() bool { return tx.postgres }
