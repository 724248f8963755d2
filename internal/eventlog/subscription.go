package eventlog

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
)

// tailBytes bounds the events that are kept in memory for one topic's subscribers.
const tailBytes = 1 << 20

// topic is a conversation or a tenant that has subscribers.
type topic struct {
	mu          sync.Mutex
	subscribers map[*Subscription]struct{}
	tail        []*Event
	size        int
	dropped     int64 // the id of the last event that left the tail
	last        int64 // the id of the last event that was published
	// version rises when the store may have events that the tail lacks.
	version int
}

func (e *Event) cost() int {
	const overhead = 256
	return len(e.Data) + overhead
}

func (t *topic) publish(events []*Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	slowest := int64(math.MaxInt64)
	for s := range t.subscribers {
		slowest = min(slowest, s.cursor)
		s.wakeUp()
	}
	for _, e := range events {
		t.size += e.cost()
	}
	t.tail, t.last = append(t.tail, events...), events[len(events)-1].ID
	for len(t.tail) > 0 && (t.size > tailBytes || t.tail[0].ID <= slowest) {
		t.dropped, t.size = t.tail[0].ID, t.size-t.tail[0].cost()
		t.tail[0], t.tail = nil, t.tail[1:]
	}
}

// outdate sends the subscribers, if there are any, to the store.
func (t *topic) outdate() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.version++
	for s := range t.subscribers {
		s.wakeUp()
	}
}

func (t *topic) signal(name string) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range t.subscribers {
		if !slices.Contains(s.signals, name) {
			s.signals = append(s.signals, name)
		}
		s.wakeUp()
	}
}

// Subscription follows the events that a Query chooses. One goroutine uses it.
type Subscription struct {
	log   *Log
	query Query
	key   string
	topic *topic
	wake  chan struct{}
	// replayed is set once it has read all that was stored before it began.
	replayed bool
	version  int // of the topic, when it last read the store to its end
	batch    []*Event

	// Guarded by the topic's lock.
	cursor  int64
	signals []string
}

// Follow returns a subscription that starts after q.After. The caller closes it.
func (l *Log) Follow(q Query) *Subscription {
	s := &Subscription{log: l, query: q, key: cmp.Or(q.ConversationID, q.UserID), cursor: q.After, wake: make(chan struct{}, 1)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.topic = l.topics[s.key]; s.topic == nil {
		s.topic = &topic{subscribers: map[*Subscription]struct{}{}}
		l.topics[s.key] = s.topic
	}
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	s.topic.subscribers[s] = struct{}{}
	return s
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	if delete(s.topic.subscribers, s); len(s.topic.subscribers) == 0 {
		delete(s.log.topics, s.key)
	}
}

// Wake receives when Next or Signals may have something new.
func (s *Subscription) Wake() <-chan struct{} { return s.wake }

func (s *Subscription) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Signals returns the signals since it was last called. Every event that came
// before them is ready for Next.
func (s *Subscription) Signals() []string {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	signals := s.signals
	s.signals = nil
	return signals
}

// Next returns the events that are ready, without waiting, and whether more are.
// The slice is valid until the next call.
func (s *Subscription) Next(ctx context.Context) (events []*Event, more bool, err error) {
	t := s.topic
	t.mu.Lock()
	if s.replayed && s.version == t.version && s.cursor >= t.dropped {
		defer t.mu.Unlock()
		return s.readTail(), false, nil
	}
	query, published, version := s.query, t.last, t.version
	query.After = s.cursor
	t.mu.Unlock()

	if events, more, err = s.log.Page(ctx, query); err != nil {
		return nil, false, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(events) > 0 {
		s.cursor = events[len(events)-1].ID
	}
	if !more {
		// The read also passed over any events of other streams up to here.
		s.cursor, s.replayed, s.version = max(s.cursor, published), true, version
	}
	return events, more, nil
}

func (s *Subscription) readTail() []*Event {
	clear(s.batch)
	s.batch = s.batch[:0]
	tail := s.topic.tail
	first, _ := slices.BinarySearchFunc(tail, s.cursor, func(e *Event, cursor int64) int {
		if e.ID <= cursor {
			return -1
		}
		return 1
	})
	for _, e := range tail[first:] {
		if s.query.wants(e.Stream) {
			s.batch = append(s.batch, e)
		}
	}
	s.cursor = max(s.cursor, s.topic.last)
	return s.batch
}
