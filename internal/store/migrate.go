package store

import (
	"bytes"
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"testing/fstest"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed migrations
var migrationFiles embed.FS

// migrate applies Fountain's migrations, then River's.
func migrate(ctx context.Context, pool *sql.DB, dialect goose.Dialect, jobs riverdriver.Driver[*sql.Tx]) error {
	files, err := migrationsFor(dialect)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, pool, files)
	if err != nil {
		return err
	}
	current, latest, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > latest {
		return fmt.Errorf("it was written by a newer Fountain (schema %d; this one knows %d): upgrade this binary", current, latest)
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	migrator, err := rivermigrate.New(jobs, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

// migrationsFor merges the shared migrations with one store's own.
func migrationsFor(dialect goose.Dialect) (fs.FS, error) {
	own := "postgres"
	if dialect == goose.DialectSQLite3 {
		own = "sqlite"
	}
	merged := fstest.MapFS{}
	for _, pattern := range []string{"migrations/*.sql", "migrations/" + own + "/*.sql"} {
		names, err := fs.Glob(migrationFiles, pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			text, err := migrationFiles.ReadFile(name)
			if err != nil {
				return nil, err
			}
			if dialect == goose.DialectSQLite3 {
				text = bytes.ReplaceAll(text,
					[]byte("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"), []byte("INTEGER PRIMARY KEY AUTOINCREMENT"))
			}
			merged[path.Base(name)] = &fstest.MapFile{Data: text}
		}
	}
	return merged, nil
}
