// Package preview gives what a sandbox serves an address, and carries requests to it.
//
// Each sandbox has host names of its own, ID.DOMAIN and PORT-ID.DOMAIN, since a
// browser would send one host's cookies to all of its ports.
package preview

import (
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Hosts is how sandboxes are named.
type Hosts struct {
	scheme, domain, port string
}

// NewHosts names sandboxes under domain, reached as publicURL is. A name under
// localhost is reached directly instead, on the server's own port.
func NewHosts(domain, publicURL, ownURL string) Hosts {
	domain = strings.ToLower(strings.Trim(domain, "*."))
	if domain == "localhost" {
		publicURL = ownURL
	}
	base, _ := url.Parse(publicURL) // the settings have checked it
	return Hosts{base.Scheme, domain, base.Port()}
}

// Target is a port of a sandbox. Port 0 is whichever usual one answers.
type Target struct {
	SandboxID string
	Port      int
}

// URL returns a target's origin.
func (h Hosts) URL(t Target) string {
	host := t.SandboxID + "." + h.domain
	if t.Port != 0 {
		host = strconv.Itoa(t.Port) + "-" + host
	}
	if h.port != "" {
		host += ":" + h.port
	}
	return h.scheme + "://" + host
}

// Target reads a host name, which may have a port.
func (h Hosts) Target(host string) (t Target, ok bool) {
	const idLength = 36
	if len(host) <= idLength {
		return t, false
	}
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	label, ok := strings.CutSuffix(strings.ToLower(host), "."+h.domain)
	if !ok || len(label) < idLength {
		return t, false
	}
	prefix := label[:len(label)-idLength]
	if t.SandboxID = label[len(prefix):]; prefix != "" {
		port, err := strconv.ParseUint(strings.TrimSuffix(prefix, "-"), 10, 16)
		t.Port, ok = int(port), err == nil && port != 0 && strings.HasSuffix(prefix, "-")
	}
	return t, ok && uuid.Validate(t.SandboxID) == nil
}
