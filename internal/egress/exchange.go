package egress

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
)

// exchange is one brokered request and its response.
type exchange struct {
	// charge, unless nil, is told of a model's tokens.
	charge func(tokens int64) error
	http.ResponseWriter
	entry   logEntry
	mask    mask
	toModel bool
}

// WriteHeader sees informational responses too.
func (x *exchange) WriteHeader(status int) {
	x.mask.header(x.Header())
	x.entry.status = status
	x.ResponseWriter.WriteHeader(status)
}

// Unwrap lets the proxy flush and hijack.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// forward streams a request to its URL and the response back. A redirect goes back to the
// sandbox, so following it is a new connection that is decided afresh.
func (x *exchange) forward(r *http.Request, transport http.RoundTripper) {
	if r.Method == http.MethodConnect {
		x.fail(denial("the broker does not open tunnels through a bound host"))
		return
	}
	if len(x.mask) > 0 {
		// Only what is not compressed can be masked. The transport asks for gzip itself, and undoes it.
		r.Header.Del("Accept-Encoding")
		r.Header.Del("Sec-Websocket-Extensions")
	}
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		r.Header.Del("Upgrade")
	}
	// A host may start to answer before it has read the whole request.
	_ = http.NewResponseController(x).EnableFullDuplex()
	proxy := httputil.ReverseProxy{
		Rewrite:        func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
		Transport:      transport,
		ModifyResponse: x.inspect,
		ErrorHandler:   func(_ http.ResponseWriter, _ *http.Request, err error) { x.fail(err) },
		ErrorLog:       quiet,
		BufferPool:     copyBuffers{},
	}
	proxy.ServeHTTP(x, r)
	x.mask.header(x.Header()) // by now it holds the trailers
}

func (x *exchange) inspect(response *http.Response) error {
	if x.toModel && response.StatusCode == http.StatusUnauthorized {
		forbidRetry(response.Header)
	}
	if socket, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		x.entry.status = response.StatusCode
		if x.mask.header(response.Header); len(x.mask) > 0 {
			response.Body = &maskedSocket{ReadWriteCloser: socket, mask: x.mask}
		}
		return nil
	}
	if x.charge != nil {
		response.Body = &meteredBody{ReadCloser: response.Body, charge: x.charge, streams: strings.Contains(response.Header.Get("Content-Type"), "event-stream")}
	}
	if len(x.mask) == 0 {
		return nil
	}
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" && response.Request.Method != http.MethodHead {
		return fmt.Errorf("the host answered with Content-Encoding %.20q, in which an echoed credential could not be masked", encoding)
	}
	response.Body = &maskedBody{ReadCloser: response.Body, mask: x.mask}
	return nil
}

// fail answers a request that got no response from its host.
func (x *exchange) fail(err error) {
	x.entry.err = err
	status := statusOf(err)
	if errors.Is(err, errNoSuchRoute) {
		status = http.StatusNotFound
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || status != http.StatusBadGateway {
		forbidRetry(x.Header())
	}
	writeFailure(x, status, x.mask.text(err.Error()))
}

// forbidRetry stops Claude Code from spending three minutes on an error that will not go away.
func forbidRetry(header http.Header) { header.Set("X-Should-Retry", "false") }

// writeFailure uses a body from which every vendor's client takes the message.
func writeFailure(w http.ResponseWriter, status int, reason string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{
		"type":  "error",
		"error": map[string]any{"type": "broker_error", "code": status, "message": "Fountain's broker: " + reason},
	})
}

const copyBufferSize = 32 << 10

var copyBufferPool = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

type copyBuffers struct{}

func (copyBuffers) Get() []byte       { return copyBufferPool.Get().(*[copyBufferSize]byte)[:] }
func (copyBuffers) Put(buffer []byte) { copyBufferPool.Put((*[copyBufferSize]byte)(buffer)) }
