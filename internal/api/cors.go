package api

import (
	"net/http"
	"slices"
	"strings"

	"fountain/internal/account"
)

// allowOrigin adds the CORS headers for a listed origin or an embedded conversation, and answers its
// preflight. Cookies are never allowed: only a bearer key crosses origins.
func (a *API) allowOrigin(w http.ResponseWriter, r *http.Request) (answered bool) {
	header, origin := w.Header(), r.Header.Get("Origin")
	if (origin == "" && len(a.Config.CORSOrigins) == 0) || !strings.HasPrefix(r.URL.Path, "/api/") {
		return false
	}
	header.Add("Vary", "Origin")
	listed := slices.ContainsFunc(a.Config.CORSOrigins, func(allowed string) bool {
		return allowed == "*" || strings.EqualFold(strings.TrimRight(allowed, "/"), origin)
	})
	if origin == "" || !listed && !isEmbedded(r) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "retry-after, x-request-id, x-stream-cursor")
	if r.Method != http.MethodOptions {
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE, OPTIONS")
	header.Set("Access-Control-Allow-Headers", "authorization, content-type, last-event-id, accept, idempotency-key")
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}

// isEmbedded reports whether a request is, or may be the preflight of, one with a conversation's token.
func isEmbedded(r *http.Request) bool {
	key, _ := bearer(r)
	return strings.HasPrefix(r.URL.Path, "/api/conversations/") && (r.Method == http.MethodOptions || strings.HasPrefix(key, account.GrantPrefix))
}
