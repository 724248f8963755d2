package redact_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	random "math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"fountain/internal/redact"
)

const secret = `p@ss "wörd"/<1>?&(x)`

func inChunks(set *redact.Set, text string, size func() int) (shown []string) {
	var tail redact.Tail
	for text != "" {
		n := min(size(), len(text))
		var part string
		part, tail = set.Feed(tail, text[:n])
		shown, text = append(shown, part), text[n:]
	}
	return append(shown, set.Flush(tail))
}

func TestEveryFormIsHiddenAtEveryCut(t *testing.T) {
	set := redact.New([]string{secret})
	for _, form := range []string{
		secret,
		`p@ss \"wörd\"/<1>?&(x)`,
		`p@ss \"w\u00f6rd\"/<1>?&(x)`,
		`p@ss \"w\u00f6rd\"\/<1>?&(x)`,
		`p@ss \"wörd\"/\u003c1\u003e?\u0026(x)`,
		`p%40ss+%22w%C3%B6rd%22%2F%3C1%3E%3F%26%28x%29`,
		`p%40ss%20%22w%C3%B6rd%22%2F%3C1%3E%3F%26(x)`,
		`p%40ss%20%22w%C3%B6rd%22/%3C1%3E%3F%26%28x%29`,
		base64.StdEncoding.EncodeToString([]byte(secret)),
		base64.URLEncoding.EncodeToString([]byte(secret)),
	} {
		for size := 1; size <= len(form)+2; size++ {
			parts := inChunks(set, "é "+form+" é", func() int { return size })
			if got := strings.Join(parts, ""); got != "é [REDACTED] é" {
				t.Fatalf("%s in chunks of %d gave %q", form, size, got)
			}
			for _, part := range parts {
				if !utf8.ValidString(part) {
					t.Fatalf("chunks of %d split a character: %q", size, parts)
				}
			}
		}
	}
}

func TestBase64IsHiddenAtAnyOffsetInWrappedOutput(t *testing.T) {
	token := "ftn_" + strings.Repeat("0123456789abcdef", 4)
	set := redact.New([]string{token})
	wrap := regexp.MustCompile(`.{76}`)
	for offset := range 60 {
		encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("#", offset) + token + "\nmore"))
		masked := set.Mask(wrap.ReplaceAllString(encoded, "$0\r\n"))
		shown := len(strings.NewReplacer(redact.Marker, "", "\r\n", "").Replace(masked))
		if hidden := len(encoded) - shown; hidden < len(token)*4/3-10 {
			t.Errorf("offset %d: only %d characters hidden in %q", offset, hidden, masked)
		}
	}
}

func TestOnlyAPossibleStartIsHeldBack(t *testing.T) {
	set := redact.New([]string{"sk-live-12345", "short"})
	for chunk, want := range map[string]string{
		"a short note.":      "a short note.",
		"the key is sk-li":   "the key is ",
		"sk-li is not it.":   "sk-li is not it.",
		"ends in s\n":        "ends in s\n",
		"sk-live-12345":      "[REDACTED]",
		"sk-live-12345\n":    "[REDACTED]\n",
		"sk-live-123\n\nend": "sk-live-123\n\nend",
	} {
		if got, _ := set.Feed(redact.Tail{}, chunk); got != want {
			t.Errorf("%q showed %q, want %q", chunk, got, want)
		}
	}
}

func TestChunksGiveTheSameResultAsTheWholeText(t *testing.T) {
	dice := random.New(random.NewPCG(1, 2))
	word := func(length int) string {
		var b strings.Builder
		for range length {
			b.WriteByte("aab"[dice.IntN(3)])
		}
		return b.String()
	}
	for range 3000 {
		secrets := []string{word(8), word(9 + dice.IntN(8)), word(12)}
		set := redact.New(secrets)
		text := word(dice.IntN(20)) + secrets[dice.IntN(3)] + word(dice.IntN(20)) + " " + secrets[dice.IntN(3)]
		whole := set.Mask(text)
		chunked := strings.Join(inChunks(set, text, func() int { return 1 + dice.IntN(9) }), "")
		// A secret that bridges two hidden ones may come too late to join their markers.
		joined := regexp.MustCompile(`(\[REDACTED\])+`)
		if joined.ReplaceAllString(chunked, "*") != joined.ReplaceAllString(whole, "*") {
			t.Fatalf("secrets %q, text %q: chunked %q, whole %q", secrets, text, chunked, whole)
		}
		for _, s := range secrets {
			if strings.Contains(chunked, s) {
				t.Fatalf("%q is left in %q", s, chunked)
			}
		}
	}
}

func TestMaskJSONKeepsJSONValid(t *testing.T) {
	set := redact.New([]string{"hunter2-secret", "12345678", `{"k":"private"}`, "two\nlines here"})
	for text, want := range map[string]string{
		`{"a":"x hunter2-secret y","b":[1,true]}`: `{"a":"x [REDACTED] y","b":[1,true]}`,
		`{"a":"\u0068unter2\u002dsecret"}`:        `{"a":"[REDACTED]"}`,
		`{"hunter2-secret":12345678,"n":-1.5e3}`:  `{"[REDACTED]":"[REDACTED]","n":-1.5e3}`,
		`{"input":{"k":"private"}}`:               `{"input":{"[REDACTED]":"[REDACTED]"}}`,
		`["two\nlines here","two\\nlines here"]`:  `["[REDACTED]","[REDACTED]"]`,
		`{"a":"nothing \"here\"\n"}`:              `{"a":"nothing \"here\"\n"}`,
	} {
		if got := set.MaskJSON(text); got != want || !json.Valid([]byte(got)) {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}

func BenchmarkFeedWith200Secrets(b *testing.B) {
	var secrets []string
	for range 200 {
		secrets = append(secrets, rand.Text()+rand.Text())
	}
	set := redact.New(secrets)
	chunk := strings.Repeat("The Quick brown fox, 42 times. ", 8)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		set.Feed(redact.Tail{}, chunk)
	}
}
