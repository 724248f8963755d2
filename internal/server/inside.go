package server

import (
	"context"
	"net"
	"sync"

	"fountain/internal/api"
)

// sandboxListener feeds the HTTP server the connections that sandboxes make to the API.
type sandboxListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

type sandboxConn struct {
	net.Conn
	sandboxID string
	done      func()
}

func (c *sandboxConn) Close() error {
	defer c.done()
	return c.Conn.Close()
}

func newSandboxListener() *sandboxListener {
	return &sandboxListener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

// ServeSandbox serves the API on a connection out of a sandbox, and returns when that is closed.
func (s *Server) ServeSandbox(conn net.Conn, sandboxID string) {
	finished := make(chan struct{})
	select {
	case s.sandboxes.conns <- &sandboxConn{conn, sandboxID, sync.OnceFunc(func() { close(finished) })}:
		<-finished
	case <-s.sandboxes.closed:
		_ = conn.Close()
	}
}

func (l *sandboxListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *sandboxListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *sandboxListener) Addr() net.Addr { return &net.UnixAddr{Name: "sandboxes"} }

func markSandboxConn(ctx context.Context, conn net.Conn) context.Context {
	if inside, ok := conn.(*sandboxConn); ok {
		return api.InsideSandbox(ctx, inside.sandboxID)
	}
	return ctx
}
