// Package wsconn uses a WebSocket as a stream of bytes.
package wsconn

import (
	"context"
	"net"
	"time"

	"github.com/coder/websocket"
)

const (
	pingEvery   = 20 * time.Second
	pingTimeout = 2 * time.Minute
)

type conn struct {
	net.Conn
	socket *websocket.Conn
	end    context.CancelFunc
}

// New returns the stream in a socket's binary messages. It ends if the peer goes silent.
func New(socket *websocket.Conn) net.Conn {
	life, end := context.WithCancel(context.Background())
	go Watch(life, socket)
	return &conn{websocket.NetConn(life, socket, websocket.MessageBinary), socket, end}
}

// Close does not wait for a peer that may be gone.
func (c *conn) Close() error {
	defer c.end()
	return c.socket.CloseNow()
}

// Watch pings until ctx ends, and closes a socket whose peer does not answer. Something must be reading it.
func Watch(ctx context.Context, socket *websocket.Conn) {
	for {
		select {
		case <-time.After(pingEvery):
		case <-ctx.Done():
			return
		}
		bounded, cancel := context.WithTimeout(ctx, pingTimeout)
		err := socket.Ping(bounded)
		if cancel(); err != nil {
			_ = socket.CloseNow()
			return
		}
	}
}
