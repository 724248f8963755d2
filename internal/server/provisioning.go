package server

import (
	"context"

	"fountain/internal/api"
	"fountain/internal/conversation"
	"fountain/internal/layer"
	"fountain/internal/outbound"
	"fountain/internal/provision"
	"fountain/internal/store"
)

// wireProvisioning starts the layer cache, and gives the engine what builds environments on it.
func (s *Server) wireProvisioning(services *api.Services, engine *conversation.Options) {
	layers := layer.New(s.Store, layer.Options{
		Node: s.node, Providers: engine.Machines.Providers, Logger: s.log,
		Lifetime: s.cfg.LayerLifetime, MaxBytes: int64(s.cfg.LayerCacheGB * (1 << 30)),
	})
	services.Layers = layers
	for _, hooks := range []*store.Hooks{&services.Environments.OnDelete, &services.Environments.Box.OnChange, &services.Vaults.Box.OnChange} {
		*hooks = append(*hooks, layers.SourceChanged)
	}
	registries := outbound.New(outbound.Options{AllowPrivate: s.cfg.SandboxAllowPrivate, Setting: "SANDBOX_ALLOW_PRIVATE"})
	provisioner := provision.New(provision.Options{
		Store: s.Store, Environments: services.Environments, Vaults: services.Vaults, Gateway: services.Gateway,
		Installer: engine.Installer, Layers: layers, Registries: registries,
	})
	engine.Provisioner, engine.Machines.OnCleanUp = provisioner, layers.Released
	layers.Start()
	s.onStop(func(context.Context) error {
		provisioner.Wait()
		layers.Stop()
		registries.CloseIdleConnections()
		return nil
	})
}
