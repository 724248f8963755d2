package outbound

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"code.dny.dev/ssrf"
)

// Refusal is the error for a destination that is not on the public internet.
type Refusal struct {
	Destination, Setting string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s is not a public address; the operator can allow it in %s", r.Destination, r.Setting)
}

type guard struct {
	options Options
	public  func() *ssrf.Guardian
}

// azureHost serves Azure's instance configuration from what looks like a public address.
var azureHost = netip.MustParsePrefix("168.63.129.16/32")

func newGuard(options Options) *guard {
	return &guard{options: options, public: sync.OnceValue(func() *ssrf.Guardian {
		// A connection to our own public address would come from inside the firewall.
		denied4, denied6 := []netip.Prefix{azureHost}, []netip.Prefix{}
		own, _ := net.InterfaceAddrs()
		for _, address := range own {
			prefix, err := netip.ParsePrefix(address.String())
			if addr := prefix.Addr(); err == nil && addr.Is4() {
				denied4 = append(denied4, netip.PrefixFrom(addr, 32))
			} else if err == nil {
				denied6 = append(denied6, netip.PrefixFrom(addr, 128))
			}
		}
		return ssrf.New(ssrf.WithAnyPort(), ssrf.WithDeniedV4Prefixes(denied4...), ssrf.WithDeniedV6Prefixes(denied6...))
	})}
}

func (g *guard) checkAddress(addr netip.Addr) error {
	addr = addr.Unmap().WithZone("")
	allowed := g.options.Unguarded ||
		slices.ContainsFunc(g.options.AllowPrivate, func(prefix netip.Prefix) bool { return prefix.Contains(addr) }) ||
		g.public().Safe("tcp4", netip.AddrPortFrom(addr, 443).String(), nil) == nil
	if !allowed {
		return &Refusal{Destination: addr.String(), Setting: g.options.Setting}
	}
	return nil
}

// checkName does what it can for a host that a proxy will resolve. Behind one, public
// names often do not resolve here, so only a name that looks internal must.
func (g *guard) checkName(ctx context.Context, host string) error {
	if g.options.Unguarded {
		return nil
	}
	addrs, err := g.options.Lookup(ctx, "ip", host)
	if err != nil && !IsPublicName(host) {
		return &Refusal{Destination: host, Setting: g.options.Setting}
	}
	for _, addr := range addrs {
		if err := g.checkAddress(addr); err != nil {
			return err
		}
	}
	return nil
}

var (
	domainName    = regexp.MustCompile(`^([a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]{0,61}[a-z0-9]$`)
	internalNames = []string{".localhost", ".localdomain", ".local", ".internal", ".home.arpa", ".svc", ".metadata.goog"}
)

// IsPublicName reports whether a lower-case host is a domain name that could be on the internet.
// No way of writing an IP address is.
func IsPublicName(host string) bool {
	return len(host) <= 253 && domainName.MatchString(host) &&
		!slices.ContainsFunc(internalNames, func(suffix string) bool { return strings.HasSuffix("."+host, suffix) })
}
