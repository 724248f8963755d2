package search

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// digest is a 64-bit FNV-1a hash, which stands for a word.
type digest uint64

const emptyDigest digest = 14695981039346656037

func (d digest) add(b byte) digest { return (d ^ digest(b)) * 1099511628211 }

func digestOf(text string) digest {
	d := emptyDigest
	for i := range len(text) {
		d = d.add(text[i])
	}
	return d
}

// word is one word of a text, whatever its case and accents.
type word struct {
	digest digest
	offset int
}

// unspaced are the scripts that do not set their words apart. Each character
// counts as a word, so that any run of them is found as a phrase.
var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
	unicode.So, // emoji
}

const firstUnspaced = 0x0e00

func standsAlone(r rune) bool { return r >= firstUnspaced && unicode.In(r, unspaced...) }

func joinsWord(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9'
	}
	return unicode.In(r, unicode.L, unicode.N, unicode.M) && !standsAlone(r) && !unicode.Is(unicode.Variation_Selector, r)
}

// appendWords splits text, which is in NFC, at everything but letters and digits.
func appendWords(words []word, text string) []word {
	start := -1
	end := func(at int) {
		if start >= 0 {
			words, start = append(words, word{fold(text[start:at]), start}), -1
		}
	}
	for i, r := range text {
		if joinsWord(r) {
			if start < 0 {
				start = i
			}
		} else if end(i); standsAlone(r) && r != utf8.RuneError {
			start = i
			end(i + utf8.RuneLen(r))
		}
	}
	end(len(text))
	return words
}

func fold(text string) digest {
	d := emptyDigest
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return digestOf(strings.Map(dropAccent, cases.Fold().String(norm.NFKD.String(text))))
		}
		d = d.add(text[i] | 0x20) // which leaves a digit as it is
	}
	return d
}

// dropAccent drops the marks of European alphabets, and the optional vowels of
// Hebrew and Arabic. Other scripts' marks are part of the spelling.
func dropAccent(r rune) rune {
	if 0x0300 <= r && r <= 0x06ff && unicode.Is(unicode.Mn, r) {
		return -1
	}
	return r
}
