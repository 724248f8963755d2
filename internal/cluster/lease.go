package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// Lease is how long a node may be silent before the others take its sandboxes.
	Lease      = 8 * time.Second
	renewEvery = time.Second
	// settling is how long the others have to renew after the database was away.
	settling = 3 * time.Second
	// callTimeout ends a statement that a partition would leave hanging.
	callTimeout = 4 * time.Second
	retryAfter  = 250 * time.Millisecond
)

var errReplaced = errors.New("another server has started on a copy of this data directory; give each node its own")

// Join takes the lease, and returns once every live node knows that it is not alone.
func (n *Node) Join(ctx context.Context) error {
	if !n.Clustered() {
		return nil
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	n.stop = stop
	listening, known := make(chan struct{}), make(chan struct{})
	hear, l := sync.OnceFunc(func() { close(listening) }), &lease{Node: n, onKnown: sync.OnceFunc(func() { close(known) })}
	n.running.Go(func() { n.keepConnected(life, func(conn *pgx.Conn) error { return n.listen(life, conn, hear) }) })
	n.running.Go(func() {
		select {
		case <-listening:
			n.keepConnected(life, func(conn *pgx.Conn) error { return l.hold(life, conn) })
		case <-life.Done():
		}
	})
	select {
	case <-known:
		return nil
	case <-time.After(4 * Lease):
		return errors.New("could not join the other nodes: see the log")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Leave gives the lease up, so that the others take over at once.
func (n *Node) Leave(ctx context.Context) error {
	if n.stop == nil {
		return nil
	}
	n.stop()
	n.running.Wait()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := n.connect(ctx)
	if err == nil {
		defer conn.Close(ctx)
		if _, err = conn.Exec(ctx, `DELETE FROM nodes WHERE id = $1 AND boot = $2`, n.ID, n.boot); err == nil {
			n.Tell(resyncHint, "", "")
			err = n.flush(ctx, conn)
		}
	}
	if err != nil {
		n.Logger.Warn("the lease is left to run out", "error", err)
	}
	return nil
}

func (n *Node) connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := pgxpool.ParseConfig(n.DatabaseURL)
	if err != nil {
		return nil, errors.New("DATABASE_URL is not a PostgreSQL connection string")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return pgx.ConnectConfig(ctx, config.ConnConfig)
}

// keepConnected gives use a connection of its own, which no load on the pools delays, and another after each failure.
func (n *Node) keepConnected(ctx context.Context, use func(*pgx.Conn) error) {
	for said := ""; ; {
		conn, err := n.connect(ctx)
		if err == nil {
			err = use(conn)
			_ = conn.PgConn().Conn().Close() // a goodbye could hang
		}
		if ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			n.Logger.Warn("this node is out of touch with the others", "error", err)
		}
		select {
		case <-time.After(retryAfter):
		case <-ctx.Done():
			return
		}
	}
}

// lease is the state of the goroutine that renews it.
type lease struct {
	*Node
	onKnown func()
	// since is when the lease was last taken, as opposed to renewed.
	since time.Time
	// alive names the processes of the other nodes.
	alive []string
}

func (l *lease) hold(ctx context.Context, conn *pgx.Conn) error {
	// A renewal that a crash of the database undoes is made again, so none waits for the disk.
	_, err := conn.Exec(ctx, `SET synchronous_commit = off`)
	if err == nil {
		err = l.renew(ctx, conn)
	}
	if err == nil {
		l.Resync()
		_, err = conn.Exec(ctx, `DELETE FROM node_locks WHERE boot NOT IN (SELECT boot FROM nodes)`)
	}
	for tick := time.Tick(renewEvery); err == nil; {
		select {
		case <-tick:
			err = l.renew(ctx, conn)
		case <-l.recount:
			err = l.renew(ctx, conn)
		case <-l.wake:
			err = l.flush(ctx, conn)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (l *lease) renew(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	began, wasCrowded := time.Now(), l.crowded.Load()
	saved, err := conn.Exec(ctx, `INSERT INTO nodes (id, boot, url, shared, expires_at) VALUES ($1, $2, $3, $4, `+nowSQL+` + $5)
ON CONFLICT (id) DO UPDATE SET boot = $2, url = $3, shared = $4, expires_at = excluded.expires_at WHERE nodes.boot = $2 OR $6`,
		l.ID, l.boot, l.URL, wasCrowded, Lease.Microseconds(), l.since.IsZero())
	if err != nil {
		return err
	} else if saved.RowsAffected() == 0 {
		l.heldUntil.Store(nil)
		return errReplaced
	}
	// A node that has been silent for a day is not waited for.
	rows, _ := conn.Query(ctx, `SELECT boot, shared, expires_at >= `+nowSQL+` FROM nodes WHERE id <> $1 AND expires_at > `+nowSQL+` - $2 ORDER BY boot`,
		l.ID, (24 * time.Hour).Microseconds())
	others, err := pgx.CollectRows(rows, pgx.RowToStructByPos[peer])
	if err != nil {
		return fmt.Errorf("list the nodes: %w", err)
	}
	if len(others) > 0 && !l.crowded.Swap(true) {
		signal(l.recount) // to say so
	}
	lapsed := !l.Holds()
	if lapsed {
		l.since = began
	}
	l.steady.Store(time.Since(l.since) >= settling)
	l.heldUntil.Store(new(began.Add(Lease)))
	l.meet(others, lapsed)
	return nil
}

type peer struct {
	Boot         string
	Shared, Live bool
}

func (l *lease) meet(others []peer, lapsed bool) {
	var alive []string
	for _, other := range others {
		if other.Live || !l.steady.Load() {
			alive = append(alive, other.Boot)
		}
	}
	if lapsed || !slices.Equal(alive, l.alive) {
		l.alive = alive
		l.Resync()
	}
	if !slices.ContainsFunc(others, func(other peer) bool { return other.Live && !other.Shared }) {
		l.onKnown()
	}
}
