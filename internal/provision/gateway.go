package provision

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"fountain/internal/egress"
)

// clientFor makes requests as a sandbox with that access would, without the cost
// of starting one: the same policy binds them, and the same broker signs them.
func (p *Provisioner) clientFor(a *access) *http.Client {
	outbound := p.Gateway.Outbound(a.scope)
	return &http.Client{CheckRedirect: stayOnHTTPS, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: authorities(a.kit)},
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			host, portText, err := net.SplitHostPort(address)
			if err != nil {
				return nil, err
			}
			port, err := strconv.Atoi(portText)
			if err != nil {
				return nil, err
			}
			ours, theirs, err := socketPair()
			if err != nil {
				return nil, err
			}
			life, end := context.WithCancel(context.WithoutCancel(ctx))
			go outbound(life, theirs, strings.ToLower(host), port)
			return &gatewayConn{ours, end}, nil
		},
	}}
}

// stayOnHTTPS keeps a token from following a redirect in the clear.
func stayOnHTTPS(next *http.Request, earlier []*http.Request) error {
	const most = 10
	if next.URL.Scheme != "https" || len(earlier) >= most {
		return http.ErrUseLastResponse
	}
	return nil
}

// socketPair has buffers. Over a net.Pipe, two ends of TLS can both wait to write.
func socketPair() (ours, theirs net.Conn, err error) {
	syscall.ForkLock.RLock() // the first two descriptors are not closed on exec
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	one, other := os.NewFile(uintptr(fds[0]), "ours"), os.NewFile(uintptr(fds[1]), "theirs")
	defer one.Close()
	defer other.Close()
	if ours, err = net.FileConn(one); err != nil {
		return nil, nil, err
	}
	if theirs, err = net.FileConn(other); err != nil {
		return nil, nil, errors.Join(err, ours.Close())
	}
	return ours, theirs, nil
}

type gatewayConn struct {
	net.Conn
	end context.CancelFunc
}

func (c *gatewayConn) Close() error {
	defer c.end()
	return c.Conn.Close()
}

// pools holds a certificate pool for each bundle, of which a server has one.
var pools sync.Map

// authorities returns what programs in a sandbox trust.
func authorities(kit egress.Kit) *x509.CertPool {
	for _, file := range kit.Files {
		if file.Path != kit.Env["SSL_CERT_FILE"] {
			continue
		}
		pool, known := pools.Load(string(file.Data))
		if !known {
			parsed := x509.NewCertPool()
			parsed.AppendCertsFromPEM(file.Data)
			pool, _ = pools.LoadOrStore(string(file.Data), parsed)
		}
		return pool.(*x509.CertPool)
	}
	return nil
}
