// Package redact hides secrets in text, however the text is cut into chunks.
//
// A secret is also found in its JSON-escaped, URL-encoded and base64 forms, and
// when a line break interrupts it. Values under MinLength bytes are left alone:
// they would match ordinary words.
package redact

import (
	"strings"
	"unicode/utf8"
)

const (
	// Marker stands where a secret was.
	Marker = "[REDACTED]"
	// MinLength is the length in bytes of the shortest value that is hidden.
	MinLength = 8
)

// Set finds a fixed list of secrets. It is safe for concurrent use.
type Set struct{ matcher *matcher }

// New returns the Set that hides values.
func New(values []string) *Set {
	var patterns []string
	for _, value := range values {
		if len(value) >= MinLength {
			patterns = append(patterns, forms(value)...)
		}
	}
	return &Set{newMatcher(patterns)}
}

// Tail is the end of a stream that could be the start of a secret. The zero
// Tail begins a stream.
type Tail struct {
	Text []byte `json:"text,omitempty"`
	// Hidden counts the bytes of Text that a Marker already stands for.
	Hidden int `json:"hidden,omitempty"`
}

// Mask returns a whole text with its secrets hidden.
func (s *Set) Mask(text string) string {
	found, _ := s.matcher.scan(text)
	shown, _ := hide(text, found, 0, len(text))
	return shown
}

// Feed takes the next chunk of a stream. It returns what is safe to show now,
// and holds back only what could still become a secret or a whole character.
func (s *Set) Feed(tail Tail, chunk string) (string, Tail) {
	text := string(tail.Text) + chunk
	found, open := s.matcher.scan(text)
	cut := min(open, wholeCharacters(text))
	shown, hiddenTo := hide(text, found, tail.Hidden, cut)
	if cut == len(text) {
		return shown, Tail{}
	}
	return shown, Tail{Text: []byte(text[cut:]), Hidden: max(0, hiddenTo-cut)}
}

// Flush ends a stream, and returns what was held back.
func (s *Set) Flush(tail Tail) string {
	text := string(tail.Text)
	found, _ := s.matcher.scan(text)
	shown, _ := hide(text, found, tail.Hidden, len(text))
	return shown
}

// hide returns text[hiddenTo:cut] with a Marker for each span that starts
// there, and the end of the last thing hidden, which may lie beyond cut.
func hide(text string, found []span, hiddenTo, cut int) (string, int) {
	var shown strings.Builder
	for _, secret := range found {
		if secret.start >= cut {
			break
		}
		if secret.start >= hiddenTo {
			shown.WriteString(text[hiddenTo:secret.start])
			shown.WriteString(Marker)
		}
		hiddenTo = max(hiddenTo, secret.end)
	}
	rest := text[min(hiddenTo, cut):cut]
	if shown.Len() == 0 {
		return rest, hiddenTo
	}
	shown.WriteString(rest)
	return shown.String(), hiddenTo
}

// wholeCharacters returns the length of text without an unfinished last character.
func wholeCharacters(text string) int {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRuneInString(text[i:]) {
				return i
			}
			break
		}
	}
	return len(text)
}
