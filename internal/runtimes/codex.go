package runtimes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"

	"fountain/internal/guest"
	"fountain/internal/permission"
	"fountain/internal/sandbox"
)

var codex = &Runtime{
	Name:         "codex",
	Models:       openAIModels,
	credentials:  map[string][]Credential{OpenAI: {openAIKey}},
	configDir:    ".codex",
	instructions: "AGENTS.md",
	installed:    true,
	launch:       launchCodex,
	checkPolicy:  checkCodexPolicy,
	failure:      codexFailure,
	toolKind:     codexToolKind,
}

// With its built-in provider, codex wants a login that writes the key to disk, and calls other hosts.
const codexConfig = `model_provider = "fountain"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false

[model_providers.fountain]
name = "fountain"
base_url = "https://api.openai.com/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
`

// In read-only mode codex confines each command with namespaces, which a sandbox may not make.
// A command that it asks to run unconfined is judged by the policy, as kind execute.
const codexEscalates = `This machine is already isolated, and your own command sandbox cannot start in it. ` +
	`Run every command with sandbox_permissions set to "require_escalated" and a short justification; ` +
	`such requests are approved automatically. Edit files with apply_patch, not with commands.`

func launchCodex(setup Setup) Launch {
	config := object{"model": setup.modelID()}
	mode := "agent-full-access"
	if setup.restricted() {
		// The one mode in which it asks before every edit and MCP call.
		mode = "read-only"
		config["developer_instructions"] = codexEscalates
	}
	if permission.Strictest("", "fetch", setup.Policies...) != permission.Allow {
		// Web search runs at the vendor, where nobody can be asked.
		config["web_search"] = "disabled"
	}
	return Launch{
		Argv: []string{nodeBinary, mountRoot + "/codex/node_modules/@agentclientprotocol/codex-acp/dist/index.js"},
		Env: map[string]string{
			"CODEX_CONFIG":       config.String(),
			"INITIAL_AGENT_MODE": mode,
			"NO_BROWSER":         "1",
			// For a client with the capability below, it would pay for a guess at the next prompt after each turn.
			"CODEX_ACP_PROMPT_SUGGESTIONS": "false",
		},
		Files: []guest.File{textFile(sandbox.Home+"/.codex/config.toml", codexConfig)},
		// Without sessionFailure a failed model call is reply text followed by end_turn. With it
		// alone, what commands print is left out.
		ClientMeta: json.RawMessage(`{"terminal_output_delta":true,"jetbrains":{"air":{"version":1,"capabilities":["sessionFailure"]}}}`),
	}
}

var codexMCPTitle = regexp.MustCompile(`^[\w.-]+: [\w.-]+$`)

func checkCodexPolicy(policy permission.Policy) error {
	for _, kind := range []string{"read", "search", "execute"} {
		if policy.Verdict("", kind) != permission.Allow {
			return fmt.Errorf("codex cannot be made to ask about %q: set read, search and execute to %s, or use another runtime", kind, permission.Allow)
		}
	}
	for _, title := range policy.Titles() {
		if policy.Verdict(title, "") != permission.Allow && !codexMCPTitle.MatchString(title) {
			return fmt.Errorf(`codex cannot be made to ask about %q: by title it asks only about MCP tools, as "server: tool"`, title)
		}
	}
	return nil
}

func codexFailure(promptResult []byte) string {
	var result struct {
		Meta struct {
			Jetbrains struct {
				Air struct {
					SessionFailure *struct{ Title, Category string }
				}
			}
		} `json:"_meta"`
	}
	if json.Unmarshal(promptResult, &result) != nil || result.Meta.Jetbrains.Air.SessionFailure == nil {
		return ""
	}
	failure := result.Meta.Jetbrains.Air.SessionFailure
	return cmp.Or(failure.Title, failure.Category, "the model call failed")
}

// codexToolKind files MCP calls under "other", as every other runtime does; codex says "execute".
func codexToolKind(requestParams []byte, kind string) string {
	var params struct {
		Meta struct {
			MCP bool `json:"is_mcp_tool_approval"`
		} `json:"_meta"`
	}
	if json.Unmarshal(requestParams, &params) == nil && params.Meta.MCP {
		return "other"
	}
	return kind
}
