package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// forms lists the ways that common tools print a value. Repeats are harmless.
func forms(value string) []string {
	all := []string{value}
	// Shells and editors drop the line break that ends a key file.
	if trimmed := strings.TrimSpace(value); len(trimmed) >= MinLength {
		all = append(all, trimmed)
	}
	all = append(all, jsonForms(value)...)
	all = append(all, urlForms(value)...)
	return append(all, base64Forms(value)...)
}

var unescapeHTML = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

func jsonForms(value string) []string {
	quoted, _ := json.Marshal(value) // strings always encode
	htmlSafe := string(quoted[1 : len(quoted)-1])
	plain := unescapeHTML.Replace(htmlSafe)
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(plain)) {
		if unit < utf8.RuneSelf {
			ascii.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return []string{htmlSafe, plain, ascii.String(), strings.ReplaceAll(ascii.String(), "/", `\/`)}
}

var unescapeMarks = strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")

func urlForms(value string) []string {
	query := url.QueryEscape(value)
	strict := strings.ReplaceAll(query, "+", "%20")
	return []string{
		query,
		strict,
		url.PathEscape(value),
		unescapeMarks.Replace(strict),          // JavaScript's encodeURIComponent
		strings.ReplaceAll(strict, "%2F", "/"), // Python's quote
	}
}

// base64Forms covers the value alone, and inside a longer text, where it may
// start at any of three offsets within a group.
func base64Forms(value string) []string {
	var all []string
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		all = append(all, encoding.EncodeToString([]byte(value)))
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
			// The characters that no neighbouring byte has a share in.
			own := encoded[(offset*8+5)/6 : (offset+len(value))*8/6]
			all = append(all, own)
			if len(own) >= 3*wrapDepth {
				// For when a line ends too early in the value to be skipped.
				all = append(all, own[wrapDepth:])
			}
		}
	}
	return all
}
