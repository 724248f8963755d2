package binding

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"fountain/internal/fault"
	"fountain/internal/outbound"
)

// Pattern is a binding's host: name[:port][/path].
type Pattern struct {
	name string
	port int
	// path is nil when every path matches.
	path *regexp.Regexp
}

const maxPathLength = 256

// ParsePattern reads a lower-case host pattern. Its errors follow a field's name.
func ParsePattern(text string) (Pattern, error) {
	if text == "" {
		return Pattern{}, errors.New(fault.Blank)
	}
	if strings.Contains(text, "://") {
		return Pattern{}, errors.New("must not have a scheme: write api.example.com")
	}
	authority, path, _ := strings.Cut(text, "/")
	name, port, hasPort := strings.Cut(authority, ":")
	p := Pattern{name: name, port: 443}
	if !outbound.IsPublicName(strings.TrimPrefix(name, "*.")) {
		return p, errors.New("must be a domain name such as api.example.com or *.example.com, and not an address or an internal name")
	}
	if hasPort {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return p, errors.New("the port must be from 1 to 65535")
		}
		p.port = int(number)
	}
	if path == "" {
		return p, nil
	}
	if len(path) >= maxPathLength || strings.Contains(path, "**") || strings.ContainsAny(path, ` ?#[]\|<>"`) || strings.ContainsFunc(path, unicode.IsControl) {
		return p, errors.New(`the path has at most 256 characters, with no **, space or any of ?#[]\|<>"`)
	}
	// A pattern is stored in lower case, so its path must match in any case.
	var err error
	p.path, err = regexp.Compile(`(?is)^/` + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(path, "/")), `\*`, ".*") + `(/.*)?$`)
	return p, err
}

// MatchesHost reports whether the pattern covers any path of a host.
func (p Pattern) MatchesHost(host string, port int) bool {
	return port == p.port && outbound.MatchHost(p.name, host)
}

// MatchesPath reports whether a decoded path is the pattern's, or lies under it.
func (p Pattern) MatchesPath(path string) bool {
	return p.path == nil || p.path.MatchString(path) && !outbound.Climbs(path)
}

// Specificity is higher for the pattern that should win where two match.
func (p Pattern) Specificity() int {
	specificity := len(p.name) * 1000
	if !strings.HasPrefix(p.name, "*") {
		specificity = 1000 * 1000
	}
	if p.path != nil {
		specificity += len(p.path.String())
	}
	return specificity
}
