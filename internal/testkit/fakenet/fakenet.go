// Package fakenet is an internet for tests: named HTTPS hosts on loopback, a certificate
// authority that vouches for them, and a company proxy through which they are reached.
package fakenet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

const proxyLogin = "operator:proxy-password"

// Net is a running proxy. It knows only the hosts that were added to it.
type Net struct {
	// ProxyURL includes the login that the proxy demands.
	ProxyURL string
	Roots    *x509.CertPool
	CAFile   string

	t         testing.TB
	authority *x509.Certificate
	key       *ecdsa.PrivateKey
	addresses sync.Map // "host:port" to a loopback address
	plain     sync.Map // host to its http.Handler on port 80
}

// Start runs a proxy until the test ends.
func Start(t testing.TB) *Net {
	t.Helper()
	n := &Net{t: t, Roots: x509.NewCertPool(), CAFile: filepath.Join(t.TempDir(), "ca.pem")}
	var err error
	n.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	n.check(err)
	n.authority = &x509.Certificate{Subject: pkix.Name{CommonName: "Test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	n.authority = n.sign(n.authority)
	n.Roots.AddCert(n.authority)
	n.check(os.WriteFile(n.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: n.authority.Raw}), 0o644))

	proxy := httptest.NewServer(http.HandlerFunc(n.proxy))
	t.Cleanup(proxy.Close)
	n.ProxyURL = "http://" + proxyLogin + "@" + proxy.Listener.Addr().String()
	return n
}

// Env returns the settings that put a Fountain server behind the proxy.
func (n *Net) Env() []string {
	return []string{"HTTPS_PROXY=" + n.ProxyURL, "HTTP_PROXY=" + n.ProxyURL, "SSL_CERT_FILE=" + n.CAFile}
}

// HTTPS serves handler at https://host, over HTTP/1.1 and HTTP/2. It returns the loopback address behind it.
func (n *Net) HTTPS(host string, handler http.Handler) (address string) {
	certificate := n.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: host}, DNSNames: []string{host}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate.Raw}, PrivateKey: n.key}}, NextProtos: []string{"h2", "http/1.1"}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	n.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	address = server.Listener.Addr().String()
	n.TCP(host+":443", address)
	return address
}

// HTTP serves handler at http://host. As with most proxies, there is no tunnel to port 80.
func (n *Net) HTTP(host string, handler http.Handler) { n.plain.Store(host, handler) }

// TCP makes tunnels to "host:port" end at a listener of the test's.
func (n *Net) TCP(hostPort, address string) { n.addresses.Store(hostPort, address) }

func (n *Net) proxy(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(proxyLogin)) {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	if handler, ok := n.plain.Load(r.Host); ok && r.Method != http.MethodConnect {
		handler.(http.Handler).ServeHTTP(w, r)
		return
	}
	address, ok := n.addresses.Load(r.Host)
	if !ok || r.Method != http.MethodConnect {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	upstream, err := net.Dial("tcp", address.(string))
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer func() { _ = upstream.Close() }()
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(upstream, conn)
		_ = upstream.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(conn, upstream)
}

func (n *Net) sign(template *x509.Certificate) *x509.Certificate {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, n.authority, n.key.Public(), n.key)
	n.check(err)
	certificate, err := x509.ParseCertificate(der)
	n.check(err)
	return certificate
}

func (n *Net) check(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}
