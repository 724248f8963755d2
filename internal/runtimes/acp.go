package runtimes

// anyACP runs the agent's own command as its adapter. A policy binds it as far as it asks.
var anyACP = &Runtime{
	Name:         "acp",
	configDir:    ".agents",
	instructions: "AGENTS.md",
	launch: func(setup Setup) Launch {
		return Launch{Argv: []string{"sh", "-c", setup.Command}, SelectModel: setup.modelID()}
	},
}
