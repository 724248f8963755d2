package outbound

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"golang.org/x/net/http/httpproxy"
)

func refused(err error) bool {
	_, ok := errors.AsType[*Refusal](err)
	return ok
}

// This only asks the guard; nothing is dialled.
func TestGuardKnowsPublicAddresses(t *testing.T) {
	g := newGuard(Options{AllowPrivate: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}})
	for address, public := range map[string]bool{
		"93.184.216.34": true, "2606:4700::1": true, "10.1.2.3": true, "::ffff:10.1.2.3": true,
		"127.0.0.1": false, "0.0.0.0": false, "10.2.0.1": false, "172.16.0.1": false, "192.168.1.1": false, "100.64.0.1": false,
		"169.254.169.254": false, "168.63.129.16": false, "224.0.0.1": false,
		"::1": false, "::": false, "::ffff:127.0.0.1": false, "fe80::1%lo": false, "fd00:ec2::254": false, "64:ff9b::7f00:1": false,
	} {
		if err := g.checkAddress(netip.MustParseAddr(address)); refused(err) == public {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestNamesThatAProxyWouldResolve(t *testing.T) {
	g := newGuard(Options{})
	g.options.Lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host == "wiki.example.com" {
			return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
		}
		return nil, errors.New("no such host")
	}
	for host, public := range map[string]bool{
		"example.com": true, "wiki.example.com": false, "intranet": false, "metadata.google.internal": false,
		"a.localhost": false, "2130706433": false, "0x7f.1": false, "127.1": false,
	} {
		if err := g.checkName(t.Context(), host); refused(err) == public {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestLoopbackNeedsAnAllowance(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	port := server.Listener.Addr().(*net.TCPAddr).Port
	for _, allow := range [][]netip.Prefix{nil, {netip.MustParsePrefix("127.0.0.1/32")}} {
		client := New(Options{AllowPrivate: allow, Proxy: &httpproxy.Config{}})
		conn, err := client.Dial(t.Context(), "localhost", port)
		if err == nil {
			_ = conn.Close()
		}
		if refused(err) != (allow == nil) {
			t.Errorf("Dial with allowance %v: %v", allow, err)
		}
		response, err := (&http.Client{Transport: client}).Get(server.URL)
		if err == nil {
			_ = response.Body.Close()
		}
		if refused(err) != (allow == nil) {
			t.Errorf("GET with allowance %v: %v", allow, err)
		}
	}
}
