package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"fountain/internal/keeper"
	"fountain/internal/store/db"
)

// workHint says that another node has poked a key whose work runs here.
const workHint = "work"

// Exclusive returns what makes a keeper's work run on one node at a time, for each key.
func (n *Node) Exclusive(conn db.DBTX) func(key string, work keeper.Work) keeper.Work {
	if !n.Clustered() {
		return nil
	}
	var running sync.Map // by key, the pokes of the work
	n.On(workHint, func(key, _ string) {
		if pokes, ok := running.Load(key); ok {
			signal(pokes.(chan struct{}))
		}
	})
	return func(key string, work keeper.Work) keeper.Work {
		key = fmt.Sprintf("%.16x", sha256.Sum256([]byte(key))) // one word, which names no account
		return func(ctx context.Context, local <-chan struct{}) error {
			pokes := make(chan struct{}, 1)
			running.Store(key, pokes)
			defer running.Delete(key)
			if err := n.lock(ctx, conn, key, local); err != nil {
				return err
			}
			for {
				if err := n.whileHeld(ctx, work, local, pokes); err != nil || len(pokes) == 0 {
					return errors.Join(err, n.unlock(ctx, conn, key))
				}
				<-pokes // it came as the work was returning
			}
		}
	}
}

func (n *Node) lock(ctx context.Context, conn db.DBTX, key string, pokes <-chan struct{}) error {
	for poked := true; ; {
		result, err := conn.ExecContext(ctx, `INSERT INTO node_locks (key, boot) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET boot = $2
WHERE node_locks.boot = $2 OR NOT EXISTS (SELECT 1 FROM nodes WHERE boot = node_locks.boot AND (expires_at >= `+nowSQL+` OR NOT $3))`,
			key, n.boot, n.steady.Load())
		if err != nil {
			return err
		}
		if taken, err := result.RowsAffected(); err != nil || taken > 0 {
			return err
		}
		if poked {
			n.Tell(workHint, key, "")
		}
		select {
		case <-pokes:
			poked = true
		case <-time.After(renewEvery):
			poked = false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (n *Node) unlock(ctx context.Context, conn db.DBTX, key string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	_, err := conn.ExecContext(ctx, `DELETE FROM node_locks WHERE key = $1 AND boot = $2`, key, n.boot)
	return err
}

var errLapsed = errors.New("this node's lease has run out")

// whileHeld runs work, and ends it if the lease does, since another node may then take its lock.
func (n *Node) whileHeld(ctx context.Context, work keeper.Work, local <-chan struct{}, pokes chan struct{}) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for tick := time.Tick(retryAfter); n.Holds(); {
			select {
			case <-local:
				signal(pokes)
			case <-tick:
			case <-ctx.Done():
				return
			}
		}
		cancel(errLapsed)
	})
	err := work(ctx, pokes)
	if cancel(nil); errors.Is(context.Cause(ctx), errLapsed) {
		err = errLapsed
	}
	watching.Wait()
	return err
}
