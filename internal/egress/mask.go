package egress

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"

	"fountain/internal/redact"
)

// mask overwrites credentials that a host echoes back. It keeps every length, so
// Content-Length and the framing of binary protocols stay true.
type mask [][]byte

func maskOf(values ...string) mask {
	var m mask
	for _, value := range values {
		for _, form := range redact.Forms(value) {
			m = append(m, []byte(form))
		}
	}
	return m
}

// minHeld is the shortest start of a credential that is held back at the end of a
// read. Holding a single matching byte would stall a peer that waits for it.
const minHeld = 4

// overwrite hides in dst what it finds in src, which has the same length.
func (m mask) overwrite(dst, src []byte) {
	for _, form := range m {
		for from := 0; ; from++ {
			found := bytes.Index(src[from:], form)
			if found < 0 {
				break
			}
			from += found
			for i := range form {
				dst[from+i] = '*'
			}
		}
	}
}

func (m mask) apply(data []byte) []byte {
	masked := slices.Clone(data)
	m.overwrite(masked, data)
	return masked
}

func (m mask) text(text string) string { return string(m.apply([]byte(text))) }

func (m mask) header(header http.Header) {
	for name, values := range header {
		for i, value := range values {
			values[i] = m.text(value)
		}
		if slices.ContainsFunc(m, func(form []byte) bool { return len(form) <= len(name) && containsFold(name, string(form)) }) {
			delete(header, name)
		}
	}
}

func containsFold(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

// unfinished returns the length of the longest end of data that begins a credential.
func (m mask) unfinished(data []byte) int {
	longest := 0
	for _, form := range m {
		for n := min(len(form)-1, len(data)); n > longest; n-- {
			if data[len(data)-n] == form[0] && bytes.HasSuffix(data, form[:n]) {
				longest = n
			}
		}
	}
	return longest
}

// maskedBody masks a stream however its reads divide a credential.
type maskedBody struct {
	io.ReadCloser
	mask mask
	// raw and masked are the same stretch of the stream; masked[sent:ready] may be read.
	raw, masked []byte
	sent, ready int
	// keep is how much of raw's end the next read could complete.
	keep int
	err  error
}

func (b *maskedBody) Read(p []byte) (int, error) {
	for b.sent == b.ready && b.err == nil && len(p) > 0 {
		var n int
		n, b.err = b.ReadCloser.Read(p)
		drop := len(b.raw) - b.keep
		b.raw = append(append(b.raw[:0], b.raw[drop:]...), p[:n]...)
		b.masked = append(append(b.masked[:0], b.masked[drop:]...), p[:n]...)
		b.mask.overwrite(b.masked, b.raw)
		b.sent -= drop
		b.keep, b.ready = b.mask.unfinished(b.raw), len(b.raw)
		if b.keep >= minHeld && b.err == nil {
			b.ready = max(b.sent, b.ready-b.keep)
		}
	}
	n := copy(p, b.masked[b.sent:b.ready])
	if b.sent += n; b.sent < b.ready {
		return n, nil
	}
	return n, b.err
}

// Masker returns what overwrites secrets in a stream, and keeps its length.
func Masker(secrets []string) func(io.Reader) io.Reader {
	m := maskOf(secrets...)
	return func(stream io.Reader) io.Reader { return &maskedBody{ReadCloser: io.NopCloser(stream), mask: m} }
}
