package guest

import (
	"context"
	"net"
	"strconv"
	"time"

	"fountain/internal/guest/mux"
)

const dialTimeout = 10 * time.Second

// Dial connects to a port on the sandbox's loopback. ctx bounds the connecting only.
func (l *Link) Dial(ctx context.Context, port int) (net.Conn, error) {
	stream, _, err := l.open(ctx, request{Op: opDial, Port: port}, nil)
	if err != nil {
		return nil, err
	}
	return stream, nil
}

// dial tries both families, since a server that is told "localhost" picks either.
func dial(stream *mux.Stream, port int) (follow func(), err error) {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)), dialTimeout)
	if err != nil {
		var other error
		if conn, other = net.DialTimeout("tcp", net.JoinHostPort("::1", strconv.Itoa(port)), dialTimeout); other != nil {
			return nil, err
		}
	}
	return func() { mux.Relay(stream, conn) }, nil
}
