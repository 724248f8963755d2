// Package userfile reads the files that people write for the command:
// manifests and .env files. Every error names the file and the line, and none
// quotes a secret.
package userfile

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxBytes = 4 << 20

// Text reads a file whatever its byte-order mark and line ends.
func Text(name string, file io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	if len(content) > maxBytes {
		return "", fmt.Errorf("%s is larger than %d MiB", name, maxBytes>>20)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", Place{name, i + 1}.Errorf("this is not UTF-8 text; save the file as UTF-8")
		}
	}
	return text, nil
}

// Place is a line of a file, or with no line, a flag.
type Place struct {
	File string
	Line int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf returns an error that starts with the place.
func (p Place) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", p, fmt.Sprintf(format, args...))
}

// suggest ends a message with the known word that is nearest to typed, or else with all of them.
func suggest(typed string, known []string) string {
	plain := strings.NewReplacer("_", "", "-", "")
	typed = plain.Replace(strings.ToLower(typed[:min(len(typed), 100)]))
	distance := func(word string) int {
		word = plain.Replace(strings.ToLower(word))
		apart := levenshtein.ComputeDistance(typed, word)
		if min(len(typed), len(word)) >= 3 && (strings.HasPrefix(word, typed) || strings.HasPrefix(typed, word)) {
			return min(apart, 2)
		}
		return apart
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(typed)/4) {
		return "did you mean " + nearest + "?"
	}
	return "there are: " + strings.Join(known, ", ")
}
