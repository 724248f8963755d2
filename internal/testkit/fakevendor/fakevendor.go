// Package fakevendor plays Sprites, E2B and Daytona, from their documented
// contracts. Its machines are real sandboxes of another provider, so the guest
// that is uploaded to one really runs.
//
// It is awkward wherever the contracts allow: lists come two at a time, every
// other create meets a rate limit first, and a machine's network is open until
// it is closed in the documented way.
package fakevendor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"fountain/internal/guest"
	"fountain/internal/sandbox"
)

// Key is the only credential that a Vendor accepts.
const Key = "made-up-vendor-key"

const pageSize = 2

type object = map[string]any

// Vendor is a running fake.
type Vendor struct {
	URL string
	// HTTP reaches it under any host name.
	HTTP *http.Client
	// Down has a proxy in front of it answer with a page that says 404.
	Down atomic.Bool
	// LowTier has Daytona refuse network settings.
	LowTier atomic.Bool

	t       testing.TB
	backend sandbox.Provider
	routes  *http.ServeMux
	creates atomic.Int64

	mu       sync.Mutex
	machines map[string]*machine
}

type machine struct {
	id, name, state, token string
	labels                 map[string]string
	started                time.Time
	// next is the state that it reaches once it has been seen in transit.
	next     string
	sessions map[string]bool
	blocked  atomic.Bool
	link     atomic.Pointer[guest.Link]
}

func start(t testing.TB, backend sandbox.Provider) *Vendor {
	v := &Vendor{t: t, backend: backend, routes: http.NewServeMux(), machines: map[string]*machine{}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if v.Down.Load() {
			http.Error(w, "<h1>Not Found</h1>", http.StatusNotFound)
		} else {
			v.routes.ServeHTTP(w, r)
		}
	}))
	transport := server.Client().Transport.(*http.Transport)
	transport.TLSClientConfig.ServerName = "example.com"
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}
	v.URL, v.HTTP = "https://api.vendor.example", server.Client()
	t.Cleanup(func() {
		for _, m := range v.machines {
			v.destroy(m)
		}
		server.Close()
	})
	return v
}

// A handler runs under the vendor's lock. What it returns, unless nil, runs afterwards.
type handler func(w http.ResponseWriter, r *http.Request, m *machine) func()

// route serves a pattern to callers with a header. One with {machine} answers 404 if that is unknown.
func (v *Vendor) route(pattern, header, value string, handle handler) {
	v.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var after func()
		v.mu.Lock()
		switch m := v.find(r.PathValue("machine")); {
		case r.Header.Get(header) != value:
			refuse(w, http.StatusUnauthorized, "bad key")
		case m == nil && strings.Contains(pattern, "{machine}"):
			refuse(w, http.StatusNotFound, "not found")
		default:
			after = handle(w, r, m)
		}
		if v.mu.Unlock(); after != nil {
			after()
		}
	})
}

func (v *Vendor) find(idOrName string) *machine {
	for _, m := range v.machines {
		if idOrName != "" && (m.id == idOrName || m.name == idOrName) {
			return m
		}
	}
	return nil
}

func answer(w http.ResponseWriter, status int, body any) func() {
	if w.WriteHeader(status); body != nil {
		_ = json.NewEncoder(w).Encode(body)
	}
	return nil
}

func refuse(w http.ResponseWriter, status int, message string) func() {
	return answer(w, status, object{"error": message, "message": message})
}

// decode fails the test on a field that the contract does not have.
func decode[T any](v *Vendor, body io.Reader) (value T) {
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	v.check(decoder.Decode(&value))
	return value
}

func (v *Vendor) check(err error) {
	if err != nil {
		v.t.Errorf("the fake vendor: %v", err)
	}
}

func (v *Vendor) limited(w http.ResponseWriter, header string) bool {
	if v.creates.Add(1)%2 == 0 {
		return false
	}
	w.Header().Set(header, "0.05")
	refuse(w, http.StatusTooManyRequests, "rate_limited")
	return true
}

// page lists the machines that match, from a cursor, and returns the next one.
func (v *Vendor) page(cursor string, matches func(*machine) bool, show func(*machine) object) (items []object, next string) {
	items = []object{}
	for _, id := range slices.Sorted(maps.Keys(v.machines)) {
		if m := v.machines[id]; id >= cursor && matches(m) {
			if len(items) == pageSize {
				return items, id
			}
			items = append(items, show(m))
		}
	}
	return items, ""
}

func (m *machine) has(labels map[string]string) bool {
	for key, value := range labels {
		if m.labels[key] != value {
			return false
		}
	}
	return true
}

func (v *Vendor) create(name, state string, labels map[string]string) *machine {
	m := &machine{id: strings.ToLower(rand.Text()), name: name, state: state, labels: labels, started: time.Now()}
	v.machines[m.id] = m
	v.check(v.backend.Create(context.Background(), m.id, sandbox.Disk{}))
	v.boot(m)
	return m
}

func (v *Vendor) boot(m *machine) {
	conn, err := v.backend.Start(context.Background(), m.id, nil)
	if err == nil {
		var link *guest.Link
		link, err = guest.Connect(context.Background(), conn, m.leave)
		m.link.Store(link)
	}
	m.token, m.sessions = rand.Text(), map[string]bool{}
	v.check(err)
}

// leave is the machine's own network, which reaches this host's addresses and no others.
func (m *machine) leave(_ context.Context, conn net.Conn, host string, port int) {
	defer conn.Close()
	own, _ := net.InterfaceAddrs()
	if m.blocked.Load() || !slices.ContainsFunc(own, func(a net.Addr) bool { return a.(*net.IPNet).IP.String() == host }) {
		return
	}
	if upstream, err := net.Dial("tcp", net.JoinHostPort(host, strconv.Itoa(port))); err == nil {
		join(conn, upstream)
	}
}

func join(a, b net.Conn) {
	go func() {
		_, _ = io.Copy(a, b)
		_ = a.Close()
	}()
	_, _ = io.Copy(b, a)
	_ = b.Close()
}

func (v *Vendor) destroy(m *machine) {
	m.link.Load().Close()
	v.check(v.backend.Destroy(context.Background(), m.id))
	delete(v.machines, m.id)
}

// write makes a file that cannot be run, as two of the vendors do.
func (m *machine) write(w http.ResponseWriter, r *http.Request, path string, contents io.Reader) {
	code, err := m.link.Load().Exec(r.Context(), guest.Process{Argv: []string{"sh", "-c", `mkdir -p "${0%/*}" && cat > "$0"`, path}}, contents, io.Discard, io.Discard)
	if err != nil || code != 0 {
		refuse(w, http.StatusInternalServerError, fmt.Sprint("write: ", code, " ", err))
	}
}

func (v *Vendor) spawn(m *machine, argv ...string) {
	v.check(m.link.Load().Spawn(context.Background(), guest.Process{ID: rand.Text(), Argv: argv}))
}

// forward passes a request, or a WebSocket, to a port of the machine.
func (m *machine) forward(w http.ResponseWriter, r *http.Request, port string) func() {
	number, _ := strconv.Atoi(port)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "machine" },
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return m.link.Load().Dial(ctx, number)
		}},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	return func() { proxy.ServeHTTP(w, r) }
}

// portHost reads a host name of the form PORT-ID.DOMAIN.
func (v *Vendor) portHost(r *http.Request) (port string, m *machine) {
	label, _, _ := strings.Cut(r.Host, ".")
	port, id, _ := strings.Cut(label, "-")
	return port, v.machines[id]
}
