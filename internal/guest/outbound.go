package guest

import (
	"context"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"fountain/internal/guest/mux"
)

// holdTime is how long a new connection waits for a server that is away.
const holdTime = time.Minute

// Forward hands a connection made inside the sandbox to the server, which
// decides whether it reaches host. It closes conn.
//
// Over a Unix socket the server gets the socket itself, which doubles the speed
// of a download. Over any other stream the bytes are relayed.
func (g *Guest) Forward(conn *net.TCPConn, host string, port int) {
	defer func() { _ = conn.Close() }()
	select {
	case g.forwarding <- struct{}{}:
		defer func() { <-g.forwarding }()
	default:
		return
	}
	timeout := time.NewTimer(holdTime)
	defer timeout.Stop()
	for {
		g.mu.Lock()
		session, replaced := g.session, g.replaced
		g.mu.Unlock()
		if session != nil && forward(session, conn, request{Op: opConnect, Host: host, Port: port}) {
			return
		}
		select {
		case <-replaced:
		case <-g.closed:
			return
		case <-timeout.C:
			return
		}
	}
}

// forward reports false if the session had ended, and conn is untouched.
func forward(session *mux.Session, conn *net.TCPConn, req request) bool {
	var file *os.File
	if session.CarriesFiles() {
		file, _ = conn.File() // without a spare descriptor, relay instead
	}
	stream, err := session.Open(file)
	if err != nil {
		return false
	}
	defer func() { _ = stream.Close() }()
	if writeMessage(stream, req) != nil || file != nil {
		return true
	}
	uploaded := make(chan struct{})
	go func() {
		defer close(uploaded)
		if _, err := io.Copy(stream, conn); err == nil {
			_ = stream.CloseWrite()
		} else if !stream.PeerClosed() {
			_ = stream.Close()
		}
	}()
	if _, err := io.Copy(conn, stream); err != nil {
		_ = conn.SetLinger(0) // a cut must not read as a clean end
		return true
	}
	_ = conn.CloseWrite()
	if !stream.PeerClosed() {
		select {
		case <-uploaded:
		case <-session.Done():
		}
	}
	return true
}

// acceptOutbound is the server's side of Forward.
func acceptOutbound(life context.Context, outbound func(context.Context, net.Conn, string, int)) func(*mux.Stream, *os.File) {
	return func(stream *mux.Stream, file *os.File) {
		var conn net.Conn = stream
		if file != nil {
			conn = adopt(life, stream, file)
		}
		if conn == nil {
			_ = stream.Close()
			return
		}
		var req request
		_ = stream.SetReadDeadline(time.Now().Add(greetingTimeout))
		err := readMessage(stream, 1024, &req)
		_ = stream.SetReadDeadline(time.Time{})
		if err != nil || outbound == nil || req.Op != opConnect || !validHost(req.Host) || req.Port < 1 || req.Port > 65535 {
			_ = conn.Close()
			return
		}
		outbound(life, conn, req.Host, req.Port)
	}
}

// passedConn is a socket from the sandbox. It keeps its stream open, so that it
// counts against the session's limit.
type passedConn struct {
	*net.TCPConn
	stream *mux.Stream
	stop   func() bool
}

func (c *passedConn) Close() error {
	c.stop()
	defer func() { _ = c.stream.Close() }()
	return c.TCPConn.Close()
}

// adopt returns nil unless file is a TCP socket.
func adopt(life context.Context, stream *mux.Stream, file *os.File) net.Conn {
	defer func() { _ = file.Close() }()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil
	}
	socket, ok := conn.(*net.TCPConn)
	if !ok {
		_ = conn.Close()
		return nil
	}
	return &passedConn{socket, stream, context.AfterFunc(life, func() { _ = socket.Close() })}
}

// validHost accepts a lower-case name or an address, and nothing that could
// change the meaning of a header or a log line.
func validHost(host string) bool {
	return host != "" && len(host) <= 253 && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:") == ""
}
