package runtimes

var gemini = &Runtime{
	Name:               "gemini",
	Models:             googleModels,
	OneTurnAtATime:     true,
	InputIncludesCache: true,
	credentials:        map[string][]Credential{Google: {geminiKey}},
	configDir:          ".gemini",
	instructions:       "GEMINI.md",
	installed:          true,
	launch:             launchGemini,
	explanations: map[string]string{
		"terminated": "The connection to the model was cut in mid-reply, and Gemini CLI does not retry that. Send the prompt again.",
	},
}

func launchGemini(setup Setup) Launch {
	const dir = mountRoot + "/gemini"
	settings, approval := dir+"/open.json", []string{"--approval-mode=yolo"}
	if setup.restricted() {
		// An admin policy outranks the built-in rules that let reads and harmless commands through.
		settings, approval = dir+"/ask.json", []string{"--approval-mode=default", "--admin-policy=" + dir + "/ask.toml"}
	}
	return Launch{
		Argv: append([]string{nodeBinary, dir + "/node_modules/@google/gemini-cli/bundle/gemini.js", "--acp"}, approval...),
		Env: map[string]string{
			"GEMINI_MODEL":                    setup.modelID(),
			"GEMINI_CLI_SYSTEM_SETTINGS_PATH": settings,
			// In a folder that it does not trust it drops MCP servers without a word.
			"GEMINI_CLI_TRUST_WORKSPACE": "true",
			// Relaunching itself with a larger heap costs about a second.
			"GEMINI_CLI_NO_RELAUNCH": "true",
		},
	}
}
