package api

import (
	"cmp"
	_ "embed"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"fountain/internal/audit"
	"fountain/internal/fault"
)

// The pages here are those that a mail, an app or a terminal sends a person to.
// They work with no script, and all have one shape: some text and a form.

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(pageSource)) })

// view is a page to show, or with RedirectTo a place to go.
type view struct {
	Product, Title, Text, Problem string

	Action  string // by default, the page's own address
	Fields  []field
	Buttons []string
	Links   []link

	RedirectTo string
}

// field is an input, which is hidden if it has no label.
type field struct{ Label, Name, Type, Autocomplete, Value string }

type link struct{ Text, Path string }

// visit is a request for a page.
type visit struct {
	*http.Request
	w   http.ResponseWriter
	who caller // zero unless the browser is signed in
}

func (v visit) submitted() bool { return v.Method == http.MethodPost }

// page serves GET and POST of a path. POST counts against limit's hourly limit.
// If show returns an error, its view is shown with the error's message.
func (a *API) page(path string, limit route, show func(visit) (view, error)) {
	serve := func(w http.ResponseWriter, r *http.Request) {
		shown, err := a.visit(w, r, show)
		a.render(w, r, shown, err)
	}
	a.guard(route{pattern: "GET " + path, access: public, page: true}, serve)
	a.guard(route{pattern: "POST " + path, access: public, page: true, id: limit.id, perHour: limit.perHour}, serve)
}

func (a *API) visit(w http.ResponseWriter, r *http.Request, show func(visit) (view, error)) (view, error) {
	if err := a.crossSite(r); err != nil {
		return view{}, err
	}
	limitBody(w, r)
	if r.ParseForm() != nil || !valuesAreText(r.Form) {
		return view{}, fault.New(fault.BadRequest, "bad_request", "The form could not be read.")
	}
	call := requestOf(r.Context())
	call.audit.Actor = audit.Browser
	who, err := a.sessionCaller(call, r)
	if err != nil && !fault.Is(err, fault.Unauthenticated) {
		return view{}, err
	}
	return show(visit{r, w, who})
}

func (a *API) render(w http.ResponseWriter, r *http.Request, shown view, err error) {
	header, status := w.Header(), http.StatusOK
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "same-origin") // a page's address can hold a token
	if err != nil {
		refusal := a.explain(r.Context(), err)
		status, shown.Problem = refusal.status, strings.ToUpper(refusal.Message[:1])+refusal.Message[1:]
	} else if shown.RedirectTo != "" {
		header.Set("Location", shown.RedirectTo)
		w.WriteHeader(http.StatusFound)
		return
	}
	shown.Product, shown.Title, shown.Action = a.Config.ProductName, cmp.Or(shown.Title, "That did not work"), cmp.Or(shown.Action, r.URL.Path)
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'")
	w.WriteHeader(status)
	_ = pageTemplate().Execute(w, shown) // fails only if the visitor has left
}

// signInFirst sends a visitor to sign in, and then back.
func signInFirst(v visit) (view, error) {
	back := url.URL{Path: v.URL.Path, RawQuery: v.Form.Encode()}
	return view{RedirectTo: "/auth/login?next=" + url.QueryEscape(back.String())}, nil
}

// localPath returns next if it is a path on this server, and otherwise "/".
func localPath(next string) string {
	// Browsers read a backslash as a slash; url.Parse refuses the tabs and newlines that they drop.
	if _, err := url.Parse(next); err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}
