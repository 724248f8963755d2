package search

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// query matches a text that satisfies any one of its clauses.
type query []clause

type clause struct{ wanted, excluded []phrase }

// phrase is words in a row: a quotation, a path, an identifier or a single word.
type phrase struct {
	words []word
	// typed is how it was written, in lower case, if that has punctuation.
	typed string
}

// queryPart is a quotation, which the end of the query may close, or else a run of characters.
var queryPart = regexp.MustCompile(`(-?)(?:["“”„]([^"“”„]*)["“”„]?|([^\s\pZ"“”„]+))`)

// parse reads a query as a web search does. Every text is one.
func parse(text string) (q query) {
	fresh := true
	for _, part := range queryPart.FindAllStringSubmatch(norm.NFC.String(text), -1) {
		minus, quoted, bare := part[1], part[2], part[3]
		if strings.HasPrefix(bare, "-") { // a command's --flag
			minus, bare = "", minus+bare
		}
		if minus == "" && strings.EqualFold(bare, "or") && !fresh {
			fresh = true
			continue
		}
		p := phrase{words: appendWords(nil, quoted+bare)}
		if len(p.words) == 0 {
			continue
		}
		if strings.ContainsFunc(quoted+bare, func(r rune) bool { return !joinsWord(r) && !standsAlone(r) && r != ' ' }) {
			p.typed = strings.ToLower(quoted + bare)
		}
		if fresh {
			q, fresh = append(q, clause{}), false
		}
		if c := &q[len(q)-1]; minus == "" {
			c.wanted = append(c.wanted, p)
		} else {
			c.excluded = append(c.excluded, p)
		}
	}
	return q
}

// find returns how often the phrase occurs among words, and where in their text it first does.
func (p phrase) find(words []word) (count, offset int) {
	for i := len(words) - len(p.words); i >= 0; i-- {
		if words[i].digest == p.words[0].digest && slices.EqualFunc(words[i:i+len(p.words)], p.words, sameWord) {
			count, offset = count+1, words[i].offset
		}
	}
	return count, offset
}

func sameWord(a, b word) bool { return a.digest == b.digest }

// match is how well a text answers a query, and where.
type match struct {
	score  float64
	offset int
}

func (q query) match(text string, words []word) (best match, ok bool) {
	for _, c := range q {
		if m, matches := c.match(text, words); matches {
			if best.score == 0 {
				best.offset = m.offset
			}
			best.score, ok = best.score+m.score, true
		}
	}
	return best, ok
}

// match scores as BM25 does, less its weights for rare words, which would need the whole index.
func (c clause) match(text string, words []word) (m match, ok bool) {
	const saturation, lengthWeight, usualLength = 1.2, 0.75, 100
	for _, p := range c.excluded {
		if count, _ := p.find(words); count > 0 {
			return m, false
		}
	}
	damping := saturation * (1 - lengthWeight + lengthWeight*float64(len(words))/usualLength)
	for _, p := range slices.Backward(c.wanted) {
		count, offset := p.find(words)
		if count == 0 {
			return m, false
		}
		m.score, m.offset = m.score+float64(count)/(float64(count)+damping), offset
		if p.typed != "" && strings.Contains(strings.ToLower(text), p.typed) {
			m.score++ // user_id as typed comes before "user id"
		}
	}
	return m, true
}
