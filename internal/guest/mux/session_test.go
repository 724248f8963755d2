package mux

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"

	"golang.org/x/net/nettest"
)

func TestStreamIsAConn(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		a, b := net.Pipe()
		client, server, accepted := New(a, Client), New(b, Server), make(chan *Stream)
		go client.Serve(nil)
		go server.Serve(func(stream *Stream, _ *os.File) { accepted <- stream })
		stream, err := client.Open(nil)
		return stream, <-accepted, func() { client.Close(); server.Close() }, err
	})
}

func frame(k kind, id uint32, payload []byte) []byte {
	header := binary.BigEndian.AppendUint32([]byte{byte(k)}, id)
	return append(binary.BigEndian.AppendUint32(header, uint32(len(payload))), payload...)
}

// listen returns a session whose handlers never read, and its peer's raw end.
func listen(t *testing.T) (*Session, net.Conn) {
	ours, peer := net.Pipe()
	session := New(ours, Client)
	t.Cleanup(session.Close)
	go session.Serve(func(*Stream, *os.File) {})
	return session, peer
}

func TestAPeerThatBreaksTheRulesLosesTheSession(t *testing.T) {
	open := frame(kindOpen, 2, nil)
	for name, input := range map[string][]byte{
		"oversized frame": frame(kindData, 2, make([]byte, maxPayload+1)),
		"past the window": slices.Concat(open, bytes.Repeat(frame(kindData, 2, make([]byte, maxPayload)), window/maxPayload+1)),
		"id in use":       slices.Concat(open, open),
		"our id":          frame(kindOpen, 1, nil),
		"unknown kind":    slices.Concat(open, frame(99, 2, nil)),
		"missing file":    frame(kindOpenWithFile, 2, nil),
	} {
		t.Run(name, func(t *testing.T) {
			session, peer := listen(t)
			_, _ = peer.Write(input) // it may be cut off
			<-session.Done()
			if _, err := session.Open(nil); !errors.Is(err, ErrClosed) {
				t.Errorf("Open = %v", err)
			}
		})
	}
}

func TestStreamsAndRefusalsAreBounded(t *testing.T) {
	session, peer := listen(t)
	var opens []byte
	for i := range uint32(MaxStreams + 1) {
		opens = append(opens, frame(kindOpen, 2+2*i, nil)...)
	}
	_, _ = peer.Write(opens)
	got, extra := make([]byte, headerSize), uint32(2+2*MaxStreams)
	if _, err := io.ReadFull(peer, got); err != nil || !bytes.Equal(got, frame(kindClose, extra, nil)) {
		t.Fatalf("the stream past the limit got %v, error %v", got, err)
	}
	// The peer now provokes refusals and reads none.
	_, _ = peer.Write(bytes.Repeat(frame(kindOpen, extra, nil), 3*queueHard/headerSize))
	<-session.Done()
}
