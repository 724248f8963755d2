package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"

	"fountain/internal/store/db"
)

// SQLiteFile is the database's name inside the data directory.
const SQLiteFile = "fountain.db"

type sqliteEngine struct {
	readers *statements
	*groupWriter
}

func openSQLite(_ context.Context, cfg Config) (engine, error) {
	file, err := filepath.Abs(filepath.Join(cfg.DataDir, SQLiteFile))
	if err != nil {
		return nil, err
	}
	if err := createPrivate(file); err != nil {
		return nil, err
	}
	open := func(options string) (*sql.DB, error) {
		const common = "_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)&_pragma=temp_store(MEMORY)&"
		return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: file, RawQuery: common + options}).String())
	}
	// secure_delete blanks a deleted row, such as a tenant's key, wherever that costs no extra write.
	writer, err := open("_txlock=immediate&_pragma=secure_delete(FAST)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=journal_size_limit(67108864)")
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	readers, err := open("_pragma=query_only(1)")
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	count := max(4, 2*runtime.GOMAXPROCS(0))
	readers.SetMaxOpenConns(count)
	readers.SetMaxIdleConns(count)
	readers.SetConnMaxIdleTime(5 * time.Minute)
	return &sqliteEngine{readers: &statements{pool: readers}, groupWriter: startGroupWriter(writer)}, nil
}

// createPrivate makes the file for its owner alone; SQLite gives the log the
// same mode. An existing file is left unopened, since closing any descriptor of
// it would drop the locks that this process holds.
func createPrivate(file string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func (e *sqliteEngine) reader() db.DBTX { return e.readers }

func (e *sqliteEngine) jobDriver() riverdriver.Driver[*sql.Tx] { return riversqlite.New(e.pool) }

func (e *sqliteEngine) migrate(ctx context.Context) error {
	return migrate(ctx, e.pool, goose.DialectSQLite3, e.jobDriver())
}

func (e *sqliteEngine) outOfSpace(err error) bool {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return false
	}
	primary := cause.Code() & 0xff
	return primary == sqlitelib.SQLITE_FULL || primary == sqlitelib.SQLITE_IOERR
}

func (e *sqliteEngine) close() error {
	e.stop()
	return errors.Join(e.readers.pool.Close(), e.pool.Close())
}
