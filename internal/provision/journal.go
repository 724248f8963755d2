package provision

import (
	"context"
	"io"
	"sync"

	"fountain/internal/eventlog"
	"fountain/internal/store/db"
)

// maxOutput bounds what one build adds to a transcript. Each event counts as at
// least eventCost, so that a trickle is bounded too.
const (
	maxOutput = 8 << 20
	eventCost = 64
)

// builds runs each build once, for everyone who asks for it meanwhile.
type builds struct {
	mu      sync.Mutex
	byName  map[string]*journal
	running sync.WaitGroup
}

// journal is a build's events so far, and then its result.
type journal struct {
	followers int // guarded by builds.mu
	cancel    context.CancelFunc

	mu      sync.Mutex
	events  []*eventlog.Event
	size    int
	changed chan struct{} // closed, and replaced, at each change
	ended   bool
	layer   db.Layer
	err     error
}

// join reports a build's events from its start, and returns its result. work runs
// only if no such build is under way, and is cancelled when nobody follows it.
func (b *builds) join(ctx context.Context, name string, report func(...*eventlog.Event) error, work func(context.Context, *journal) (db.Layer, error)) (db.Layer, error) {
	b.mu.Lock()
	j := b.byName[name]
	if j == nil {
		j = b.start(ctx, name, work)
	}
	j.followers++
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if j.followers--; j.followers == 0 {
			j.cancel()
			b.forget(name, j)
		}
	}()
	return j.follow(ctx, report)
}

func (b *builds) start(ctx context.Context, name string, work func(context.Context, *journal) (db.Layer, error)) *journal {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	j := &journal{cancel: cancel, changed: make(chan struct{})}
	if b.byName == nil {
		b.byName = map[string]*journal{}
	}
	b.byName[name] = j
	b.running.Go(func() {
		layer, err := work(ctx, j)
		b.mu.Lock()
		b.forget(name, j)
		b.mu.Unlock()
		j.update(func() { j.ended, j.layer, j.err = true, layer, err })
	})
	return j
}

func (b *builds) forget(name string, j *journal) {
	if b.byName[name] == j {
		delete(b.byName, name)
	}
}

func (j *journal) follow(ctx context.Context, report func(...*eventlog.Event) error) (db.Layer, error) {
	for reported := 0; ; {
		j.mu.Lock()
		events, changed, ended := j.events[reported:], j.changed, j.ended
		j.mu.Unlock()
		if err := report(events...); err != nil {
			return db.Layer{}, err
		}
		if reported += len(events); ended {
			return j.layer, j.err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return db.Layer{}, ctx.Err()
		}
	}
}

func (j *journal) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *journal) add(event *eventlog.Event) { j.update(func() { j.events = append(j.events, event) }) }

// output turns writes into a stage's output events. It hides no secrets.
func (j *journal) output(stage string) io.Writer { return stageWriter{j, stage} }

type stageWriter struct {
	*journal
	stage string
}

func (w stageWriter) Write(text []byte) (int, error) {
	w.update(func() {
		if w.size > maxOutput {
			return
		}
		data := string(text)
		if w.size += len(data) + eventCost; w.size > maxOutput {
			data = "\n[fountain] The rest of this step's output is not shown.\n"
		}
		w.events = append(w.events, &eventlog.Event{Stream: eventlog.Stdout, Stage: w.stage, Data: data})
	})
	return len(text), nil
}
