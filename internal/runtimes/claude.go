package runtimes

var claude = &Runtime{
	Name:         "claude",
	Models:       anthropicModels,
	credentials:  map[string][]Credential{Anthropic: {claudeToken, anthropicKey}},
	configDir:    ".claude",
	instructions: "CLAUDE.md",
	installed:    true,
	launch:       launchClaude,
}

func launchClaude(setup Setup) Launch {
	const dir = mountRoot + "/claude"
	// Managed settings outrank a repository's, and the agent cannot edit them on a read-only mount.
	settings := dir + "/open"
	if setup.restricted() {
		settings = dir + "/ask"
	}
	return Launch{
		Argv: []string{nodeBinary, dir + "/node_modules/@agentclientprotocol/claude-agent-acp/dist/index.js"},
		Env: map[string]string{
			"ANTHROPIC_MODEL":                          setup.modelID(),
			"CLAUDE_CODE_MANAGED_SETTINGS_PATH":        settings,
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
			"DISABLE_AUTOUPDATER":                      "1",
			// Otherwise MCP tools are missing from the request until the model searches for them.
			"ENABLE_TOOL_SEARCH": "false",
			// Otherwise it refuses to skip permission checks as root.
			"IS_SANDBOX": "1",
		},
	}
}
