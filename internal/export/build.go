package export

import (
	"bufio"
	"compress/gzip"
	"context"
	"time"

	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const partBytes = 256 << 10

// building keeps exports from taking every core.
var building = make(chan struct{}, 1)

// Resume builds the exports that are pending, and deletes those that have expired.
func (s *Service) Resume(ctx context.Context) error {
	tenants, err := s.Store.Read().ListExportsNeedingWork(ctx, db.Now())
	for _, userID := range tenants {
		s.poke(userID)
	}
	return err
}

func (s *Service) poke(userID string) {
	s.Background.Poke("export "+userID, func(ctx context.Context, _ <-chan struct{}) error { return s.tend(ctx, userID) })
}

// tend is the only writer of an account's parts.
func (s *Service) tend(ctx context.Context, userID string) error {
	row, err := store.IgnoreNoRows(s.Store.Read().GetExport(ctx, userID))
	if err != nil || row.ID == "" || row.ExpiresAt > db.Now() {
		return err
	}
	if err := s.deleteParts(ctx, userID); err != nil {
		return err
	}
	if row.Status != pending {
		return s.Store.Write(ctx, userID, func(tx *store.Tx) error {
			return tx.DeleteExport(ctx, db.DeleteExportParams{UserID: userID, ID: row.ID})
		})
	}
	size, err := s.build(ctx, row)
	if row.Status, row.ByteSize = completed, &size; err != nil {
		if ctx.Err() == nil && !fault.Is(err, fault.NotFound) {
			s.Log.Error("an export failed", "user_id", userID, "error", err)
		}
		row.Status, row.ByteSize = failed, nil
		if err := s.deleteParts(ctx, userID); err != nil || ctx.Err() != nil {
			return err
		}
	}
	row.ExpiresAt, row.UpdatedAt = db.Now().Add(lifetime), db.Now()
	err = s.writeIfCurrent(ctx, row, func(tx *store.Tx) error {
		if err := tx.PutExport(ctx, db.PutExportParams(row)); err != nil {
			return err
		}
		return record(ctx, tx, row, row.Status)
	})
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	return err
}

func (s *Service) deleteParts(ctx context.Context, userID string) error {
	return s.Store.WriteUntilDone(ctx, userID, func(tx *store.Tx) (int64, error) { return tx.DeleteSomeExportParts(ctx, userID) })
}

// writeIfCurrent refuses, with "not found", once the export is replaced or its account deleted.
func (s *Service) writeIfCurrent(ctx context.Context, row db.Export, change func(*store.Tx) error) error {
	return s.Store.Write(ctx, row.UserID, func(tx *store.Tx) error {
		if _, err := tx.GetUser(ctx, row.UserID); err != nil {
			return store.OrMissing(err, "account")
		}
		if _, err := get(ctx, tx.Queries, row.UserID, row.ID); err != nil {
			return err
		}
		return change(tx)
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (s *Service) build(ctx context.Context, row db.Export) (size int64, err error) {
	select {
	case building <- struct{}{}:
		defer func() { <-building }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	cipher, err := s.Keyring.Cipher(ctx, s.Store.Read(), row.UserID)
	if err != nil {
		return 0, err
	}
	parts := bufio.NewWriterSize(writerFunc(func(piece []byte) (int, error) {
		size += int64(len(piece))
		part := db.InsertExportPartParams{UserID: row.UserID, ExportID: row.ID, Sealed: cipher.Seal(piece, partLabel(row))}
		return len(piece), s.writeIfCurrent(ctx, row, func(tx *store.Tx) error { return tx.InsertExportPart(ctx, part) })
	}), partBytes)
	zipped, _ := gzip.NewWriterLevel(parts, gzip.BestSpeed) // the level is valid
	text := bufio.NewWriter(zipped)

	document := Object{Base: map[string]any{
		"format": "fountain.account-export", "version": 1, "generated_at": time.Now().UTC().Truncate(time.Second),
		"notes": "Secrets, keys and credentials are named, but their values are never exported. Sandboxes' files are not included.",
	}}
	for _, section := range s.Sections {
		document.More = append(document.More, Member{section.Key, func() (any, error) { return section.Read(ctx, s.Store.Read(), row.UserID) }})
	}
	for _, step := range []func() error{func() error { return encode(text, document) }, text.Flush, zipped.Close, parts.Flush} {
		if err := step(); err != nil {
			return 0, err
		}
	}
	return size, nil
}
