// Package interpolate fills in ${VAR}, for the server and for manifests alike.
package interpolate

import "regexp"

var reference = regexp.MustCompile(`\$\$|\$\{[A-Z_][A-Z0-9_]*\}`)

// Fill replaces each ${NAME} with its value, and $$ with $, in one pass.
func Fill(text string, value func(name string) string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		return value(match[2 : len(match)-1])
	})
}
