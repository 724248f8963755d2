package fault

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// The stock problems, which clients recognise.
const (
	Blank = "can't be blank"
	Taken = "has already been taken"
)

// MaxName is the most characters in the name of anything.
const MaxName = 200

// Require records a problem if text is blank or has more than limit characters.
func (f Fields) Require(field, text string, limit int) {
	if strings.TrimSpace(text) == "" {
		f.Add(field, Blank)
	}
	f.Limit(field, text, limit)
}

// Limit records a problem if text has more than limit characters.
func (f Fields) Limit(field, text string, limit int) {
	if utf8.RuneCountInString(text) > limit {
		f.Add(field, fmt.Sprintf("should be at most %d character(s)", limit))
	}
}
