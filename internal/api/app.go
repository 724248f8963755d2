package api

import (
	"bytes"
	"compress/gzip"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"

	"fountain/internal/preview"
	"fountain/web"
)

// appRoutes serves the web app. It signs in through the pages, and then uses the API like any client.
func (a *API) appRoutes() {
	for _, address := range []string{"/{$}", "/audit", "/team"} {
		a.guard(route{pattern: "GET " + address, access: public, page: true}, a.serveApp)
	}
	a.guard(route{pattern: "GET /assets/{name}", access: public, page: true}, func(w http.ResponseWriter, r *http.Request) {
		a.serveBuilt(w, r, "assets/"+r.PathValue("name"), "public, max-age=31536000, immutable")
	})
}

func (a *API) serveApp(w http.ResponseWriter, r *http.Request) {
	if _, err := a.sessionCaller(requestOf(r.Context()), r); err != nil {
		http.Redirect(w, r, "/auth/login?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusFound)
		return
	}
	// Agents write what it shows, so it may load nothing from any other host. Only
	// a preview, which the user opens, is framed. The terminal makes its own styles.
	previews := strings.Replace(a.Previews.URL(preview.Target{}), "://.", "://*.", 1)
	w.Header().Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' blob: data:; "+
		"connect-src 'self'; form-action 'self'; frame-src "+previews+"; frame-ancestors 'none'; base-uri 'none'")
	w.Header().Set("Referrer-Policy", "same-origin")
	a.serveBuilt(w, r, "index.html", "no-store")
}

// compressed holds each built file in gzip, by name, once it has been asked for.
var compressed sync.Map

func (a *API) serveBuilt(w http.ResponseWriter, r *http.Request, name, caching string) {
	content, err := fs.ReadFile(web.Build, path.Join("dist", name))
	if err != nil {
		plainProblem(http.StatusNotFound, "The app has no such file. Reload the page.").write(w)
		return
	}
	header := w.Header()
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		content = compress(name, content)
	}
	header.Set("Vary", "Accept-Encoding")
	header.Set("Cache-Control", caching)
	header.Set("Content-Type", mime.TypeByExtension(path.Ext(name)))
	header.Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content) // a failure means that the browser has gone
}

func compress(name string, content []byte) []byte {
	if known, ok := compressed.Load(name); ok {
		return known.([]byte)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(content) // a buffer does not fail
	_ = packer.Close()
	compressed.Store(name, packed.Bytes())
	return packed.Bytes()
}
