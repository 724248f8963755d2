package mux

import "io"

// Relay copies between a stream and a connection until either ends, and closes the connection.
func Relay(stream *Stream, conn io.ReadWriteCloser) {
	defer func() { _ = conn.Close() }()
	go func() {
		_, err := io.Copy(conn, stream)
		if half, ok := conn.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite()
			stream.AwaitClose()
		}
		_ = conn.Close()
	}()
	_, _ = io.Copy(stream, conn) // either end may leave at any time
}

// Splice joins two streams, so that each peer sees what the other does, until both are closed.
func Splice(a, b *Stream) {
	passed := make(chan struct{})
	go func() {
		defer close(passed)
		pass(a, b)
	}()
	pass(b, a)
	<-passed
	_, _ = a.Close(), b.Close()
}

func pass(to, from *Stream) {
	_, err := io.Copy(to, from)
	if to.PeerClosed() {
		return // the other direction has yet to read what it left
	}
	if err == nil && !from.PeerClosed() {
		_ = to.CloseWrite()
		from.AwaitClose()
	}
	_ = to.Close()
}
