package resident

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"

	"fountain/internal/guest"
)

// proxy is an HTTP proxy on loopback that hands every connection to the server.
type proxy struct{ listener net.Listener }

// usualAddress is tried first, since a setup script may write the proxy's address into a file.
const usualAddress = "127.0.0.1:47128"

func listenAsProxy() (proxy, error) {
	listener, err := net.Listen("tcp", usualAddress)
	if err != nil {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	return proxy{listener}, err
}

func (p proxy) variables() []string {
	const direct = "localhost,127.0.0.1,::1"
	url := "http://" + p.listener.Addr().String()
	return []string{
		"HTTP_PROXY=" + url, "HTTPS_PROXY=" + url, "http_proxy=" + url, "https_proxy=" + url,
		"NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1",
	}
}

func (p proxy) serve(g *guest.Guest) {
	quiet := log.New(io.Discard, "", 0)
	plain := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:     &http.Transport{DialContext: p.tunnel, DisableCompression: true, DisableKeepAlives: true},
		FlushInterval: -1,
		ErrorLog:      quiet,
		// A refusal looks the same as on any other provider.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	server := &http.Server{ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			_ = http.NewResponseController(w).EnableFullDuplex()
			plain.ServeHTTP(w, r)
			return
		}
		port, err := strconv.Atoi(r.URL.Port())
		if err != nil {
			http.Error(w, "CONNECT needs a host and a port.", http.StatusBadRequest)
			return
		}
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			io.WriteString(conn, established)
			g.Forward(conn.(*net.TCPConn), strings.ToLower(r.URL.Hostname()), port)
		}
	})}
	_ = server.Serve(p.listener) // it ends with the process
}

const established = "HTTP/1.1 200 Connection established\r\n\r\n"

// tunnel carries a plain request the way that any other goes.
func (p proxy) tunnel(ctx context.Context, _, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.listener.Addr().String())
	if err != nil {
		return nil, err
	}
	io.WriteString(conn, "CONNECT "+address+" HTTP/1.1\r\nHost: "+address+"\r\n\r\n")
	if _, err := io.CopyN(io.Discard, conn, int64(len(established))); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
