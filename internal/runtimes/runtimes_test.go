package runtimes

import (
	"reflect"
	"strings"
	"testing"

	"fountain/internal/permission"
)

func checkError(t *testing.T, label string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", label, err, want)
	}
}

func TestCheckModel(t *testing.T) {
	for _, c := range []struct {
		runtime     *Runtime
		model, want string
	}{
		{claude, "anthropic/Any:id/at-all", ""},
		{opencode, "google/gemini-3.5-flash", ""},
		{shell, "", ""},
		{anyACP, "local", ""},
		{claude, "", "blank"},
		{claude, "claude-opus-5", "provider/model"},
		{claude, "anthropic/", "provider/model"},
		{claude, "anthropic/a\x00", "control"},
		{codex, "anthropic/claude-opus-5", "openai/"},
	} {
		checkError(t, c.runtime.Name+" "+c.model, c.runtime.CheckModel(c.model), c.want)
	}
}

func TestCheckPolicyRefusesWhatCannotBind(t *testing.T) {
	for _, c := range []struct {
		runtime *Runtime
		policy  permission.Policy
		want    string
	}{
		{opencode, permission.Policy{"default": "ask"}, ""},
		{codex, permission.Policy{"edit": "ask", "other": "auto_deny", "db: drop": "ask"}, ""},
		{codex, permission.Policy{"default": "ask"}, `"read"`},
		{codex, permission.Policy{"execute": "auto_deny"}, `"execute"`},
		{codex, permission.Policy{"git push": "ask"}, `"git push"`},
		{shell, permission.Policy{"default": "auto_allow"}, ""},
		{shell, permission.Policy{"edit": "ask"}, "never asks"},
	} {
		checkError(t, c.runtime.Name, c.runtime.CheckPolicy(c.policy), c.want)
	}
}

func TestCredential(t *testing.T) {
	held := map[string]string{"claude_code_oauth_token": "token", "anthropic_api_key": "key", "gemini_api_key": "g"}
	for _, c := range []struct {
		runtime  *Runtime
		model    string
		vars     map[string]string
		variable string
		ok       bool
	}{
		{claude, "anthropic/m", nil, "CLAUDE_CODE_OAUTH_TOKEN", true},
		{claude, "anthropic/m", map[string]string{"ANTHROPIC_API_KEY": "own"}, "", true},
		{opencode, "anthropic/m", nil, "ANTHROPIC_API_KEY", true},
		{opencode, "google/m", nil, "GOOGLE_GENERATIVE_AI_API_KEY", true},
		{codex, "openai/m", nil, "", false},
		{shell, "", nil, "", true},
	} {
		if got, ok := c.runtime.Credential(c.model, held, c.vars); got.Variable != c.variable || ok != c.ok {
			t.Errorf("%s %s: got %+v, %v", c.runtime.Name, c.model, got, ok)
		}
	}
}

// The engine restarts an adapter when its launch changes, which is how a tightened policy comes to bind.
func TestLaunchChangesOnlyWithItsSetup(t *testing.T) {
	for _, runtime := range []*Runtime{claude, codex, gemini, opencode} {
		open := Setup{Model: runtime.Models[0]}
		strict := Setup{Model: open.Model, Policies: []permission.Policy{nil, {"edit": "ask"}}}
		if !reflect.DeepEqual(runtime.Launch(open), runtime.Launch(open)) {
			t.Errorf("%s: equal setups gave different launches", runtime.Name)
		}
		if reflect.DeepEqual(runtime.Launch(open), runtime.Launch(strict)) {
			t.Errorf("%s: a policy changed nothing", runtime.Name)
		}
		if !reflect.DeepEqual(runtime.Launch(open).Files, runtime.Launch(strict).Files) {
			t.Errorf("%s: a policy is in files that conversations on one sandbox share", runtime.Name)
		}
	}
}
