package sandboxtest

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"fountain/internal/guest"
	"fountain/internal/outbound"
	"fountain/internal/sandbox"
)

// broker plays the server's part: it answers for example.com, with TLS of its own on 443, and refuses the rest.
func broker(t *testing.T, p sandbox.Provider) {
	plain, secure := outbound.NewListener(), outbound.NewListener()
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		_, _ = fmt.Fprintln(w, r.Host, r.RequestURI, r.Header.Get("Authorization"), size)
	}))
	site.StartTLS()
	server := &http.Server{Handler: site.Config.Handler}
	site.Close()
	defer server.Close()
	go func() { _ = server.Serve(plain) }()
	go func() { _ = server.Serve(tls.NewListener(secure, site.TLS)) }()

	m := Create(t, p, sandbox.Disk{})
	m.Outbound = func(_ context.Context, conn net.Conn, host string, port int) {
		if listener := map[int]*outbound.Listener{80: plain, 443: secure}[port]; host == "example.com" && listener != nil {
			listener.Offer(conn)
		} else {
			_ = conn.Close()
		}
	}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})
	Must(t, m.Connect().WriteFiles(t.Context(), []guest.File{{Path: "ca.pem", Data: authority}}))
	m.Expect(`curl -sS 'http://example.com/a?b=c;d'`, "example.com /a?b=c;d  0")
	m.Expect(`head -c 3000000 /dev/zero | curl -sS --cacert ca.pem -H 'Authorization: stand-in' --data-binary @- https://example.com/v1`, "example.com /v1 stand-in 3000000")
	m.Sh(`! curl -sS http://refused.example/ && ! curl -sS https://refused.example/`)
}

// Escapes reports whether a machine whose server refuses everything can still reach a listener on this host.
func (m *Machine) Escapes() bool {
	listener, err := net.Listen("tcp", ":0")
	Must(m.t, err)
	var reached atomic.Bool
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) })}
	defer server.Close()
	go func() { _ = server.Serve(listener) }()
	addresses, err := net.InterfaceAddrs()
	Must(m.t, err)
	var script strings.Builder
	for _, address := range addresses {
		if ip := address.(*net.IPNet).IP.To4(); ip != nil {
			fmt.Fprintf(&script, "curl -s -m 3 --noproxy '*' http://%s:%d/ &\n", ip, listener.Addr().(*net.TCPAddr).Port)
		}
	}
	m.Sh("command -v curl || exit 1\n" + script.String() + "wait")
	return reached.Load()
}

func policyBinds(t *testing.T, p sandbox.Provider) {
	if !p.Capabilities().NetworkPolicy {
		t.Skip("the provider declares that it cannot enforce a network policy")
	}
	m := Boot(t, p)
	if m.Escapes() {
		t.Error("a connection left the sandbox without the server")
	}
	Must(t, p.Stop(t.Context(), m.Name))
	if m.Connect().Escapes() {
		t.Error("after a wake, a connection left the sandbox without the server")
	}
}
