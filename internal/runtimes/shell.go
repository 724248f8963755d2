package runtimes

import (
	"errors"
	"slices"

	"fountain/internal/guest"
	"fountain/internal/permission"
)

// shell runs each prompt with sh -c. Its adapter is built into the guest.
var shell = &Runtime{
	Name:         "shell",
	configDir:    ".agents",
	instructions: "AGENTS.md",
	launch:       func(Setup) Launch { return Launch{Argv: slices.Clone(guest.ShellAdapter)} },
	checkPolicy: func(policy permission.Policy) error {
		if policy.Restricts() {
			return errors.New("the shell runtime never asks permission, so it takes only auto_allow")
		}
		return nil
	},
}
