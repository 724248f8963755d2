package permission

import (
	"strings"
	"testing"
)

func TestVerdict(t *testing.T) {
	policy := Policy{"default": "ask", "read": "auto_allow", "execute": "auto_deny", "other": "auto_deny", "git status": "auto_allow"}
	for _, c := range []struct {
		title, kind string
		want        Verdict
	}{
		{"git status", "execute", Allow},
		{"git push", "execute", Deny},
		{"Read a.txt", "read", Allow},
		{"Edit a.txt", "edit", Ask},
		{"read", "execute", Deny},
		{"default", "execute", Deny},
		{"a tool with no kind", "", Deny},
	} {
		if got := policy.Verdict(c.title, c.kind); got != c.want {
			t.Errorf("Verdict(%q, %q) = %s, want %s", c.title, c.kind, got, c.want)
		}
	}
	if got := Strictest("ls", "execute", nil, Policy{"execute": "ask"}, Policy{"ls": "auto_allow"}); got != Ask {
		t.Errorf("Strictest = %s, want ask", got)
	}
}

func TestWidens(t *testing.T) {
	base := Policy{"execute": "ask"}
	for _, c := range []struct {
		base, launch Policy
		want         string
	}{
		{base, nil, ""},
		{base, Policy{"execute": "auto_deny"}, ""},
		{base, Policy{"default": "ask"}, ""},
		{base, Policy{"execute": "auto_allow"}, "execute"},
		{base, Policy{"edit": "ask"}, "execute"},
		{Policy{"default": "ask"}, Policy{"default": "ask", "ls": "auto_allow"}, "ls"},
		{Policy{"default": "ask"}, Policy{"edit": "auto_deny"}, "default"},
	} {
		if key, widens := Widens(c.base, c.launch); key != c.want || widens != (c.want != "") {
			t.Errorf("Widens(%v, %v) = %q, %v; want %q", c.base, c.launch, key, widens, c.want)
		}
	}
}

func TestValidate(t *testing.T) {
	if err := (Policy{"default": "ask", "ls": "auto_allow"}).Validate(); err != nil {
		t.Error(err)
	}
	for want, policy := range map[string]Policy{`"edit"`: {"edit": "yes"}, "blank": {" ": "ask"}} {
		if err := policy.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Validate(%v) = %v, want it to name %s", policy, err, want)
		}
	}
}
