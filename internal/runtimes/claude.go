package runtimes

import (
	"encoding/json"
	"strings"

	"fountain/internal/sandbox"
)

var claude = &Runtime{
	Name:         "claude",
	Models:       anthropicModels,
	credentials:  map[string][]Credential{Anthropic: {claudeToken, anthropicKey}},
	configDir:    ".claude",
	instructions: "CLAUDE.md",
	installed:    true,
	launch:       launchClaude,
}

// claudeAsks outranks the rules and hooks of a repository or the home directory. Its managed
// settings give way to any in /etc/claude-code, so the rule is among the plain ones too.
const claudeAsks = `{"claudeCode":{"options":{
	"allowDangerouslySkipPermissions": false,
	"settings": {"permissions": {"ask": ["*"]}},
	"managedSettings": {"permissions": {"ask": ["*"]}, "allowManagedPermissionRulesOnly": true, "allowManagedHooksOnly": true}
}}}`

func launchClaude(setup Setup) Launch {
	launch := Launch{
		Argv: []string{nodeBinary, mountRoot + "/claude/node_modules/@agentclientprotocol/claude-agent-acp/dist/index.js"},
		Env: map[string]string{
			"ANTHROPIC_MODEL":                          setup.modelID(),
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
			"DISABLE_AUTOUPDATER":                      "1",
			// Otherwise its timings go to stderr, and so into the transcript.
			"CLAUDE_AGENT_LOGS": sandbox.Home + "/.claude/logs",
			// Otherwise MCP tools are missing from the request until the model searches for them.
			"ENABLE_TOOL_SEARCH": "false",
			// Otherwise it refuses to skip permission checks as root.
			"IS_SANDBOX": "1",
		},
		SelectMode: "bypassPermissions",
	}
	if setup.restricted() {
		launch.SelectMode, launch.SessionMeta = "default", json.RawMessage(claudeAsks)
	}
	return launch
}

// SubscriptionRefused reports whether the reply of a turn that failed to authenticate says that the
// user's organization forbids OAuth tokens. Claude Code's error is the same for every such failure.
func SubscriptionRefused(reply string) bool {
	return strings.Contains(reply, "Your organization has disabled Claude subscription access")
}
