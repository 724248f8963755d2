package api

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"fountain/internal/fault"
)

// countRequest applies the general limit, by key or else by address, and the route's own.
func (a *API) countRequest(rt route, call *request) error {
	if perMinute := a.Config.RateLimitPerMinute; perMinute > 0 && !strings.HasPrefix(rt.pattern, "GET /health") {
		subject := cmp.Or(call.who.KeyID, call.who.UserID)
		if subject == "" {
			subject = network(call.audit.IP)
		}
		if err := a.limiter.count(bucket{subject: subject}, perMinute, time.Minute); err != nil {
			return err
		}
	}
	if rt.perHour > 0 {
		return a.limiter.count(bucket{network(call.audit.IP), cmp.Or(rt.sharesLimit, rt.id)}, rt.perHour, time.Hour)
	}
	return nil
}

// network counts an IPv6 /64 as one address, since one customer holds all of it.
func network(ip string) string {
	if addr, err := netip.ParseAddr(ip); err == nil && addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return ip
}

// limiter counts requests in fixed windows.
type limiter struct {
	mu        sync.Mutex
	windows   map[bucket]window
	nextSweep time.Time
}

type bucket struct{ subject, route string }

type window struct {
	ends  time.Time
	count int
}

func (l *limiter) count(b bucket, limit int, length time.Duration) error {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.windows == nil {
		l.windows = map[bucket]window{}
	}
	if now.After(l.nextSweep) {
		maps.DeleteFunc(l.windows, func(_ bucket, w window) bool { return !now.Before(w.ends) })
		l.nextSweep = now.Add(time.Minute)
	}
	w := l.windows[b]
	if !now.Before(w.ends) {
		w = window{ends: now.Add(length)}
	}
	w.count++
	l.windows[b] = w
	if w.count <= limit {
		return nil
	}
	seconds := int(math.Ceil(w.ends.Sub(now).Seconds()))
	return fault.New(fault.TooMany, "rate_limited", "Too many requests. Try again in %d s.", seconds).
		With("retry_after_seconds", seconds).After(w.ends.Sub(now))
}

// clientIP is the nearest address on the request's way here that is not a
// trusted proxy's. It is empty for a request from a sandbox.
func (a *API) clientIP(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil || r.Context().Value(sandboxKey{}) != nil {
		return ""
	}
	addr := peer.Addr().Unmap()
	trusted := func() bool {
		return slices.ContainsFunc(a.Config.TrustedProxies, func(proxy netip.Prefix) bool { return proxy.Contains(addr) })
	}
	if !trusted() {
		return addr.String()
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		hop = strings.TrimSpace(hop)
		if withPort, err := netip.ParseAddrPort(hop); err == nil {
			hop = withPort.Addr().String()
		}
		earlier, err := netip.ParseAddr(hop)
		if err != nil || !trusted() {
			break
		}
		addr = earlier.Unmap().WithZone("")
	}
	return addr.String()
}
