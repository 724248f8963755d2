package outbound

import (
	"regexp"
	"strings"
)

// MatchHost reports whether host is pattern or, for "*.example.com", any name under example.com.
func MatchHost(pattern, host string) bool {
	if domain, ok := strings.CutPrefix(pattern, "*."); ok {
		return strings.HasSuffix(host, "."+domain)
	}
	return host == pattern
}

var parentSegment = regexp.MustCompile(`(?i)[/\\](\.|%2e){2}([/\\;%]|$)`)

// Climbs reports whether some server could read a decoded path as leaving the directory it starts in.
func Climbs(path string) bool { return parentSegment.MatchString(path) }
