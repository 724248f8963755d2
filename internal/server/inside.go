package server

import (
	"context"
	"net"
	"sync"

	"fountain/internal/api"
)

// sandboxConn is a connection that a sandbox made to the API.
type sandboxConn struct {
	net.Conn
	sandboxID string
	done      func()
}

func (c *sandboxConn) Close() error {
	defer c.done()
	return c.Conn.Close()
}

// ServeSandbox serves the API on a connection out of a sandbox, and returns when that is closed.
func (s *Server) ServeSandbox(conn net.Conn, sandboxID string) {
	finished := make(chan struct{})
	s.sandboxes.Offer(&sandboxConn{conn, sandboxID, sync.OnceFunc(func() { close(finished) })})
	<-finished
}

func markSandboxConn(ctx context.Context, conn net.Conn) context.Context {
	if inside, ok := conn.(*sandboxConn); ok {
		return api.InsideSandbox(ctx, inside.sandboxID)
	}
	return ctx
}
