package egress

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"fountain/internal/outbound"
)

// destination is what a program in a sandbox asked to reach: a lower-case name or an address, and a port.
type destination struct {
	host string
	port int
}

// String leaves out the port of HTTPS.
func (d destination) String() string {
	return strings.TrimSuffix(net.JoinHostPort(d.host, strconv.Itoa(d.port)), ":443")
}

// denial is a refusal by policy, as opposed to a failure to connect.
type denial string

func (d denial) Error() string { return string(d) }

// allows reports whether an entry of allowed_hosts covers the destination. An entry is a
// name, "*.domain", "*" or an address, each with an optional port, or else a CIDR.
func (d destination) allows(entry string) bool {
	entry = strings.ToLower(strings.Trim(entry, " \t\r\n/"))
	if prefix, err := netip.ParsePrefix(entry); err == nil {
		addr, err := netip.ParseAddr(d.host)
		return err == nil && prefix.Contains(addr)
	}
	if host, port, err := net.SplitHostPort(entry); err == nil {
		if port != strconv.Itoa(d.port) {
			return false
		}
		entry = host
	}
	return entry == "*" || outbound.MatchHost(strings.TrimSuffix(entry, "."), d.host)
}

// refusal returns why the sandbox may not reach a destination, or nil.
func (r *rules) refusal(to destination) error {
	if to == r.model {
		return nil
	}
	for _, allowedHosts := range r.limits {
		if !slices.ContainsFunc(allowedHosts, to.allows) {
			return denial(fmt.Sprintf("the network is limited, and %s is not in allowed_hosts", to))
		}
	}
	return nil
}
