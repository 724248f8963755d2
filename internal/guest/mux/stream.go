package mux

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// Stream is a net.Conn inside a session. The session's lock guards its fields.
type Stream struct {
	session *Session
	id      uint32
	changed sync.Cond

	inbox    *bytes.Buffer // nil when empty
	consumed int           // read, and not yet credited back to the peer
	credit   int           // what the peer will still accept

	readEOF, wroteEOF, peerClosed, closed bool
	readDeadline, writeDeadline           deadline
}

func (s *Stream) receive(k kind, payload []byte) error {
	defer s.changed.Broadcast()
	switch {
	case k == kindData && len(payload) > 0:
		if s.buffered()+s.consumed+len(payload) > window {
			return errors.New("stream window exceeded")
		}
		if s.inbox == nil {
			s.inbox = buffers.Get().(*bytes.Buffer)
		}
		s.inbox.Write(payload)
	case k == kindCredit && len(payload) == 4:
		s.credit = min(window, s.credit+int(min(binary.BigEndian.Uint32(payload), window)))
	case k == kindEOF:
		s.readEOF = true
	case k == kindClose:
		s.readEOF, s.peerClosed = true, true
	default:
		return errors.New("malformed frame")
	}
	return nil
}

func (s *Stream) buffered() int {
	if s.inbox == nil {
		return 0
	}
	return s.inbox.Len()
}

// Buffered is how many bytes Read can return without waiting.
func (s *Stream) Buffered() int {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	return s.buffered()
}

// Wait blocks until Read would not, or until cancel says to give up. Call Wake
// after cancel's answer changes.
func (s *Stream) Wait(cancel func() error) error {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	for s.inbox == nil && !s.readEOF && !s.closed && s.session.err == nil {
		if err := cancel(); err != nil {
			return err
		}
		s.changed.Wait()
	}
	return nil
}

// Wake makes blocked calls check their conditions again.
func (s *Stream) Wake() {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	s.wake()
}

func (s *Stream) wake() {
	s.changed.Broadcast()
	s.session.room.Broadcast()
}

func (s *Stream) Read(p []byte) (int, error) {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	for {
		switch {
		case s.closed:
			return 0, net.ErrClosed
		case s.readDeadline.passed():
			return 0, os.ErrDeadlineExceeded
		case s.inbox != nil:
			return s.consume(p), nil
		case s.readEOF:
			return 0, io.EOF
		case s.session.err != nil:
			return 0, s.session.err
		}
		s.changed.Wait()
	}
}

func (s *Stream) consume(p []byte) int {
	n := copy(p, s.inbox.Next(len(p)))
	if s.inbox.Len() == 0 {
		recycle(s.inbox)
		s.inbox = nil
	}
	if s.consumed += n; s.consumed >= window/4 {
		s.session.send(kindCredit, s.id, binary.BigEndian.AppendUint32(nil, uint32(s.consumed)))
		s.consumed = 0
	}
	return n
}

func (s *Stream) Write(p []byte) (int, error) {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	written := 0
	for written < len(p) {
		switch {
		case s.session.err != nil:
			return written, s.session.err
		case s.closed:
			return written, net.ErrClosed
		case s.wroteEOF || s.peerClosed:
			return written, io.ErrClosedPipe
		case s.writeDeadline.passed():
			return written, os.ErrDeadlineExceeded
		case s.credit == 0:
			s.changed.Wait()
		case s.session.queue != nil && s.session.queue.Len() > queueSoft:
			s.session.room.Wait()
		default:
			n := min(len(p)-written, s.credit, maxPayload)
			s.session.send(kindData, s.id, p[written:written+n])
			s.credit -= n
			written += n
		}
	}
	return written, nil
}

// CloseWrite gives the peer an end of file, and leaves reading open.
func (s *Stream) CloseWrite() error {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	if !s.wroteEOF && !s.closed {
		s.wroteEOF = true
		s.session.send(kindEOF, s.id, nil)
	}
	return nil
}

// Close ends both directions. The peer can still read what was written.
func (s *Stream) Close() error {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed, s.inbox = true, nil
	s.readDeadline.set(time.Time{}, nil)
	s.writeDeadline.set(time.Time{}, nil)
	delete(s.session.streams, s.id)
	if !s.session.isLocal(s.id) {
		s.session.accepted--
	}
	if !s.peerClosed {
		s.session.send(kindClose, s.id, nil)
	}
	s.wake()
	return nil
}

// SetDeadline implements net.Conn.
func (s *Stream) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

// SetReadDeadline implements net.Conn.
func (s *Stream) SetReadDeadline(t time.Time) error { return s.setDeadline(&s.readDeadline, t) }

// SetWriteDeadline implements net.Conn.
func (s *Stream) SetWriteDeadline(t time.Time) error { return s.setDeadline(&s.writeDeadline, t) }

func (s *Stream) setDeadline(d *deadline, t time.Time) error {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	d.set(t, s.Wake)
	return nil
}

// LocalAddr implements net.Conn. A stream has no address of its own.
func (s *Stream) LocalAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

// RemoteAddr implements net.Conn.
func (s *Stream) RemoteAddr() net.Addr { return s.LocalAddr() }

type deadline struct {
	at    time.Time
	timer *time.Timer
}

func (d *deadline) passed() bool { return !d.at.IsZero() && !time.Now().Before(d.at) }

func (d *deadline) set(at time.Time, wake func()) {
	if d.timer != nil {
		d.timer.Stop()
	}
	d.at, d.timer = at, nil
	if !at.IsZero() {
		d.timer = time.AfterFunc(time.Until(at), wake)
	}
}

// PeerClosed reports whether the peer has closed both directions.
func (s *Stream) PeerClosed() bool {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	return s.peerClosed
}

// AwaitClose returns once either end has closed the stream, or the session has ended.
func (s *Stream) AwaitClose() {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	for !s.peerClosed && !s.closed && s.session.err == nil {
		s.changed.Wait()
	}
}
