// Package script reads the directives with which a test's prompt tells the
// scripted model or the scripted agent what to do. Each is a line of its own:
//
//	#shell git status
//	#say All done
package script

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Directive is one "#name argument" line.
type Directive struct {
	Name, Arg string
}

var directiveLine = regexp.MustCompile(`(?m)^#([a-z][a-z-]*)(?: (.*))?$`)

// Parse returns a prompt's directives in order.
func Parse(prompt string) []Directive {
	var directives []Directive
	for _, match := range directiveLine.FindAllStringSubmatch(prompt, -1) {
		directives = append(directives, Directive{Name: match[1], Arg: match[2]})
	}
	return directives
}

// Cut splits the argument after its first word.
func (d Directive) Cut() (first, rest string) {
	first, rest, _ = strings.Cut(d.Arg, " ")
	return first, rest
}

// Int reads the argument's first word as a number; anything else is 0.
func (d Directive) Int() int {
	first, _ := d.Cut()
	n, _ := strconv.Atoi(first)
	return n
}

// Chunks carries out "#chunks N [interval]": it emits Chunk(1) to Chunk(N) until emit returns false.
func (d Directive) Chunks(emit func(text string) bool) {
	_, rest := d.Cut()
	interval, _ := time.ParseDuration(rest)
	for n := range d.Int() {
		if !emit(Chunk(n + 1)) {
			return
		}
		time.Sleep(interval)
	}
}

// Chunk is the text of the nth numbered chunk.
func Chunk(n int) string { return fmt.Sprintf("[%d]", n) }

// AllChunks is the whole reply to "#chunks n".
func AllChunks(n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(Chunk(i + 1))
	}
	return text.String()
}

// Unquote returns a Go-quoted text as it is meant, and any other as it is.
func Unquote(text string) string {
	if unquoted, err := strconv.Unquote(text); err == nil {
		return unquoted
	}
	return text
}
