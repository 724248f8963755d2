package api

import (
	"net/http"
	"strings"
	"time"

	"fountain/internal/account"
	"fountain/internal/audit"
	"fountain/internal/fault"
)

const sessionCookie = "fountain_session"

var errCrossSite = fault.New(fault.Forbidden, "cross_site_request", "A page on another site sent this request, so it was refused.")

// crossSite refuses a write that a browser says comes from another origin. That
// is the defence against CSRF, on every page and on every use of the cookie.
func (a *API) crossSite(r *http.Request) error {
	var protection http.CrossOriginProtection
	// A proxy may have rewritten Host.
	if protection.Check(r) != nil && r.Header.Get("Origin") != a.Config.PublicURL {
		return errCrossSite
	}
	return nil
}

// sessionCaller is who the browser is signed in as.
func (a *API) sessionCaller(call *request, r *http.Request) (caller, error) {
	cookie := a.cookie(r, sessionCookie)
	if cookie == "" || r.Context().Value(sandboxKey{}) != nil {
		return caller{}, account.ErrInvalidKey
	}
	if err := a.crossSite(r); err != nil {
		return caller{}, err
	}
	call.audit.Actor = audit.Browser
	return a.Accounts.AuthenticateSession(r.Context(), cookie)
}

func (a *API) secure() bool { return strings.HasPrefix(a.Config.PublicURL, "https://") }

// cookieName has the prefix that keeps a sibling subdomain from setting the cookie.
func (a *API) cookieName(name string) string {
	if a.secure() {
		return "__Host-" + name
	}
	return name
}

func (a *API) cookie(r *http.Request, name string) string {
	if cookie, err := r.Cookie(a.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie clears the cookie if lifetime is negative.
func (a *API) setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: a.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: a.secure(), SameSite: http.SameSiteLaxMode,
	})
}
