package guest

import (
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"sync"
)

// maxSpool bounds the unacknowledged output of one process.
const maxSpool = 8 << 20

// spool holds a process's numbered output until it is acknowledged.
type spool struct {
	mu      sync.Mutex
	changed sync.Cond
	frames  []Frame // those after acked
	acked   uint64
	cost    int
	reader  *spoolReader
	// exiting raises the bound, for what is left in a dead process's pipes.
	exiting, finished, dropped bool
}

func newSpool() *spool {
	s := &spool{}
	s.changed.L = &s.mu
	return s
}

// add keeps data, and first waits while the spool is full.
func (s *spool) add(kind FrameKind, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for (s.cost >= 2*maxSpool || s.cost >= maxSpool && !s.exiting) && !s.dropped {
		s.changed.Wait()
	}
	s.push(Frame{Kind: kind, Data: data})
}

// interject adds a message of the guest's own, without waiting.
func (s *spool) interject(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cost < 2*maxSpool {
		s.push(Frame{Kind: Stderr, Data: []byte(message[:min(len(message), maxFrame)])})
	}
}

func (s *spool) finish(code int) {
	s.update(func() {
		s.push(Frame{Kind: Exit, Code: code})
		s.finished = true
	})
}

func (s *spool) unbound() { s.update(func() { s.exiting = true }) }

func (s *spool) drop() { s.update(func() { s.dropped, s.frames, s.reader = true, nil, nil }) }

func (s *spool) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *spool) last() uint64 { return s.acked + uint64(len(s.frames)) }

func (s *spool) push(frame Frame) {
	if s.finished || s.dropped {
		return
	}
	frame.Seq = s.last() + 1
	s.frames = append(s.frames, frame)
	s.cost += frame.cost()
	s.changed.Broadcast()
}

// ack drops the frames up to seq, and reports whether the Exit frame is gone.
func (s *spool) ack(seq uint64) (done bool) {
	s.update(func() {
		if seq > s.acked && seq <= s.last() {
			gone := s.frames[:seq-s.acked]
			for _, frame := range gone {
				s.cost -= frame.cost()
			}
			clear(gone)
			s.frames, s.acked = s.frames[len(gone):], seq
		}
		done = s.finished && len(s.frames) == 0
	})
	return done
}

// spoolReader is the one attachment that a spool feeds.
type spoolReader struct {
	spool *spool
	after uint64
}

func (s *spool) attach(after uint64) (reader *spoolReader, err error) {
	s.update(func() {
		switch {
		case s.dropped:
			err = ErrNoProcess
		case after < s.acked || after > s.last():
			err = fmt.Errorf("cannot attach after frame %d: frames up to %d are acknowledged, and the last is %d", after, s.acked, s.last())
		default:
			reader = &spoolReader{s, after}
			s.reader = reader
		}
	})
	return reader, err
}

func (r *spoolReader) detach() {
	r.spool.update(func() {
		if r.spool.reader == r {
			r.spool.reader = nil
		}
	})
}

// copyTo sends frames as they come, until the reader is detached.
func (r *spoolReader) copyTo(w io.Writer) {
	for batch := r.next(nil); batch != nil; batch = r.next(batch[:0]) {
		if _, err := w.Write(batch); err != nil {
			return
		}
	}
}

func (r *spoolReader) next(batch []byte) []byte {
	s := r.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.reader == r && r.after == s.last() {
		s.changed.Wait()
	}
	if s.reader != r || r.after < s.acked {
		return nil
	}
	for _, frame := range s.frames[r.after-s.acked:] {
		batch, r.after = appendFrame(batch, frame), frame.Seq
		if len(batch) >= maxFrame {
			break
		}
	}
	return batch
}

func readAcks(r io.Reader) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		var ack [8]byte
		for {
			if _, err := io.ReadFull(r, ack[:]); err != nil || !yield(binary.BigEndian.Uint64(ack[:])) {
				return
			}
		}
	}
}
