// Package runtimes holds what Fountain knows about each agent: how to install
// it, start it as an ACP adapter, give it a model and make it ask permission.
// Each agent has one file of facts.
package runtimes

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"fountain/internal/guest"
	"fountain/internal/permission"
	"fountain/internal/sandbox"
)

// Runtime is one kind of agent.
type Runtime struct {
	Name string
	// Models are suggestions for the catalog. Any id after an accepted provider prefix works.
	Models []string
	// OneTurnAtATime is set when two of its processes cannot safely work on one disk.
	OneTurnAtATime bool
	// InputIncludesCache is set when its inputTokens already counts cache reads.
	InputIncludesCache bool
	// ChatCompletions is set when it can use a model that is served over that API.
	ChatCompletions bool

	// credentials lists, for each model provider it accepts, the credentials that work, best first.
	credentials map[string][]Credential
	// configDir holds its skills and its instructions file, under the home directory.
	configDir, instructions string
	// installed is set when it comes from packages/<Name>.
	installed bool

	launch      func(Setup) Launch
	checkPolicy func(permission.Policy) error
	failure     func(promptResult []byte) string
	// explanations replace the errors with which it fails a prompt and names no cause.
	explanations map[string]string
	toolKind     func(requestParams []byte, kind string) string
}

// Setup is what a conversation asks of its runtime.
type Setup struct {
	Model    string // "provider/id"
	Command  string // the adapter of the acp runtime
	System   string
	Policies []permission.Policy
	// ChatCompletions is set when the model is served over OpenAI's Chat Completions API.
	ChatCompletions bool
}

// Launch says how to start an adapter. Equal setups give equal launches.
type Launch struct {
	Argv  []string
	Env   map[string]string
	Dir   string
	Files []guest.File
	// ClientMeta goes in clientCapabilities._meta.
	ClientMeta json.RawMessage
	// SelectModel is the model to choose over ACP, or "" when the configuration chose it.
	SelectModel string
	// SelectMode is the permission mode to choose over ACP, if any.
	SelectMode string
	// SessionMeta goes in the _meta of the request that opens its session.
	SessionMeta json.RawMessage
}

var all = []*Runtime{claude, codex, gemini, opencode, anyACP, shell}

// Lookup finds a runtime by name.
func Lookup(name string) (*Runtime, bool) {
	i := slices.IndexFunc(all, func(r *Runtime) bool { return r.Name == name })
	if i < 0 {
		return nil, false
	}
	return all[i], true
}

// Names lists the runtimes.
func Names() []string {
	names := make([]string, len(all))
	for i, r := range all {
		names[i] = r.Name
	}
	return names
}

// NeedsModel reports whether an agent of this runtime must name a model.
func (r *Runtime) NeedsModel() bool { return len(r.credentials) > 0 }

// CheckModel says why the runtime cannot use a model, in words that follow a field's name.
func (r *Runtime) CheckModel(model string) error {
	if strings.ContainsFunc(model, func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }) {
		return errors.New("must not contain spaces or control characters")
	}
	if !r.NeedsModel() {
		return nil
	}
	if model == "" {
		return errors.New("can't be blank")
	}
	provider, id := SplitModel(model)
	if provider == "" || id == "" {
		return fmt.Errorf("must be provider/model, such as %s", r.Models[0])
	}
	if r.credentials[provider] == nil {
		accepted := slices.DeleteFunc(slices.Clone(ModelProviders), func(p string) bool { return r.credentials[p] == nil })
		return fmt.Errorf("must start with %s/ for the %s runtime", strings.Join(accepted, "/ or "), r.Name)
	}
	return nil
}

// SplitModel separates "provider/id". A model with no prefix is all id.
func SplitModel(model string) (provider, id string) {
	if provider, id, ok := strings.Cut(model, "/"); ok {
		return provider, id
	}
	return "", model
}

// CheckPolicy says why the runtime could not be held to a policy.
func (r *Runtime) CheckPolicy(policy permission.Policy) error {
	if r.checkPolicy == nil {
		return nil
	}
	return r.checkPolicy(policy)
}

// Launch returns the process and the files that run a conversation.
func (r *Runtime) Launch(setup Setup) Launch {
	launch := r.launch(setup)
	if launch.Env == nil {
		launch.Env = map[string]string{}
	}
	launch.Env["HOME"] = sandbox.Home
	launch.Env["PATH"] = Path
	launch.Dir = sandbox.Home
	// Written even when blank, so that clearing an agent's system prompt takes effect.
	launch.Files = append(launch.Files, textFile(path.Join(sandbox.Home, r.configDir, r.instructions), setup.System))
	return launch
}

// SkillsDir is where it looks for skills.
func (r *Runtime) SkillsDir() string { return path.Join(sandbox.Home, r.configDir, "skills") }

// Failure returns the reason for a failure that the runtime reported as a normal end of turn, or "".
func (r *Runtime) Failure(promptResult []byte) string {
	if r.failure == nil {
		return ""
	}
	return r.failure(promptResult)
}

// Explain words the error with which the runtime failed a prompt.
func (r *Runtime) Explain(message string) string { return cmp.Or(r.explanations[message], message) }

// ToolKind returns the kind under which a policy judges a session/request_permission,
// given the request's params and the kind that the agent stated.
func (r *Runtime) ToolKind(requestParams []byte, kind string) string {
	if r.toolKind == nil {
		return kind
	}
	return r.toolKind(requestParams, kind)
}

// restricted reports whether the agent must ask before every tool call.
func (s Setup) restricted() bool {
	return slices.ContainsFunc(s.Policies, permission.Policy.Restricts)
}

func (s Setup) modelID() string {
	_, id := SplitModel(s.Model)
	return id
}

func textFile(name, text string) guest.File {
	return guest.File{Path: name, Data: []byte(text), Mode: 0o644}
}

// object is a JSON object of strings, booleans and other objects, which always encodes.
type object map[string]any

func (o object) String() string {
	encoded, _ := json.Marshal(o)
	return string(encoded)
}
