package server

import (
	"path/filepath"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/local"
)

// providers returns the sandbox providers that are enabled, the default first.
func (s *Server) providers() ([]sandbox.Provider, error) {
	if s.options.Providers != nil {
		return s.options.Providers, nil
	}
	provider, err := local.New(local.Config{
		Dir: filepath.Join(s.cfg.DataDir, "sandboxes"), Logger: s.log,
		MemoryMB: s.cfg.SandboxMemoryMB, CPUs: s.cfg.SandboxCPUs, DiskGB: s.cfg.SandboxDiskGB,
	})
	return []sandbox.Provider{provider}, err
}
