package egress

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMaskingHoldsHoweverAStreamIsCut(t *testing.T) {
	const secret = "abab-secret-abab"
	m := maskOf(secret)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{secret, secret[:9], secret[4:], "ab", "\xff\x00", "other"})).Draw(t, "text"), "")
		var pieces []io.Reader
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			pieces, rest = append(pieces, strings.NewReader(rest[:n])), rest[n:]
		}
		got, err := io.ReadAll(&maskedBody{ReadCloser: io.NopCloser(io.MultiReader(pieces...)), mask: m})
		want := m.apply([]byte(text))
		if err != nil || len(got) != len(want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
		for i := range got {
			// Only the first bytes of a secret may get out before it is recognised.
			early := got[i] == text[i] && strings.Contains(text[max(0, i-minHeld+2):min(len(text), i+len(secret))], secret)
			if got[i] != want[i] && !early {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		if bytes.Contains(got, []byte(secret)) {
			t.Fatalf("the secret is in %q", got)
		}
	})
}
