package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"fountain/internal/outbound"
)

// interception is a connection whose requests the broker handles one by one.
type interception struct {
	net.Conn
	from   *origin
	to     destination
	scheme string
	// release stops the connection from being closed with its sandbox's link.
	release func() bool
}

func (c *interception) Close() error {
	c.release()
	return c.Conn.Close()
}

type interceptionKey struct{}

const handshakeTimeout = 30 * time.Second

// quiet drops net/http's own messages. What matters in them is in the egress log, masked.
var quiet = log.New(io.Discard, "", 0)

func newBrokerServer(g *Gateway) *http.Server {
	return &http.Server{
		Handler:           http.HandlerFunc(g.serve),
		ReadHeaderTimeout: handshakeTimeout,
		IdleTimeout:       15 * time.Minute,
		MaxHeaderBytes:    256 << 10,
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: 100},
		ErrorLog:          quiet,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if secured, ok := conn.(*tls.Conn); ok {
				conn = secured.NetConn()
			}
			return context.WithValue(ctx, interceptionKey{}, conn)
		},
	}
}

func (g *Gateway) intercept(ctx context.Context, conn net.Conn, from *origin, to destination, scheme string) {
	intercepted := &interception{Conn: conn, from: from, to: to, scheme: scheme}
	intercepted.release = context.AfterFunc(ctx, func() { _ = conn.Close() })
	if scheme == "http" {
		g.accepted.Offer(intercepted)
		return
	}
	secured := tls.Server(intercepted, &tls.Config{
		NextProtos:             []string{"h2", "http/1.1"},
		SessionTicketsDisabled: true,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return g.authority.issue(to.host) },
	})
	started := time.Now()
	handshake, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := secured.HandshakeContext(handshake); err != nil {
		if !errors.Is(err, io.EOF) && ctx.Err() == nil {
			err = errors.New("the program did not accept the broker's certificate; it must use TLS and trust " + authorityFile + ": " + err.Error())
			g.log.add(from.Scope, logEntry{started: started, method: http.MethodConnect, host: to.String(), err: err}, nil)
		}
		_ = secured.Close()
		return
	}
	g.accepted.Offer(secured)
}

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(interceptionKey{}).(*interception)
	rules, err := conn.from.rules(r.Context())
	if err != nil {
		if r.Context().Err() == nil {
			g.options.Logger.Error("read a sandbox's network rules", "sandbox", conn.from.SandboxID, "error", err)
		}
		writeFailure(w, http.StatusServiceUnavailable, "the server could not read its database")
		return
	}
	x := &exchange{ResponseWriter: w, entry: logEntry{started: time.Now(), method: r.Method, host: conn.to.String(), path: r.URL.Path}}
	defer func() { g.log.add(conn.from.Scope, x.entry, append(x.mask, rules.secrets...)) }()
	if x.toModel = conn.to == rules.model; x.toModel {
		g.modelRequests.Add(1)
		defer g.modelRequests.Add(-1)
		if g.Meter != nil {
			x.charge, _ = g.Meter(r.Context(), conn.from.Scope) // what is not counted here is at the turn's end
		}
	}

	// The destination comes from the connection alone, whatever the request says.
	r = r.Clone(r.Context())
	r.Host = ""
	r.URL = &url.URL{Scheme: conn.scheme, Host: conn.to.String(), Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	if conn.scheme == "http" {
		r.URL.Host = strings.TrimSuffix(r.URL.Host, ":80")
	}
	prepare := g.prepare
	if conn.to.host == skillsHost {
		prepare = g.prepareSkillFetch
	}
	if transport, err := prepare(x, r, rules, conn.to); err != nil {
		x.fail(err)
	} else {
		x.forward(r, transport)
	}
}

// prepare gives a request its credentials and its real address, and returns the way there.
func (g *Gateway) prepare(x *exchange, r *http.Request, rules *rules, to destination) (http.RoundTripper, error) {
	if err := rules.refusal(to); err != nil {
		return nil, err
	}
	standIn, hasStandIn := rules.standIns[to]
	if standIn.tenants {
		standIn.Authorize(r.Header)
		x.mask, x.entry.service = append(x.mask, standIn.mask...), "model endpoint"
		return g.guarded, redirect(r, standIn)
	}

	var grants []grant
	for _, candidate := range rules.grants {
		if r.URL.Scheme == "https" && candidate.pattern.MatchesHost(to.host, to.port) {
			// A host can echo in one response what it was sent with another.
			grants, x.mask = append(grants, candidate), append(x.mask, candidate.mask...)
		}
	}
	for _, used := range attach(r, grants) {
		x.entry.service, x.entry.keys = used.service, append(x.entry.keys, used.keys...)
	}
	if hasStandIn {
		return g.trusted, redirect(r, standIn)
	}
	return g.guarded, nil
}

// errNoSuchRoute keeps a sandbox away from whatever else a model server offers, such as its admin routes.
var errNoSuchRoute = errors.New("that path is not part of the model's API")

// redirect points a request for a vendor's API at its stand-in.
func redirect(r *http.Request, to standIn) error {
	route, ok := to.Route(r.URL.EscapedPath())
	if !ok || outbound.Climbs(r.URL.Path) {
		return errNoSuchRoute
	}
	address, err := url.Parse(to.URL(route))
	if err != nil {
		return err
	}
	address.RawQuery = r.URL.RawQuery
	r.URL = address
	return nil
}
