package egress

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"fountain/internal/store"
	"fountain/internal/store/db"
)

// logEntry is one request, or one connection that the broker did not look into. It never holds a query or a body.
type logEntry struct {
	started                     time.Time
	method, host, path, service string
	keys                        []string
	status                      int
	err                         error
}

const (
	// flushDelay gathers a burst of requests into one commit, off their path.
	flushDelay = 250 * time.Millisecond
	// maxPending bounds what one sandbox can make the store write in that time.
	maxPending    = 250
	maxFieldBytes = 1000
)

type logSource struct{ userID, sandboxID string }

type pendingRows struct {
	rows    []db.InsertEgressRowParams
	dropped int
}

// requestLog stores entries in batches.
type requestLog struct {
	store  *store.Store
	logger *slog.Logger
	// flushing is held while a batch is written, so that a reader can wait for it.
	flushing sync.Mutex

	mu      sync.Mutex
	pending map[logSource]*pendingRows
	timer   *time.Timer
	closed  bool
}

func newRequestLog(s *store.Store, logger *slog.Logger) *requestLog {
	return &requestLog{store: s, logger: logger, pending: map[logSource]*pendingRows{}}
}

func (l *requestLog) add(scope Scope, entry logEntry, secrets mask) {
	clean := func(text string) string {
		text = secrets.text(text)
		return db.Text(text[:min(len(text), maxFieldBytes)])
	}
	row := db.InsertEgressRowParams{
		UserID: scope.UserID, Method: clean(entry.method), Host: clean(entry.host), Path: clean(entry.path), Service: db.Null(entry.service),
		CredentialKeys: strings.Join(slices.Compact(slices.Sorted(slices.Values(entry.keys))), " "),
		LatencyMs:      time.Since(entry.started).Milliseconds(), StartedAt: db.At(entry.started),
	}
	if entry.status != 0 {
		row.Status = new(int64(entry.status))
	}
	if entry.err != nil {
		row.Error = new(clean(entry.err.Error()))
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if len(l.pending) == 0 {
		l.timer = time.AfterFunc(flushDelay, l.flush)
	}
	source := logSource{scope.UserID, scope.SandboxID}
	if l.pending[source] == nil {
		l.pending[source] = &pendingRows{}
	}
	if pending := l.pending[source]; len(pending.rows) < maxPending {
		pending.rows = append(pending.rows, row)
	} else {
		pending.dropped++
	}
}

// flush returns when every entry added before it is stored.
func (l *requestLog) flush() {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	batch := l.pending
	l.pending = map[logSource]*pendingRows{}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	// Written together, the sandboxes' rows share a commit.
	var group errgroup.Group
	group.SetLimit(4)
	for source, pending := range batch {
		group.Go(func() error {
			return l.store.Write(ctx, source.userID, func(tx *store.Tx) error { return pending.insert(ctx, tx, source) })
		})
	}
	if err := group.Wait(); err != nil {
		l.logger.Error("store the egress log", "error", err)
	}
}

func (l *requestLog) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.flush()
}

// insert files the rows under the sandbox's most recently active conversation, and any other
// that is mid-turn: a connection does not say which process made it.
func (p *pendingRows) insert(ctx context.Context, tx *store.Tx, source logSource) error {
	recent, err := tx.ListEgressOwners(ctx, db.ListEgressOwnersParams{UserID: source.userID, SandboxID: source.sandboxID})
	if err != nil {
		return err
	}
	rows := p.rows
	if p.dropped > 0 {
		reason := fmt.Sprintf("%d more requests came too fast to be logged", p.dropped)
		rows = append(rows, db.InsertEgressRowParams{UserID: source.userID, Error: &reason, StartedAt: db.Now()})
	}
	for i, conversation := range recent {
		if i > 0 && conversation.Status != "running" {
			continue
		}
		for _, row := range rows {
			row.ConversationID = conversation.ID
			if err := tx.InsertEgressRow(ctx, row); err != nil {
				return err
			}
		}
	}
	return nil
}
