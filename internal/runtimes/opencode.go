package runtimes

import (
	"slices"

	"fountain/internal/guest"
	"fountain/internal/sandbox"
)

var opencode = &Runtime{
	Name:            "opencode",
	Models:          slices.Concat(anthropicModels, openAIModels, googleModels),
	OneTurnAtATime:  true,
	ChatCompletions: true,
	credentials: map[string][]Credential{
		Anthropic: {anthropicKey},
		OpenAI:    {openAIKey},
		Google:    {{Provider: geminiKey.Provider, Variable: "GOOGLE_GENERATIVE_AI_API_KEY"}},
	},
	configDir:    opencodeConfigDir,
	instructions: "AGENTS.md",
	installed:    true,
	launch:       launchOpencode,
}

const opencodeConfigDir = ".config/opencode"

// opencodeDefaults, which all other configuration outranks, allows what it would ask about
// even with no policy. Nobody could answer a subagent that asked.
const opencodeDefaults = `{"$schema":"https://opencode.ai/config.json","permission":{"external_directory":"allow","doom_loop":"allow","read":"allow"}}`

func launchOpencode(setup Setup) Launch {
	provider, id := SplitModel(setup.Model)
	// Declaring the model lets it run one that is newer than its built-in list.
	providerConfig := object{"models": object{id: object{}}}
	if setup.ChatCompletions {
		provider = "gateway"
		providerConfig["npm"] = "@ai-sdk/openai-compatible"
		providerConfig["options"] = object{"baseURL": "https://api.openai.com/v1", "apiKey": "{env:OPENAI_API_KEY}"}
	}
	config := object{
		"model":    provider + "/" + id,
		"provider": object{provider: providerConfig},
		"share":    "disabled",
		"agent":    object{"title": object{"disable": true}},
	}
	env := map[string]string{
		"OPENCODE_DISABLE_AUTOUPDATE":      "1",
		"OPENCODE_DISABLE_MODELS_FETCH":    "1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD":    "1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
	}
	if setup.restricted() {
		// The last rule that matches wins, and those under "mode" come last. A key that the home directory's
		// configuration has too would keep its earlier place, so these are spelled as nobody would.
		// Subagents are off: their requests never reach ACP, so they would wait for ever.
		rules := object{"**": "ask", "task**": "deny"}
		config["default_agent"], config["mode"] = "build", object{"build": object{"permission": rules}}
		// A repository's own configuration could allow tools again.
		env["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
	}
	env["OPENCODE_CONFIG_CONTENT"] = config.String()
	const configDir = sandbox.Home + "/" + opencodeConfigDir
	return Launch{
		Argv: []string{"sh", mountRoot + "/opencode/start.sh"},
		Env:  env,
		Files: []guest.File{
			textFile(configDir+"/config.json", opencodeDefaults),
			// These two make its plugin package look installed, which saves a call to npm at each start.
			textFile(configDir+"/node_modules/.keep", ""),
			textFile(configDir+"/package-lock.json", `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`),
		},
		// A resumed session would otherwise keep the model it began with.
		SelectModel: provider + "/" + id,
	}
}
