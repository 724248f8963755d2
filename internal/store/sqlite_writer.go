package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"modernc.org/sqlite"
)

// groupTime bounds how long the first caller in a group waits for later ones to run.
const groupTime = 2 * time.Millisecond

var errClosed = errors.New("the database is closed")

// groupWriter is SQLite's one writer. Callers that arrive while it is busy
// share the next commit, and so one fsync; each has a savepoint of its own.
type groupWriter struct {
	pool       *sql.DB
	statements *statements
	requests   chan *writeRequest
	stop       func()
	stopping   chan struct{}
}

type writeRequest struct {
	fn   func(*Tx) error
	tx   *Tx
	err  error
	done chan struct{}
}

func startGroupWriter(pool *sql.DB) *groupWriter {
	w := &groupWriter{
		pool:       pool,
		statements: &statements{pool: pool},
		requests:   make(chan *writeRequest),
		stopping:   make(chan struct{}),
	}
	var running sync.WaitGroup
	running.Go(w.run)
	w.stop = sync.OnceFunc(func() {
		close(w.stopping)
		running.Wait()
	})
	return w
}

func (w *groupWriter) write(ctx context.Context, _ string, fn func(*Tx) error) error {
	request := &writeRequest{fn: fn, done: make(chan struct{})}
	select {
	case w.requests <- request:
		<-request.done
		return request.err
	case <-ctx.Done():
		return ctx.Err()
	case <-w.stopping:
		return errClosed
	}
}

func (w *groupWriter) run() {
	for {
		select {
		case first := <-w.requests:
			w.serve(first)
		case <-w.stopping:
			return
		}
	}
}

func (w *groupWriter) serve(first *writeRequest) {
	conn := &txStatements{shared: w.statements, bound: map[string]*sql.Stmt{}}
	group, err := w.commit(conn, first)
	for _, request := range group {
		if request.err == nil {
			if request.err = err; err == nil {
				request.tx.committed()
			}
		}
		close(request.done)
	}
	conn.prepareMissed()
}

// commit runs first, and those who queue up behind it, in one transaction. Its
// error fails them all.
func (w *groupWriter) commit(conn *txStatements, first *writeRequest) (group []*writeRequest, err error) {
	ctx := context.Background()
	group = []*writeRequest{first}
	if conn.tx, err = w.pool.BeginTx(ctx, nil); err != nil {
		return group, err
	}
	defer func() { _ = conn.tx.Rollback() }() // does nothing after Commit

	// The first caller needs no savepoint: if it fails, nobody else has run yet.
	started := time.Now()
	first.tx = newTx(conn.tx, conn)
	if first.err = first.fn(first.tx); first.err != nil {
		return group, nil
	}
	for time.Since(started) < groupTime {
		select {
		case next := <-w.requests:
			group = append(group, next)
			if err := runInSavepoint(ctx, conn, next); err != nil {
				return group, groupFailure(err, next.err)
			}
		default:
			return group, conn.tx.Commit()
		}
	}
	return group, conn.tx.Commit()
}

func runInSavepoint(ctx context.Context, conn *txStatements, request *writeRequest) error {
	if _, err := conn.ExecContext(ctx, "SAVEPOINT caller"); err != nil {
		return err
	}
	request.tx = newTx(conn.tx, conn)
	if request.err = request.fn(request.tx); request.err != nil {
		if _, err := conn.ExecContext(ctx, "ROLLBACK TO caller"); err != nil {
			return err
		}
	}
	_, err := conn.ExecContext(ctx, "RELEASE caller")
	return err
}

// groupFailure explains a broken savepoint. SQLite abandons the whole
// transaction on a full disk; the caller that hit it has the real cause.
func groupFailure(savepoint, caller error) error {
	if cause, ok := errors.AsType[*sqlite.Error](caller); ok {
		return cause
	}
	return savepoint
}
