// Package outbound makes the server's connections to addresses that tenants choose.
//
// It refuses loopback, private, link-local and metadata addresses, and this machine's own,
// at the moment of dialling, so a name that changes its answer gains nothing. It goes
// through the server's HTTPS_PROXY or HTTP_PROXY, and trusts the server's CA settings.
package outbound

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// Options configures a Client. The zero value reaches only the public internet.
type Options struct {
	// AllowPrivate lists the exceptions, and Setting names where the operator sets them.
	AllowPrivate []netip.Prefix
	Setting      string
	// Unguarded is for addresses that the operator chose.
	Unguarded bool

	// Proxy and Roots default to the environment's.
	Proxy *httpproxy.Config
	Roots *x509.CertPool
	// Lookup, if set, resolves the names that go to a proxy.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Client dials TCP and sends HTTP requests. It follows no redirects.
type Client struct {
	guard    *guard
	dialer   *net.Dialer
	proxyFor func(*url.URL) (*url.URL, error)
	roots    *x509.CertPool

	direct, proxied *http.Transport
}

const connectTimeout = 15 * time.Second

// New returns a client.
func New(options Options) *Client {
	if options.Proxy == nil {
		options.Proxy = httpproxy.FromEnvironment()
	}
	if options.Lookup == nil {
		options.Lookup = net.DefaultResolver.LookupNetIP
	}
	c := &Client{guard: newGuard(options), proxyFor: options.Proxy.ProxyFunc(), roots: options.Roots}
	c.dialer = &net.Dialer{Timeout: connectTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		addr, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return c.guard.checkAddress(addr.Addr())
	}}
	c.direct = c.transport(c.dialer)
	c.proxied = c.transport(&net.Dialer{Timeout: connectTimeout})
	c.proxied.Proxy = func(r *http.Request) (*url.URL, error) { return c.proxyFor(r.URL) }
	return c
}

func (c *Client) transport(dialer *net.Dialer) *http.Transport {
	return &http.Transport{
		DialContext:           dialer.DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: c.roots},
		TLSHandshakeTimeout:   connectTimeout,
		ForceAttemptHTTP2:     true,
		HTTP2:                 &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConns:          512,
		MaxIdleConnsPerHost:   64,
		IdleConnTimeout:       90 * time.Second,
		ExpectContinueTimeout: time.Second,
		// Headers come from hosts that tenants choose.
		MaxResponseHeaderBytes: 1 << 20,
	}
}

// RoundTrip implements http.RoundTripper.
func (c *Client) RoundTrip(r *http.Request) (*http.Response, error) {
	proxy, err := c.proxyFor(r.URL)
	if err == nil && proxy == nil {
		return c.direct.RoundTrip(r)
	}
	if err == nil {
		err = c.guard.checkName(r.Context(), r.URL.Hostname())
	}
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, err
	}
	return c.proxied.RoundTrip(r)
}

// Dial opens a TCP connection.
func (c *Client) Dial(ctx context.Context, host string, port int) (net.Conn, error) {
	address := net.JoinHostPort(host, strconv.Itoa(port))
	proxy, err := c.proxyFor(&url.URL{Scheme: "https", Host: address})
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return c.dialer.DialContext(ctx, "tcp", address)
	}
	if err := c.guard.checkName(ctx, host); err != nil {
		return nil, err
	}
	return c.connect(ctx, proxy, address)
}

// CheckHost refuses a host that is already known not to be public. A public name that does not resolve passes.
func (c *Client) CheckHost(ctx context.Context, host string) error {
	return c.guard.checkName(ctx, host)
}

// Proxies reports whether requests for host, by "http" or "https", go through a proxy.
func (c *Client) Proxies(scheme, host string) bool {
	proxy, _ := c.proxyFor(&url.URL{Scheme: scheme, Host: host})
	return proxy != nil
}

// CloseIdleConnections drops the connections that are kept for reuse.
func (c *Client) CloseIdleConnections() {
	c.direct.CloseIdleConnections()
	c.proxied.CloseIdleConnections()
}
