package conversation

import (
	"strings"
	"testing"
)

func TestATitleIsOnePlainLine(t *testing.T) {
	for answer, want := range map[string]string{
		"\n\"Fix the login bug\"\r\nIt is short.":     "Fix the login bug",
		"## **Fix  the\tlogin bug**":                  "Fix the login bug",
		"<think>\nHm.\n</think>\n\nFix the login bug": "Fix the login bug",
		strings.Repeat("é", 60):                       strings.Repeat("é", 50),
		" \n":                                         "",
	} {
		if got := titleIn(answer); got != want {
			t.Errorf("%q gave %q, want %q", answer, got, want)
		}
	}
}
