package redact

import (
	"encoding/json"
	"strings"
)

// MaskJSON hides the secrets in a valid JSON text and keeps it valid. Strings
// are matched decoded, so no choice of escapes hides a secret from it.
func (s *Set) MaskJSON(text string) string {
	found, _ := s.matcher.scan(text)
	if len(found) == 0 && !strings.Contains(text, `\`) {
		return text
	}
	var masked strings.Builder
	copied := 0
	for value := nextValue(text, 0); value.start < len(text); value = nextValue(text, value.end) {
		for len(found) > 0 && found[0].end <= value.start {
			found = found[1:]
		}
		if replacement, changed := s.maskValue(text, value, found); changed {
			quoted, _ := json.Marshal(replacement) // strings always encode
			masked.WriteString(text[copied:value.start])
			masked.Write(quoted)
			copied = value.end
		}
	}
	if copied == 0 {
		return text
	}
	return masked.String() + text[copied:]
}

// maskValue decides on one string or number, given the matches in the raw text
// that end after its start.
func (s *Set) maskValue(text string, value span, found []span) (replacement string, changed bool) {
	raw := text[value.start:value.end]
	touched := len(found) > 0 && found[0].start < value.end
	// A number cannot hold a Marker, and a secret that is itself JSON covers whole values.
	if touched && (raw[0] != '"' || found[0].start <= value.start || found[0].end >= value.end) {
		return Marker, true
	}
	if !touched && !strings.Contains(raw, `\`) {
		return "", false
	}
	var decoded string
	if json.Unmarshal([]byte(raw), &decoded) != nil {
		return Marker, true
	}
	replacement = s.Mask(decoded)
	return replacement, replacement != decoded
}

// nextValue finds the first string or number at or after from.
func nextValue(text string, from int) span {
	offset := strings.IndexAny(text[from:], `"-0123456789`)
	if offset < 0 {
		return span{len(text), len(text)}
	}
	start := from + offset
	end := start + 1
	if text[start] != '"' {
		return span{start, len(text) - len(strings.TrimLeft(text[end:], "0123456789.eE+-"))}
	}
	for end < len(text) && text[end] != '"' {
		if text[end] == '\\' {
			end++
		}
		end++
	}
	return span{start, min(end+1, len(text))}
}
