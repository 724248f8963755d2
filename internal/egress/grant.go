package egress

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/binding"
	"fountain/internal/endpoint"
	"fountain/internal/store/db"
)

// grant is a binding together with the value of its secret.
type grant struct {
	key, value string
	service    string
	pattern    binding.Pattern
	// headers are set on each request. With none, the placeholder is swapped instead.
	headers map[string]string
	// keys names every secret that it attaches.
	keys []string
	mask mask
	// builtIn grants leave alone a request that brings a credential of its own.
	builtIn bool
}

// modelKeys gives each model credential its host, and the prefix by which agents recognise its kind.
var modelKeys = map[string]struct{ host, prefix string }{
	"ANTHROPIC_API_KEY":            {"api.anthropic.com", "sk-ant-api03-"},
	"CLAUDE_CODE_OAUTH_TOKEN":      {"api.anthropic.com", "sk-ant-oat01-"},
	"OPENAI_API_KEY":               {"api.openai.com", "sk-"},
	"GEMINI_API_KEY":               {"generativelanguage.googleapis.com", "AIza"},
	"GOOGLE_GENERATIVE_AI_API_KEY": {"generativelanguage.googleapis.com", "AIza"},
}

// githubKeys is in rising order of precedence, as in GitHub's own CLI.
var githubKeys = []string{"GITHUB_TOKEN", "GH_TOKEN"}

const githubUser = "x-access-token"

func githubToken(secrets map[string]string) string {
	return strings.TrimSpace(cmp.Or(secrets[githubKeys[1]], secrets[githubKeys[0]]))
}

// Placeholder is what a sandbox holds instead of a brokered secret.
func Placeholder(key string) string {
	return modelKeys[key].prefix + "__" + strings.ToLower(key) + "__"
}

// grantsOf pairs the built-in and enabled bindings with the secrets that exist, in rising order of precedence.
func grantsOf(bindings []client.SecretBinding, secrets, accountKeys map[string]string) []grant {
	var grants []grant
	add := func(b client.SecretBindingSettings, values map[string]string, builtIn bool) {
		if g, ok := newGrant(b, values); ok {
			g.builtIn = builtIn
			grants = append(grants, g)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(modelKeys)) {
		value := cmp.Or(secrets[key], accountKeys[key])
		add(client.SecretBindingSettings{Key: key, Host: modelKeys[key].host, AuthType: binding.Substitute}, map[string]string{key: value}, true)
	}
	for _, key := range githubKeys {
		if !slices.ContainsFunc(bindings, func(b client.SecretBinding) bool { return b.Enabled && b.Key == key }) {
			add(client.SecretBindingSettings{Key: key, Host: "api.github.com", AuthType: binding.Bearer}, secrets, true)
			add(client.SecretBindingSettings{Key: key, Host: "github.com", AuthType: binding.Basic, Username: new(githubUser)}, secrets, true)
		}
	}
	builtIns := len(grants)
	for _, b := range bindings {
		if b.Enabled {
			add(b.SecretBindingSettings, secrets, false)
		}
	}
	slices.SortStableFunc(grants[builtIns:], func(a, b grant) int { return a.pattern.Specificity() - b.pattern.Specificity() })
	return grants
}

// newGrant reports false when there is no secret to attach.
func newGrant(b client.SecretBindingSettings, secrets map[string]string) (grant, bool) {
	// A value saved from a file ends with a line break, which no header can carry.
	value := strings.TrimSpace(secrets[b.Key])
	pattern, err := binding.ParsePattern(b.Host)
	if err != nil || value == "" {
		return grant{}, false
	}
	g := grant{key: b.Key, value: value, service: b.Host, pattern: pattern, headers: map[string]string{}, keys: []string{b.Key}, mask: maskOf(value)}
	switch b.AuthType {
	case binding.Bearer:
		g.headers["Authorization"] = "Bearer " + value
	case binding.Basic:
		g.headers["Authorization"] = basicAuth(db.String(b.Username), value)
		g.mask = append(g.mask, []byte(strings.TrimPrefix(g.headers["Authorization"], "Basic ")))
	case binding.APIKey:
		g.headers[db.String(b.Header)] = db.String(b.Prefix) + value
	case binding.Custom:
		for name, template := range b.Headers {
			g.headers[name] = binding.Reference.ReplaceAllStringFunc(template, func(reference string) string {
				key := binding.Reference.FindStringSubmatch(reference)[1]
				referred := strings.TrimSpace(secrets[key])
				if referred != "" && !slices.Contains(g.keys, key) {
					g.keys, g.mask = append(g.keys, key), append(g.mask, maskOf(referred)...)
				}
				return referred
			})
		}
	}
	return g, true
}

func basicAuth(username, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+password))
}

// attach puts credentials on a request. It returns the grants that took effect, the deciding one last.
func attach(r *http.Request, grants []grant) (used []grant) {
	// Where two grants would set one header, the one whose placeholder the request holds wins.
	var named, unnamed []grant
	for _, g := range grants {
		switch {
		case !g.pattern.MatchesPath(r.URL.Path):
		case g.isNamedIn(r):
			named = append(named, g)
		case !g.builtIn || r.Header.Get("Authorization") == "":
			unnamed = append(unnamed, g)
		}
	}
	taken := map[string]bool{}
	for _, g := range slices.Backward(append(unnamed, named...)) {
		applied := len(g.headers) == 0 && g.substitute(r, taken)
		for name, value := range g.headers {
			if name = http.CanonicalHeaderKey(name); !taken[name] {
				r.Header.Set(name, value)
				taken[name], applied = true, true
			}
		}
		if applied {
			used = append(used, g)
		}
	}
	slices.Reverse(used)
	return used
}

func (g grant) isNamedIn(r *http.Request) bool {
	placeholder := Placeholder(g.key)
	holds := func(text string) bool { return strings.Contains(text, placeholder) }
	for _, values := range r.Header {
		if slices.ContainsFunc(values, holds) {
			return true
		}
	}
	username, password, _ := r.BasicAuth()
	return holds(username) || holds(password) || holds(r.URL.RequestURI())
}

// substitute swaps the placeholder in the headers, path and query, and adds the headers it changed to
// taken. A model key goes only where vendors read one: elsewhere it might be stored or reflected.
func (g grant) substitute(r *http.Request, taken map[string]bool) (changed bool) {
	placeholder := Placeholder(g.key)
	swap := func(text, value string) string {
		changed = changed || strings.Contains(text, placeholder)
		return strings.ReplaceAll(text, placeholder, value)
	}
	if username, password, ok := r.BasicAuth(); ok && !g.builtIn && strings.Contains(username+password, placeholder) {
		r.SetBasicAuth(swap(username, g.value), swap(password, g.value))
		taken["Authorization"] = true
	}
	for name, values := range r.Header {
		for i, value := range values {
			if strings.Contains(value, placeholder) && (!g.builtIn || slices.Contains(endpoint.KeyHeaders, name)) {
				values[i], taken[name] = swap(value, g.value), true
			}
		}
	}
	if !g.builtIn {
		r.URL.RawPath, r.URL.Path = swap(r.URL.EscapedPath(), url.PathEscape(g.value)), swap(r.URL.Path, g.value)
		r.URL.RawQuery = swap(r.URL.RawQuery, url.QueryEscape(g.value))
	} else if query := r.URL.Query(); query.Get("key") == placeholder {
		query.Set("key", swap(placeholder, g.value))
		r.URL.RawQuery = query.Encode()
	}
	return changed
}
