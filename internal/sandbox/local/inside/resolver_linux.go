package inside

import (
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// maxNames bounds the table. Beyond it the oldest address is given out again.
const maxNames = 16 << 10

// resolver answers every name with an address of its own from 198.19.0.0/16, and
// asks nobody. No query leaves the sandbox; the server resolves the name when a
// connection to that address reaches it.
type resolver struct {
	conn *net.UDPConn

	mu    sync.Mutex
	slots map[string]int
	names map[int]string
	next  int
}

func newResolver() (*resolver, error) {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: loopback, Port: 53})
	return &resolver{conn: conn, slots: map[string]int{}, names: map[int]string{}}, err
}

func (r *resolver) serve() {
	query := make([]byte, 512)
	for {
		n, from, err := r.conn.ReadFromUDPAddrPort(query)
		if err != nil {
			continue
		}
		if answer, err := r.answer(query[:n]); err == nil {
			_, _ = r.conn.WriteToUDPAddrPort(answer, from) // the client asks again
		}
	}
}

func (r *resolver) answer(query []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	if header.Response {
		return nil, dnsmessage.ErrSectionDone
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	answer := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	if question.Type == dnsmessage.TypeA {
		answer.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 60},
			Body:   &dnsmessage.AResource{A: r.address(strings.ToLower(strings.TrimSuffix(question.Name.String(), ".")))},
		}}
	}
	return answer.Pack()
}

func (r *resolver) address(name string) [4]byte {
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return [4]byte(loopback)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	slot, known := r.slots[name]
	if !known {
		r.next = r.next%maxNames + 1
		slot = r.next
		delete(r.slots, r.names[slot])
		r.slots[name], r.names[slot] = slot, name
	}
	return [4]byte{198, 19, byte(slot >> 8), byte(slot)}
}

// host is the name that address stands for, or else the address.
func (r *resolver) host(address netip.Addr) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a := address.As4(); a[0] == 198 && a[1] == 19 {
		if name := r.names[int(a[2])<<8|int(a[3])]; name != "" {
			return name
		}
	}
	return address.String()
}
