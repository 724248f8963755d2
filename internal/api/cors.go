package api

import (
	"net/http"
	"slices"
	"strings"
)

// allowOrigin adds the CORS headers for a listed origin, and answers its
// preflight. Cookies are never allowed: only a bearer key crosses origins.
func (a *API) allowOrigin(w http.ResponseWriter, r *http.Request) (answered bool) {
	if len(a.Config.CORSOrigins) == 0 || !strings.HasPrefix(r.URL.Path, "/api/") {
		return false
	}
	header, origin := w.Header(), r.Header.Get("Origin")
	header.Add("Vary", "Origin")
	listed := slices.ContainsFunc(a.Config.CORSOrigins, func(allowed string) bool {
		return allowed == "*" || strings.EqualFold(strings.TrimRight(allowed, "/"), origin)
	})
	if origin == "" || !listed {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "retry-after, x-request-id")
	if r.Method != http.MethodOptions {
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE, OPTIONS")
	header.Set("Access-Control-Allow-Headers", "authorization, content-type, last-event-id, accept, idempotency-key")
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}
