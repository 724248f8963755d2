package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/conversation"
	"fountain/internal/fault"
	"fountain/internal/preview"
	"fountain/internal/store"
)

const (
	previewSeconds = 12 * 60 * 60
	// previewEntrance is the one path of a preview's host that is Fountain's own.
	previewEntrance = "/.fountain/enter"
)

func (a *API) previewRoutes() {
	register(a, route{
		pattern: "POST /api/sandboxes/{id}/preview", id: "createPreviewLink", summary: "Make a link that opens what the sandbox serves",
		access: fullKey, status: http.StatusCreated,
	}, func(ctx context.Context, who caller, in *bodyByID[*client.PreviewRequest]) (*data[client.PreviewLink], error) {
		asked := cmp.Or(in.Body, &client.PreviewRequest{})
		return enveloped(a.previewLink(ctx, who, preview.Target{SandboxID: in.ID, Port: asked.Port}, asked.TTLSeconds, "/"))
	})

	// A preview sends a browser here to be recognised, since only this host has its session.
	a.page("/auth/preview", route{}, func(v visit) (view, error) {
		if v.who.UserID == "" {
			return signInFirst(v)
		}
		target, ok := a.Previews.Target(v.Form.Get("host"))
		if !ok {
			return view{}, fault.Missing("Sandbox")
		}
		link, err := a.previewLink(v.Context(), v.who, target, 0, v.Form.Get("next"))
		return view{RedirectTo: link.URL}, err
	})
}

func (a *API) previewLink(ctx context.Context, who caller, target preview.Target, seconds int, next string) (client.PreviewLink, error) {
	return write(ctx, a, who.UserID, func(tx *store.Tx) (link client.PreviewLink, err error) {
		if _, err := a.Engine.Sandbox(ctx, tx.Queries, who, target.SandboxID); err != nil {
			return link, err
		}
		key, err := a.Accounts.IssueGrant(ctx, tx, who.UserID, account.GrantPreview, target.SandboxID, time.Duration(cmp.Or(seconds, previewSeconds))*time.Second)
		if err != nil {
			return link, err
		}
		query := url.Values{"token": {key.Key}, "next": {localPath(next)}}
		return client.PreviewLink{ID: key.ID, URL: a.Previews.URL(target) + previewEntrance + "?" + query.Encode(), ExpiresAt: *key.ExpiresAt}, nil
	})
}

// servePreview answers every request to a sandbox's host name.
func (a *API) servePreview(w http.ResponseWriter, r *http.Request, target preview.Target) {
	ctx, cancel := context.WithCancel(context.WithValue(r.Context(), requestKey{}, &request{ResponseWriter: w}))
	defer cancel()
	defer context.AfterFunc(a.closing, cancel)()
	r = r.WithContext(ctx)

	who, key, err := a.previewCaller(r, target)
	switch {
	case err == nil && r.URL.Path == previewEntrance:
		a.admitBrowser(w, r, key, who)
	case err == nil:
		if err = a.Engine.AdmitWork(ctx, who.UserID); err != nil {
			break
		}
		var visit conversation.Visit
		if visit, err = a.Engine.Visit(ctx, who.UserID, target.SandboxID); err == nil {
			go a.endWhenRefused(r, target, cancel)
			err = a.Previews.Forward(w, r, target.Port, visit.Dial)
		}
	case fault.Is(err, fault.Unauthenticated) && r.Method == http.MethodGet && r.URL.Path != previewEntrance && strings.Contains(r.Header.Get("Accept"), "text/html"):
		query := url.Values{"host": {r.Host}, "next": {r.URL.RequestURI()}}
		http.Redirect(w, r, a.Config.PublicURL+"/auth/preview?"+query.Encode(), http.StatusFound)
		return
	}
	if err != nil {
		a.fail(w, r, err)
	}
}

// endWhenRefused cuts a WebSocket or a stream whose key has expired or was revoked.
func (a *API) endWhenRefused(r *http.Request, target preview.Target, end func()) {
	defer end()
	for beat := time.Tick(heartbeat); ; {
		select {
		case <-r.Context().Done():
			return
		case <-beat:
		}
		if _, _, err := a.previewCaller(r, target); err != nil {
			return
		}
	}
}

// previewCaller accepts a full-scope key or this sandbox's preview token. The app
// inside keeps the Authorization header for any credential that is not Fountain's.
func (a *API) previewCaller(r *http.Request, target preview.Target) (who caller, key string, err error) {
	cookie, _ := r.Cookie(preview.Cookie)
	switch key, _ = bearer(r); {
	case r.URL.Path == previewEntrance:
		key = r.URL.Query().Get("token")
	case preview.HoldsKey(r.Header.Get("Authorization")):
	case cookie != nil && !a.fromAnotherOrigin(r, target):
		key = cookie.Value
	default:
		return who, "", account.ErrInvalidKey
	}
	switch who, err = a.Accounts.Authenticate(r.Context(), key); {
	case err != nil:
	case who.Grant == account.GrantPreview && who.SubjectID == target.SandboxID:
	case who.Grant != "" || who.IsSandbox() || r.URL.Path == previewEntrance:
		err = errGrant
	}
	return who, key, err
}

// fromAnotherOrigin reports whether a page elsewhere, which may be another sandbox's, is using the visitor's cookie.
func (a *API) fromAnotherOrigin(r *http.Request, target preview.Target) bool {
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || origin.String() == "" {
		site := r.Header.Get("Sec-Fetch-Site")
		return err != nil || strings.HasSuffix(site, "-site") && r.Header.Get("Sec-Fetch-Mode") != "navigate"
	}
	from, _ := a.Previews.Target(origin.Host)
	return from.SandboxID != target.SandboxID
}

// admitBrowser turns a link's token into a cookie, and takes it out of the address.
func (a *API) admitBrowser(w http.ResponseWriter, r *http.Request, key string, who caller) {
	cookie := &http.Cookie{
		Name: preview.Cookie, Value: key, Path: "/", Expires: who.ExpiresAt.Time(), HttpOnly: true,
		Secure: strings.HasPrefix(a.Previews.URL(preview.Target{}), "https:"), SameSite: http.SameSiteLaxMode,
	}
	if r.Header.Get("Sec-Fetch-Dest") == "iframe" { // the only kind that a frame may keep
		cookie.Secure, cookie.SameSite, cookie.Partitioned = true, http.SameSiteNoneMode, true
	}
	http.SetCookie(w, cookie)
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, localPath(r.URL.Query().Get("next")), http.StatusFound)
}
