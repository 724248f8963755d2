package guest

import (
	"errors"
	"os"
	"slices"
	"sync"
)

// stdin queues writes to a process, and drops repeats.
type stdin struct {
	mu      sync.Mutex
	pipe    *os.File // nil once the process is gone
	ids     []string
	queue   [][]byte
	queued  int
	feeding bool
}

func (s *stdin) open(pipe *os.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pipe = pipe
}

func (s *stdin) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.pipe.Close()
	s.pipe, s.queue = nil, nil
}

func (s *stdin) accepted() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ids)
}

// write never takes a write with an empty id for a repeat.
func (s *stdin) write(id string, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pipe == nil || slices.Contains(s.ids, id) {
		return nil
	}
	if s.queued+len(data) > 2*MaxWrite {
		return errors.New("the process is not reading its input")
	}
	if id != "" {
		s.ids = append(s.ids[max(0, len(s.ids)+1-rememberedWrites):], id)
	}
	s.queue = append(s.queue, data)
	s.queued += len(data)
	if !s.feeding {
		s.feeding = true
		go s.feed()
	}
	return nil
}

func (s *stdin) feed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		pipe, data := s.pipe, s.queue[0]
		s.queue[0], s.queue = nil, s.queue[1:]
		s.mu.Unlock()
		_, _ = pipe.Write(data) // a process may close its input
		s.mu.Lock()
		s.queued -= len(data)
	}
	s.feeding = false
}
