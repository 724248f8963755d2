package redact

// wrapDepth is how much of a pattern must have matched before a line break
// inside it is skipped. With less, the end of most lines would be held back.
const wrapDepth = 8

// matcher is an Aho-Corasick automaton. Besides matches it tells how much of a
// text's end could begin one, which libraries do not.
type matcher struct {
	root  [256]int32
	nodes []node
}

type node struct {
	child, sibling int32
	fallback       int32 // the longest proper suffix that is also in the trie
	depth          int32
	match          int32 // length of the longest pattern that ends here
	label          byte
}

// span is a run of bytes covered by matches.
type span struct{ start, end int }

func newMatcher(patterns []string) *matcher {
	m := &matcher{nodes: make([]node, 1)}
	for _, pattern := range patterns {
		m.insert(pattern)
	}
	for queue := []int32{0}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for id := m.nodes[parent].child; id != 0; id = m.nodes[id].sibling {
			if n := &m.nodes[id]; parent != 0 {
				n.fallback = m.step(m.nodes[parent].fallback, n.label)
				n.match = max(n.match, m.nodes[n.fallback].match)
			}
			queue = append(queue, id)
		}
	}
	return m
}

func (m *matcher) insert(pattern string) {
	var at int32
	for _, b := range []byte(pattern) {
		next := m.child(at, b)
		if next == 0 {
			next = int32(len(m.nodes))
			m.nodes = append(m.nodes, node{sibling: m.nodes[at].child, depth: m.nodes[at].depth + 1, label: b})
			m.nodes[at].child = next
			if at == 0 {
				m.root[b] = next
			}
		}
		at = next
	}
	m.nodes[at].match = m.nodes[at].depth
}

func (m *matcher) child(at int32, b byte) int32 {
	if at == 0 {
		return m.root[b]
	}
	id := m.nodes[at].child
	for id != 0 && m.nodes[id].label != b {
		id = m.nodes[id].sibling
	}
	return id
}

func (m *matcher) step(at int32, b byte) int32 {
	for {
		if next := m.child(at, b); next != 0 || at == 0 {
			return next
		}
		at = m.nodes[at].fallback
	}
}

// scan returns the matches in text, in order and with overlaps merged, and the
// offset from which the rest of text could still grow into a match.
func (m *matcher) scan(text string) (found []span, open int) {
	var at int32
	var breaks []int // offsets of the line breaks skipped in the current attempt
	for i := 0; i < len(text); i++ {
		b := text[i]
		if at == 0 {
			at, breaks = m.root[b], breaks[:0]
			continue
		}
		if isWrap(text, i) && m.nodes[at].depth >= wrapDepth && m.child(at, b) == 0 {
			breaks = append(breaks, i)
			continue
		}
		at = m.step(at, b)
		if length := m.nodes[at].match; length > 0 {
			found = merge(found, span{startOf(i+1, length, breaks), i + 1})
		}
		for at != 0 && m.nodes[at].child == 0 {
			at = m.nodes[at].fallback
		}
	}
	if at == 0 {
		return found, len(text)
	}
	return found, startOf(len(text), m.nodes[at].depth, breaks)
}

// isWrap reports whether text[i], which is not the first byte, belongs to a
// single line break. A blank line is no wrap, which bounds what is held back.
func isWrap(text string, i int) bool {
	switch text[i] {
	case '\n':
		return text[i-1] != '\n'
	case '\r':
		return text[i-1] != '\n' && text[i-1] != '\r'
	}
	return false
}

// startOf counts length bytes back from end, not counting skipped breaks.
func startOf(end int, length int32, breaks []int) int {
	start := end - int(length)
	for i := len(breaks) - 1; i >= 0 && breaks[i] >= start; i-- {
		start--
	}
	return start
}

func merge(found []span, next span) []span {
	for len(found) > 0 && found[len(found)-1].end > next.start {
		next.start = min(next.start, found[len(found)-1].start)
		found = found[:len(found)-1]
	}
	return append(found, next)
}
