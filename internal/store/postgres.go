package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"

	"fountain/internal/store/db"
)

const defaultPoolSize = 10

type postgres struct {
	// Writers have a pool of their own, so that one that also reads outside its
	// transaction cannot wait for ever on connections that other writers hold.
	readers, writers *sql.DB
	listener         *pgxpool.Pool
	onDoubt          func()

	mu    sync.Mutex
	lines map[string]*line
}

// line is where one tenant's writers wait, without holding a connection.
type line struct {
	turn    chan struct{}
	waiting int
}

func openPostgres(ctx context.Context, cfg Config) (engine, error) {
	parsed, err := pgxpool.ParseConfig(cfg.DatabaseURL)
	if err != nil {
		return nil, errors.New("DATABASE_URL is not a PostgreSQL connection string") // the cause may quote a password
	}
	parsed.MaxConns = 1
	listener, err := pgxpool.NewWithConfig(ctx, parsed)
	if err != nil {
		return nil, err
	}
	// A node that is cut off in mid-transaction must not keep a tenant's lock from the others.
	parsed.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = "8s"
	parsed.ConnConfig.ConnectTimeout = cmp.Or(parsed.ConnConfig.ConnectTimeout, 10*time.Second)
	half := max(2, cmp.Or(cfg.PoolSize, defaultPoolSize)/2)
	open := func() *sql.DB {
		pool := stdlib.OpenDB(*parsed.ConnConfig)
		pool.SetMaxOpenConns(half)
		pool.SetMaxIdleConns(half)
		return pool
	}
	p := &postgres{readers: open(), writers: open(), listener: listener, onDoubt: func() {}, lines: map[string]*line{}}
	if err := p.readers.PingContext(ctx); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func (p *postgres) reader() db.DBTX { return p.readers }

func (p *postgres) jobDriver() riverdriver.Driver[*sql.Tx] {
	return riverdatabasesql.NewWithPgxListener(p.readers, p.listener)
}

func (p *postgres) migrate(ctx context.Context) error {
	return p.write(ctx, "migrations", func(tx *Tx) error {
		if _, err := tx.conn.ExecContext(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
			return err
		}
		return migrate(ctx, p.readers, goose.DialectPostgres, p.jobDriver())
	})
}

func (p *postgres) write(ctx context.Context, tenant string, fn func(*Tx) error) error {
	leave, err := p.waitInLine(ctx, tenant)
	if err != nil {
		return err
	}
	defer leave()

	// A commit that was cancelled half way would leave its outcome unknown.
	sqlTx, err := p.writers.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer func() { _ = sqlTx.Rollback() }() // does nothing after Commit
	tx := newTx(sqlTx, sqlTx)
	tx.postgres = true
	// The line orders this process's writers; the lock orders other processes'.
	if err := tx.Lock(ctx, "tenant:"+tenant); err != nil {
		return err
	}
	if err := fn(tx); err != nil {
		return err
	}
	if err := sqlTx.Commit(); err != nil {
		p.onDoubt()
		return err
	}
	tx.committed()
	return nil
}

func (p *postgres) waitInLine(ctx context.Context, tenant string) (leave func(), err error) {
	p.mu.Lock()
	l := p.lines[tenant]
	if l == nil {
		l = &line{turn: make(chan struct{}, 1)}
		p.lines[tenant] = l
	}
	l.waiting++
	p.mu.Unlock()

	stepOut := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if l.waiting--; l.waiting == 0 {
			delete(p.lines, tenant)
		}
	}
	select {
	case l.turn <- struct{}{}:
		return func() { <-l.turn; stepOut() }, nil
	case <-ctx.Done():
		stepOut()
		return nil, ctx.Err()
	}
}

func (p *postgres) outOfSpace(err error) bool {
	const diskFull = "53100"
	cause, ok := errors.AsType[*pgconn.PgError](err)
	return ok && cause.Code == diskFull
}

func (p *postgres) close() error {
	p.listener.Close()
	return errors.Join(p.writers.Close(), p.readers.Close())
}
