package preview

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"regexp"
	"slices"
	"strings"

	"fountain/internal/account"
	"fountain/internal/fault"
)

// usualPorts are where dev servers listen, in the order in which they are tried.
var usualPorts = []int{8080, 3000, 5173, 8000, 4000, 4200, 4321, 5000, 80}

// Dialer connects to a port inside a sandbox.
type Dialer func(ctx context.Context, port int) (net.Conn, error)

var quiet = log.New(io.Discard, "", 0)

// Forward passes a request, which may be a WebSocket's, to a sandbox. None of
// Fountain's credentials go with it. If it returns an error, nothing was written.
func (h Hosts) Forward(w http.ResponseWriter, r *http.Request, port int, dial Dialer) (err error) {
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery, p.Out.Host = "http", "sandbox", p.In.URL.RawQuery, p.In.Host
			p.Out.Header.Set("X-Forwarded-Host", p.In.Host)
			p.Out.Header.Set("X-Forwarded-Proto", h.scheme)
			removeCredentials(p.Out.Header)
		},
		// A stream to the guest is cheap, and a pooled one would outlive its link.
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 1 << 20,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dialAny(ctx, port, dial) },
		},
		ModifyResponse: confineCookies,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			err = fault.New(fault.Unreachable, "preview_unreachable", "The sandbox did not answer: %v.", cause)
		},
		FlushInterval: -1,
		ErrorLog:      quiet,
	}
	proxy.ServeHTTP(w, r)
	return err
}

func dialAny(ctx context.Context, port int, dial Dialer) (net.Conn, error) {
	ports := usualPorts
	if port != 0 {
		ports = []int{port}
	}
	for _, port := range ports {
		if conn, err := dial(ctx, port); err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("nothing listens on the ports %v; a server that should come back after a suspend belongs in the environment's start_script", ports)
}

// Cookie is the name of the cookie that opens a preview.
const Cookie = "fountain_preview"

// HoldsKey reports whether a header's value has one of Fountain's keys.
func HoldsKey(value string) bool {
	return strings.Contains(value, account.KeyPrefix) || strings.Contains(value, account.GrantPrefix)
}

func isOurs(cookie string) bool {
	return strings.HasPrefix(strings.TrimPrefix(strings.TrimSpace(cookie), "__Host-"), "fountain_")
}

func removeCredentials(header http.Header) {
	for _, name := range []string{"Authorization", "Referer"} {
		if slices.ContainsFunc(header.Values(name), HoldsKey) {
			header.Del(name)
		}
	}
	cookies := slices.DeleteFunc(strings.Split(strings.Join(header.Values("Cookie"), "; "), ";"), isOurs)
	if header.Set("Cookie", strings.TrimSpace(strings.Join(cookies, ";"))); header.Get("Cookie") == "" {
		header.Del("Cookie")
	}
}

var domainAttribute = regexp.MustCompile(`(?i);\s*domain\s*=[^;]*`)

// confineCookies keeps a sandbox from setting cookies for any host but its own.
func confineCookies(response *http.Response) error {
	cookies := slices.DeleteFunc(response.Header["Set-Cookie"], isOurs)
	for i, cookie := range cookies {
		cookies[i] = domainAttribute.ReplaceAllString(cookie, "")
	}
	response.Header["Set-Cookie"] = cookies
	response.Header.Del("Clear-Site-Data") // it reaches the whole site
	return nil
}
