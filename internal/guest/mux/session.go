// Package mux carries many flow-controlled streams over one connection.
//
// A stream can be half-closed or closed outright, as TCP can, and over a Unix
// socket it can carry a file descriptor. The peer is not trusted: it can make a
// session hold at most MaxStreams windows of data, and one that breaks the
// protocol or stops reading loses the session. An idle session is one goroutine.
package mux

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

const (
	// MaxStreams is how many streams the peer may have open at once.
	MaxStreams = 512

	headerSize = 9 // kind, stream id, payload length
	maxPayload = 64 << 10
	window     = 256 << 10
	// Writers wait above queueSoft. Only replies that a peer provokes and does
	// not read can reach queueHard.
	queueSoft = 512 << 10
	queueHard = 4 << 20
)

type kind byte

const (
	kindOpen kind = iota + 1
	kindOpenWithFile
	kindData
	kindCredit
	kindEOF
	kindClose
)

// ErrClosed is wrapped by every error that the end of a session causes.
var ErrClosed = errors.New("the link to the sandbox is closed")

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Side tells the two ends of a session apart, so that their stream ids differ.
type Side uint32

// The two ends of a session.
const (
	Client Side = 1
	Server Side = 2
)

// Session is one end of a multiplexed connection.
type Session struct {
	conn *transport
	side Side
	done chan struct{}

	mu       sync.Mutex
	room     sync.Cond // the queue shrank
	err      error
	streams  map[uint32]*Stream
	nextID   uint32
	accepted int
	queue    *bytes.Buffer
	files    []*os.File
	flushing bool
}

// New prepares a session on conn. Nothing is read until Serve is called.
func New(conn io.ReadWriteCloser, side Side) *Session {
	s := &Session{
		conn:    newTransport(conn),
		side:    side,
		done:    make(chan struct{}),
		streams: map[uint32]*Stream{},
		nextID:  uint32(side),
	}
	s.room.L = &s.mu
	return s
}

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.done }

// CarriesFiles reports whether Open can pass a file to the peer.
func (s *Session) CarriesFiles() bool { return s.conn.unix != nil }

// Close ends the session and all its streams.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fail(ErrClosed)
}

// Open starts a stream without waiting for the peer. A file, if given, moves to
// the peer and is closed here.
func (s *Session) Open(file *os.File) (*Stream, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		closeFiles(file)
		return nil, s.err
	}
	stream := s.add(s.nextID)
	s.nextID += 2
	if file == nil {
		s.send(kindOpen, stream.id, nil)
	} else {
		s.files = append(s.files, file)
		s.send(kindOpenWithFile, stream.id, nil)
	}
	return stream, nil
}

// Serve reads the connection until the session ends. It calls handle, in a new
// goroutine, for each stream that the peer opens. The handler must close the
// stream, and the file if there is one.
func (s *Session) Serve(handle func(*Stream, *os.File)) {
	defer s.conn.dropFiles()
	reader := bufio.NewReaderSize(s.conn, 2048)
	var header [headerSize]byte
	for {
		_, err := io.ReadFull(reader, header[:])
		if err == nil {
			err = s.receive(reader, &header, handle)
		}
		if err != nil {
			s.mu.Lock()
			// The cause is flattened so that a lost link never reads as io.EOF.
			s.fail(fmt.Errorf("%w: %s", ErrClosed, err.Error()))
			s.mu.Unlock()
			return
		}
	}
}

func (s *Session) receive(reader io.Reader, header *[headerSize]byte, handle func(*Stream, *os.File)) error {
	id, size := binary.BigEndian.Uint32(header[1:]), int(min(binary.BigEndian.Uint32(header[5:]), maxPayload+1))
	if size > maxPayload {
		return errors.New("oversized frame")
	}
	scratch := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(scratch)
	scratch.Grow(size)
	payload := scratch.AvailableBuffer()[:size]
	if _, err := io.ReadFull(reader, payload); err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	k := kind(header[0])
	if k == kindOpen || k == kindOpenWithFile {
		return s.accept(id, k == kindOpenWithFile, handle)
	}
	if stream := s.streams[id]; stream != nil {
		return stream.receive(k, payload)
	}
	return nil // closed here while the frame was on its way
}

func (s *Session) accept(id uint32, withFile bool, handle func(*Stream, *os.File)) error {
	if s.isLocal(id) || s.streams[id] != nil {
		return errors.New("bad stream id")
	}
	var file *os.File
	if withFile {
		if file = s.conn.takeFile(); file == nil {
			return errors.New("a passed file is missing")
		}
	}
	if s.accepted >= MaxStreams {
		go closeFiles(file) // closing a peer's socket can linger
		s.send(kindClose, id, nil)
		return nil
	}
	s.accepted++
	go handle(s.add(id), file)
	return nil
}

func (s *Session) isLocal(id uint32) bool { return id%2 == uint32(s.side)%2 }

func (s *Session) add(id uint32) *Stream {
	stream := &Stream{session: s, id: id, credit: window}
	stream.changed.L = &s.mu
	s.streams[id] = stream
	return stream
}

// send queues a frame. It never blocks, so a stuck peer cannot hold a caller.
func (s *Session) send(k kind, id uint32, payload []byte) {
	if s.err != nil {
		return
	}
	if s.queue == nil {
		s.queue = buffers.Get().(*bytes.Buffer)
	}
	if s.queue.Len() > queueHard {
		s.fail(fmt.Errorf("%w: the peer does not read", ErrClosed))
		return
	}
	header := [headerSize]byte{byte(k)}
	binary.BigEndian.PutUint32(header[1:], id)
	binary.BigEndian.PutUint32(header[5:], uint32(len(payload)))
	s.queue.Write(header[:])
	s.queue.Write(payload)
	if !s.flushing {
		s.flushing = true
		go s.flush()
	}
}

func (s *Session) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.queue != nil && s.err == nil {
		queue, files := s.queue, s.files
		s.queue, s.files = nil, nil
		s.room.Broadcast()
		s.mu.Unlock()
		err := s.conn.write(queue.Bytes(), files)
		closeFiles(files...)
		recycle(queue)
		s.mu.Lock()
		if err != nil {
			s.fail(fmt.Errorf("%w: %s", ErrClosed, err.Error()))
		}
	}
	s.flushing = false
}

func (s *Session) fail(err error) {
	if s.err != nil {
		return
	}
	s.err = err
	closeFiles(s.files...)
	s.queue, s.files = nil, nil
	for _, stream := range s.streams {
		stream.changed.Broadcast()
	}
	s.room.Broadcast()
	close(s.done)
	go func() { _ = s.conn.Close() }() // Close waits for a reader, which may want the lock
}

func recycle(buffer *bytes.Buffer) {
	buffer.Reset()
	buffers.Put(buffer)
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		if file != nil {
			_ = file.Close()
		}
	}
}
