package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"fountain/internal/outbound"
)

// tunnel relays a connection without looking into it, or logs why not.
func (g *Gateway) tunnel(ctx context.Context, conn net.Conn, from *origin, rules *rules, to destination) {
	entry := logEntry{started: time.Now(), method: http.MethodConnect, host: to.String(), status: http.StatusOK}
	upstream, err := g.dial(ctx, conn, from, rules, to)
	if err != nil {
		entry.status, entry.err = statusOf(err), err
	}
	g.log.add(from.Scope, entry, rules.secrets)
	if err != nil {
		reset(conn)
		return
	}
	defer context.AfterFunc(ctx, func() { reset(upstream) })()
	uploaded := make(chan struct{})
	go func() {
		relay(upstream, conn)
		close(uploaded)
	}()
	relay(conn, upstream)
	<-uploaded
	_, _ = conn.Close(), upstream.Close()
}

func (g *Gateway) dial(ctx context.Context, conn net.Conn, from *origin, rules *rules, to destination) (net.Conn, error) {
	if err := rules.refusal(to); err != nil {
		return nil, err
	}
	var hello []byte
	if len(rules.limits) > 0 && to.port == 443 {
		// An allowed host may share its address with others, which the name in the TLS hello selects.
		var serverName string
		if hello, serverName = peekServerName(conn); serverName != "" {
			if err := rules.refusal(destination{serverName, to.port}); err != nil {
				return nil, err
			}
		}
	}
	dial := g.guarded.Dial
	if g.options.DialerOf != nil {
		if own := g.options.DialerOf(from.Machine); own != nil {
			dial = own
		}
	}
	upstream, err := dial(ctx, to.host, to.port)
	if err != nil {
		return nil, err
	}
	if _, err := upstream.Write(hello); err != nil {
		return nil, errors.Join(err, upstream.Close())
	}
	return upstream, nil
}

// helloTimeout is how long a client on port 443 has to speak first.
const helloTimeout = 10 * time.Second

// peekServerName returns the name in a TLS hello, if conn starts with one, and all that it read.
func peekServerName(conn net.Conn) (read []byte, serverName string) {
	_ = conn.SetReadDeadline(time.Now().Add(helloTimeout))
	defer func() { _ = conn.SetReadDeadline(time.Time{}) }()
	peeker := &peekingConn{Conn: conn}
	_ = tls.Server(peeker, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		serverName = strings.ToLower(hello.ServerName)
		return nil, io.EOF
	}}).Handshake()
	return peeker.read.Bytes(), serverName
}

// peekingConn keeps what is read from it, and sends nothing.
type peekingConn struct {
	net.Conn
	read bytes.Buffer
}

func (c *peekingConn) Read(p []byte) (int, error) { return io.TeeReader(c.Conn, &c.read).Read(p) }
func (c *peekingConn) Write([]byte) (int, error)  { return 0, io.ErrClosedPipe }

// relay copies one direction, and passes on how it ended.
func relay(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite()
		return
	}
	reset(to)
	reset(from)
}

// reset closes a connection so that its peer sees a failure, not a clean end.
func reset(conn net.Conn) {
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

// statusOf tells a refusal from a failure.
func statusOf(err error) int {
	_, denied := errors.AsType[denial](err)
	if _, private := errors.AsType[*outbound.Refusal](err); private || denied {
		return http.StatusForbidden
	}
	return http.StatusBadGateway
}
