package provision

import (
	"fmt"
	"strings"
	"testing"
)

func TestReadHead(t *testing.T) {
	a, b := strings.Repeat("a", 40), strings.Repeat("b", 40)
	advertise := func(lines ...string) string {
		text := "001e# service=git-upload-pack\n0000"
		for _, line := range lines {
			text += fmt.Sprintf("%04x%s\n", len(line)+5, line)
		}
		return text + "0000"
	}
	usual := advertise(a+" HEAD\x00thin-pack symref=HEAD:refs/heads/main agent=git/2", a+" refs/heads/main",
		b+" refs/heads/v1", b+" refs/pull/7/head", a+" refs/tags/v1")
	for name, c := range map[string]struct {
		advertisement, ref string
		want               head
		problem            string
	}{
		"the default branch":       {usual, "", head{"refs/heads/main", a}, ""},
		"a branch before a tag":    {usual, "v1", head{"refs/heads/v1", b}, ""},
		"a full name":              {usual, "refs/tags/v1", head{"refs/tags/v1", a}, ""},
		"a pull request":           {usual, "pull/7/head", head{"refs/pull/7/head", b}, ""},
		"a short commit":           {usual, "abcdef1", head{"commit", "abcdef1"}, ""},
		"a detached default":       {advertise(a + " HEAD\x00thin-pack"), "", head{"commit", a}, ""},
		"no commits":               {advertise(strings.Repeat("0", 40) + " capabilities^{}\x00thin-pack"), "", emptyRepository, ""},
		"no default":               {advertise(a + " refs/heads/x\x00thin-pack"), "", head{}, "no default branch"},
		"a web page":               {"<!doctype html>", "", head{}, "does not answer as a git repository"},
		"a list that is cut short": {usual[:len(usual)-4], "absent", head{}, "cut short"},
	} {
		got, err := readHead(strings.NewReader(c.advertisement), c.ref)
		if got != c.want || (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%s: got %v, %v; want %v, %q", name, got, err, c.want, c.problem)
		}
	}
}
