package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// notCopied are the tables that belong to a store rather than to its instance. The search index is made again from its backlog.
var notCopied = []string{"goose_db_version", "nodes", "node_locks", "search_index", "search_documents"}

// Copy moves every row of a SQLite store that nothing is writing into an empty
// PostgreSQL store, in one transaction. It returns how many rows there were.
func Copy(ctx context.Context, from, to *Store, nodeID string) (rows int64, err error) {
	target, ok := to.engine.(*postgres)
	if !ok || from.IsPostgres() {
		return 0, errors.New("a store is copied from SQLite to PostgreSQL")
	}
	conn, err := target.writers.Conn(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	err = conn.Raw(func(driver any) error {
		return pgx.BeginFunc(ctx, driver.(*stdlib.Conn).Conn(), func(tx pgx.Tx) error {
			c := &copier{ctx: ctx, from: from, to: tx}
			defer func() { rows = c.rows }()
			return c.all(nodeID)
		})
	})
	return rows, err
}

type copier struct {
	ctx  context.Context
	from *Store
	to   pgx.Tx
	rows int64
}

func (c *copier) all(nodeID string) error {
	if _, err := c.to.Exec(c.ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`); err != nil {
		return err
	}
	tables, err := c.texts(`SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = current_schema() AND tablename NOT LIKE 'river\_%'`)
	if err != nil {
		return err
	}
	// References are checked once all rows are there, so their order does not matter.
	const eachReference = `SELECT format($1, CAST(conrelid AS regclass), conname, pg_get_constraintdef(oid)) FROM pg_constraint
WHERE contype = 'f' AND connamespace = CAST(current_schema() AS regnamespace)`
	drops, err := c.texts(eachReference, `ALTER TABLE %s DROP CONSTRAINT %I`)
	adds, addsErr := c.texts(eachReference, `ALTER TABLE %s ADD CONSTRAINT %I %s`)
	if err := errors.Join(err, addsErr); err != nil {
		return err
	}
	if _, err := c.to.Exec(c.ctx, strings.Join(drops, ";")); err != nil {
		return err
	}
	for _, table := range slices.DeleteFunc(tables, func(name string) bool { return slices.Contains(notCopied, name) }) {
		if err := c.table(table); err != nil {
			return fmt.Errorf("copy %s: %w", table, err)
		}
	}
	if _, err := c.to.Exec(c.ctx, strings.Join(adds, ";")); err != nil {
		return err
	}
	for _, table := range []string{"sandboxes", "layers"} { // their disks are where they were
		if _, err := c.to.Exec(c.ctx, `UPDATE `+table+` SET node_id = $1`, nodeID); err != nil {
			return err
		}
	}
	err = c.each(`SELECT DISTINCT user_id, conversation_id, turn_id, kind FROM search_documents`,
		`INSERT INTO search_backlog (user_id, conversation_id, turn_id, kind) VALUES ($1, $2, $3, $4)`)
	if err != nil {
		return err
	}
	return c.each(`SELECT kind, json(args), queue, priority, max_attempts, attempt, strftime('%Y-%m-%dT%H:%M:%fZ', scheduled_at) FROM river_job WHERE finalized_at IS NULL ORDER BY id`,
		`INSERT INTO river_job (kind, args, queue, priority, max_attempts, attempt, scheduled_at, state)
VALUES ($1, $2, $3, $4, $5, least($6, CAST($5 AS SMALLINT) - 1), $7, 'available')`)
}

func (c *copier) texts(query string, args ...any) ([]string, error) {
	rows, _ := c.to.Query(c.ctx, query, args...)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

func (c *copier) table(table string) error {
	var used bool
	if err := c.to.QueryRow(c.ctx, `SELECT EXISTS (SELECT 1 FROM `+table+`)`).Scan(&used); err != nil || used {
		return errors.Join(err, errors.New("the PostgreSQL database must be empty: make a new one, and start no server on it first"))
	}
	const columnsOf = `SELECT CAST(attname AS TEXT) FROM pg_attribute WHERE attrelid = CAST(CAST($1 AS TEXT) AS regclass) AND attnum > 0 AND NOT attisdropped`
	columns, err := c.texts(columnsOf, table)
	flags, flagsErr := c.texts(columnsOf+` AND atttypid = CAST('boolean' AS regtype)`, table)
	blobs, blobsErr := c.texts(columnsOf+` AND atttypid = CAST('bytea' AS regtype)`, table)
	counters, countersErr := c.texts(columnsOf+` AND attidentity <> ''`, table)
	if err := errors.Join(err, flagsErr, blobsErr, countersErr); err != nil {
		return err
	}
	rows, err := c.from.SQL().QueryContext(c.ctx, `SELECT "`+strings.Join(columns, `", "`)+`" FROM `+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	copied, err := c.to.CopyFrom(c.ctx, pgx.Identifier{strings.Trim(table, `"`)}, columns, pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		values, err := scanAll(rows, len(columns))
		for i, value := range values {
			if number, ok := value.(int64); ok && slices.Contains(flags, columns[i]) {
				values[i] = number != 0
			} else if data, ok := value.([]byte); ok && data == nil && slices.Contains(blobs, columns[i]) {
				values[i] = []byte{} // not NULL
			}
		}
		return values, err
	}))
	if c.rows += copied; err != nil || len(counters) == 0 {
		return err
	}
	// Not the highest id that is left: clients hold cursors past rows that were deleted.
	var last int64
	if err := c.from.SQL().QueryRowContext(c.ctx, `SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = $1`, table).Scan(&last); err != nil {
		return err
	}
	_, err = c.to.Exec(c.ctx, `SELECT setval(pg_get_serial_sequence($1, $2), $3, false)`, table, counters[0], last+1)
	return err
}

// each runs a statement on PostgreSQL with each row of a query on SQLite.
func (c *copier) each(query, statement string) error {
	rows, err := c.from.SQL().QueryContext(c.ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		var values []any
		if values, err = scanAll(rows, len(columns)); err == nil {
			_, err = c.to.Exec(c.ctx, statement, values...)
		}
	}
	return errors.Join(err, rows.Err())
}

func scanAll(rows *sql.Rows, count int) ([]any, error) {
	values, pointers := make([]any, count), make([]any, count)
	for i := range values {
		pointers[i] = &values[i]
	}
	return values, rows.Scan(pointers...)
}
