// Package permission decides what happens when an agent asks to use a tool.
//
// A policy maps a tool call's exact title, its ACP kind, or "default" to a
// verdict: {"default": "auto_allow", "execute": "ask"}.
package permission

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Verdict is a policy's answer to one tool call.
type Verdict string

// The verdicts, from loose to strict.
const (
	Allow Verdict = "auto_allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "auto_deny"
)

// DefaultKey holds the verdict for calls that no other key matches.
const DefaultKey = "default"

// Kinds are ACP's tool kinds. Any other key of a policy is a title.
var Kinds = []string{"read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other"}

const (
	maxKeys     = 200
	maxKeyBytes = 1000
)

// strictness ranks a verdict that it does not know with Deny, so a damaged policy fails closed.
func (v Verdict) strictness() int {
	switch v {
	case Allow:
		return 0
	case Ask:
		return 1
	default:
		return 2
	}
}

// Policy maps keys to verdicts. The empty policy allows everything.
type Policy map[string]string

// Validate reports the first key that is malformed or has no valid verdict.
func (p Policy) Validate() error {
	if len(p) > maxKeys {
		return fmt.Errorf("a policy has at most %d keys", maxKeys)
	}
	for _, key := range slices.Sorted(maps.Keys(p)) {
		switch {
		case strings.TrimSpace(key) == "":
			return errors.New(`a key is blank; use "default", a tool kind or a tool call's title`)
		case len(key) > maxKeyBytes:
			return fmt.Errorf("a key is longer than %d bytes", maxKeyBytes)
		case !slices.Contains([]Verdict{Allow, Ask, Deny}, Verdict(p[key])):
			return fmt.Errorf("the verdict for %q must be %s, %s or %s", key, Allow, Ask, Deny)
		}
	}
	return nil
}

// Verdict looks up a tool call by title, then by kind, then takes the default.
func (p Policy) Verdict(title, kind string) Verdict {
	// The agent writes titles: a command named "read" must not get the verdict of that kind.
	if verdict, ok := p[title]; ok && isTitle(title) {
		return Verdict(verdict)
	}
	if !slices.Contains(Kinds, kind) {
		kind = "other"
	}
	for _, key := range []string{kind, DefaultKey} {
		if verdict, ok := p[key]; ok {
			return Verdict(verdict)
		}
	}
	return Allow
}

// Restricts reports whether any tool call could get a verdict other than Allow.
func (p Policy) Restricts() bool {
	for _, verdict := range p {
		if Verdict(verdict) != Allow {
			return true
		}
	}
	return false
}

// Titles returns the keys that name a tool call by its title, sorted.
func (p Policy) Titles() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(key string) bool { return !isTitle(key) })
}

func isTitle(key string) bool {
	return key != "" && key != DefaultKey && !slices.Contains(Kinds, key)
}

// Strictest returns the strictest verdict that any of the policies gives a tool call.
func Strictest(title, kind string, policies ...Policy) Verdict {
	strictest := Allow
	for _, policy := range policies {
		if verdict := policy.Verdict(title, kind); verdict.strictness() > strictest.strictness() {
			strictest = verdict
		}
	}
	return strictest
}

// Widens returns a key on which launch is looser than base. An empty launch
// policy inherits base; any other resolves missing keys through its own default.
func Widens(base, launch Policy) (key string, widens bool) {
	if len(launch) == 0 {
		return "", false
	}
	keys := slices.Concat(slices.Sorted(maps.Keys(launch)), slices.Sorted(maps.Keys(base)))
	for _, key := range keys {
		if launch.resolve(key).strictness() < base.resolve(key).strictness() {
			return key, true
		}
	}
	return "", false
}

func (p Policy) resolve(key string) Verdict {
	if verdict, ok := p[key]; ok {
		return Verdict(verdict)
	}
	if verdict, ok := p[DefaultKey]; ok {
		return Verdict(verdict)
	}
	return Allow
}
