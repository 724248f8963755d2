// Package export gives an account a copy of its data, as gzipped JSON.
//
// The file is written and read a piece at a time, so its size costs no memory.
// The pieces rest in the database, sealed with the tenant's key.
package export

import (
	"context"
	"io"
	"log/slog"
	"math"
	"time"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/keeper"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	pending   = "pending"
	completed = "completed"
	failed    = "failed"

	interval = time.Hour
	lifetime = 24 * time.Hour
)

// Service builds and serves exports.
type Service struct {
	Store      *store.Store
	Keyring    *secret.Keyring
	Background *keeper.Group
	Log        *slog.Logger
	// Sections are the file's top-level keys, in order.
	Sections []Section
}

// Request begins an export, which replaces the account's last one.
func (s *Service) Request(ctx context.Context, tx *store.Tx, userID string) (client.Export, error) {
	last, err := store.IgnoreNoRows(tx.GetExport(ctx, userID))
	if err != nil {
		return client.Export{}, err
	}
	if wait := time.Until(last.InsertedAt.Add(interval).Time()); wait > 0 && last.Status != failed {
		seconds := int(math.Ceil(wait.Seconds()))
		return client.Export{}, fault.New(fault.TooMany, "rate_limited", "An account may ask for one export an hour. Download the last one, or try again in %d s.", seconds).
			With("retry_after", seconds).With("retry_after_seconds", seconds).After(wait)
	}
	row := db.Export{UserID: userID, ID: uuid.NewString(), Status: pending, InsertedAt: db.Now(), UpdatedAt: db.Now()}
	if err := tx.PutExport(ctx, db.PutExportParams(row)); err != nil {
		return client.Export{}, err
	}
	tx.AfterCommit(func() { s.poke(userID) })
	return describe(row), record(ctx, tx, row, "requested")
}

func record(ctx context.Context, tx *store.Tx, row db.Export, verb string) error {
	return audit.Record(ctx, tx, audit.Entry{UserID: row.UserID, Action: "account.export_" + verb, ResourceType: "export", ResourceID: row.ID})
}

// List returns the account's export, if it has one.
func List(ctx context.Context, q *db.Queries, userID string) ([]client.Export, error) {
	row, err := q.GetExport(ctx, userID)
	if store.IsNoRows(err) {
		return []client.Export{}, nil
	}
	return []client.Export{describe(row)}, err
}

func get(ctx context.Context, q *db.Queries, userID, id string) (db.Export, error) {
	row, err := store.IgnoreNoRows(q.GetExport(ctx, userID))
	if err == nil && row.ID != id {
		err = fault.Missing("Export")
	}
	return row, err
}

// Get reads an export.
func Get(ctx context.Context, q *db.Queries, userID, id string) (client.Export, error) {
	row, err := get(ctx, q, userID, id)
	return describe(row), err
}

func describe(row db.Export) client.Export {
	shown := client.Export{
		ID: row.ID, Status: row.Status, ByteSize: row.ByteSize, ExpiresAt: row.ExpiresAt.SecondsOrNil(),
		Downloadable: row.Status == completed && row.ExpiresAt > db.Now(), InsertedAt: row.InsertedAt.Seconds(), UpdatedAt: row.UpdatedAt.Seconds(),
	}
	if row.Status == failed {
		shown.Error = new("The export could not be built, and the server's log has the cause. You may ask again now.")
	}
	return shown
}

// Download records that an export is being fetched, and returns what writes its file.
func (s *Service) Download(ctx context.Context, tx *store.Tx, userID, id string) (client.Export, func(io.Writer) error, error) {
	row, err := get(ctx, tx.Queries, userID, id)
	if err == nil && !describe(row).Downloadable {
		err = fault.New(fault.NotFound, "not_found", "This export is not ready, or has expired. Its downloadable field tells.")
	}
	if err == nil {
		err = record(ctx, tx, row, "downloaded")
	}
	return describe(row), func(w io.Writer) error { return s.copyTo(ctx, w, row) }, err
}

func (s *Service) copyTo(ctx context.Context, w io.Writer, row db.Export) error {
	cipher, err := s.Keyring.Cipher(ctx, s.Store.Read(), row.UserID)
	if err != nil {
		return err
	}
	var part db.NextExportPartRow
	for left := *row.ByteSize; left > 0; {
		if part, err = s.Store.Read().NextExportPart(ctx, db.NextExportPartParams{UserID: row.UserID, ExportID: row.ID, ID: part.ID}); err != nil {
			return err
		}
		piece, err := cipher.Open(part.Sealed, partLabel(row))
		if err != nil {
			return err
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
		left -= int64(len(piece))
	}
	return nil
}

func partLabel(row db.Export) string { return "export " + row.ID }
