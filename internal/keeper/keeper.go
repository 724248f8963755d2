// Package keeper runs at most one goroutine for each key, on demand.
//
// It suits work that reads its orders from stored rows: whoever changes the
// rows pokes the key, and no poke is lost, whether the goroutine is busy,
// waiting, returning or not there.
package keeper

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 3 * time.Second
)

// Work runs until it has nothing left to do, and is run again if it fails.
// pokes receives when it should look at its rows again.
type Work func(ctx context.Context, pokes <-chan struct{}) error

// Group is a set of keys and their goroutines.
type Group struct {
	// Around, if set before the first poke, wraps all work.
	Around func(key string, work Work) Work

	ctx     context.Context
	cancel  context.CancelFunc
	log     *slog.Logger
	running sync.WaitGroup

	mu    sync.Mutex
	pokes map[string]chan struct{}
}

// New returns a Group whose work ends with ctx.
func New(ctx context.Context, log *slog.Logger) *Group {
	ctx, cancel := context.WithCancel(ctx)
	return &Group{ctx: ctx, cancel: cancel, log: log, pokes: map[string]chan struct{}{}}
}

// Poke wakes the key's goroutine, or starts one with work. It never blocks.
func (g *Group) Poke(key string, work Work) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if pokes, ok := g.pokes[key]; ok {
		select {
		case pokes <- struct{}{}:
		default:
		}
		return
	}
	if g.ctx.Err() == nil {
		pokes := make(chan struct{}, 1)
		g.pokes[key] = pokes
		g.running.Go(func() { g.keep(key, work, pokes) })
	}
}

// Stop cancels all work and waits for it.
func (g *Group) Stop() {
	g.mu.Lock()
	g.cancel()
	g.mu.Unlock()
	g.running.Wait()
}

func (g *Group) keep(key string, work Work, pokes chan struct{}) {
	if g.Around != nil {
		work = g.Around(key, work)
	}
	for wait := firstRetry; g.ctx.Err() == nil; {
		started := time.Now()
		err := work(g.ctx, pokes)
		if g.ctx.Err() != nil || (err == nil && g.release(key, pokes)) {
			return
		}
		if err == nil {
			continue
		}
		if time.Since(started) > time.Minute {
			wait = firstRetry
		}
		g.log.Warn("will retry", "id", key, "in", wait, "error", err)
		select {
		case <-time.After(wait):
		case <-pokes:
		case <-g.ctx.Done():
		}
		wait = min(2*wait, lastRetry)
	}
}

// release forgets the key, unless it was poked while its work was returning.
func (g *Group) release(key string, pokes chan struct{}) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-pokes:
		return false
	default:
		delete(g.pokes, key)
		return true
	}
}
