// Package relay stands between a client and a server, so that a test can break the network between them.
package relay

import (
	"io"
	"net"
	"sync"
	"testing"
)

// Relay passes TCP connections on to one address.
type Relay struct {
	// Address is its own host and port.
	Address string

	frozen sync.RWMutex
	mu     sync.Mutex
	down   bool
	open   map[net.Conn]bool
}

// Start listens on a free port of host until the test ends.
func Start(t testing.TB, host, network, address string) *Relay {
	listener, err := net.Listen("tcp", host+":0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Address: listener.Addr().String(), open: map[net.Conn]bool{}}
	t.Cleanup(func() {
		_ = listener.Close()
		r.Cut()
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go r.serve(conn, network, address)
		}
	}()
	return r
}

func (r *Relay) serve(client net.Conn, network, address string) {
	defer client.Close()
	r.mu.Lock()
	down := r.down
	r.open[client] = true
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.open, client)
	}()
	server, err := net.Dial(network, address)
	if err != nil {
		return
	}
	defer server.Close()
	if !down {
		go r.pass(server, client)
		r.pass(client, server)
	}
}

func (r *Relay) pass(to, from net.Conn) {
	_, _ = io.Copy(held{r, to}, from)
	_, _ = held{r, to}.Write(nil) // nor does a close get through a partition
	_ = to.Close()
}

type held struct {
	relay *Relay
	to    io.Writer
}

func (h held) Write(p []byte) (int, error) {
	h.relay.frozen.RLock()
	h.relay.frozen.RUnlock() //nolint:staticcheck // it only waits
	return h.to.Write(p)
}

// Cut closes every connection, and each new one until mend is called.
func (r *Relay) Cut() (mend func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = true
	for conn := range r.open {
		_ = conn.Close()
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.down = false
	}
}

// Freeze holds every byte, and tells neither end, until thaw is called.
func (r *Relay) Freeze() (thaw func()) {
	r.frozen.Lock()
	return sync.OnceFunc(r.frozen.Unlock)
}
