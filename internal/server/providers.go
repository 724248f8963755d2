package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"time"

	"fountain/internal/config"
	"fountain/internal/runtimes"
	"fountain/internal/sandbox"
	"fountain/internal/sandbox/docker"
	"fountain/internal/sandbox/hosted"
	"fountain/internal/sandbox/kubernetes"
	"fountain/internal/sandbox/local"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/trusted"
)

// Host makes the providers of a server's or a runner's settings.
type Host struct {
	config.Config
	// Dir holds the disks of sandboxes on this machine.
	Dir string
	// Instance tells this installation's machines from any other's.
	Instance string
	Log      *slog.Logger
}

func (h Host) arch() string { return cmp.Or(h.SandboxArch, runtime.GOARCH) }

func (h Host) limits() sandbox.Limits {
	return sandbox.Limits{MemoryMB: cmp.Or(h.SandboxMemoryMB, 4096), CPUs: cmp.Or(h.SandboxCPUs, 2), DiskGB: cmp.Or(h.SandboxDiskGB, 20)}
}

func (h Host) guest() resident.Source { return resident.Find(h.arch(), h.RuntimeDir) }

// Installer installs runtimes that a provider's machines can run.
func (h Host) Installer(provider sandbox.Provider) *runtimes.Installer {
	if provider.Name() == "trusted" {
		return runtimes.NewInstaller(h.RuntimeDir)
	}
	return runtimes.NewInstaller(h.RuntimeDir).ForLinux(h.arch())
}

// Provider returns one that runs sandboxes on this machine or its cluster. With
// no name it is the built-in one, or else Docker, or else, only if the user has
// asked, none that isolates.
func (h Host) Provider(ctx context.Context, name string) (sandbox.Provider, error) {
	switch limits := h.limits(); name {
	case "local":
		return local.New(local.Config{Dir: h.Dir, Logger: h.Log, MemoryMB: limits.MemoryMB, CPUs: limits.CPUs, DiskGB: limits.DiskGB})
	case "docker":
		ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		return docker.New(ctx, docker.Config{Host: h.DockerHost, Instance: h.Instance, Image: h.SandboxImage, Arch: h.arch(), Guest: h.guest(), Limits: limits})
	case "kubernetes":
		return kubernetes.New(kubernetes.Config{
			URL: h.KubernetesURL, TokenFile: h.KubernetesTokenFile, CAFile: h.KubernetesCAFile, Namespace: h.KubernetesNamespace,
			RuntimeClass: h.KubernetesRuntimeClass, StorageClass: h.KubernetesStorageClass, Unenforced: h.SandboxNetworkUnenforced,
			Instance: h.Instance, Image: cmp.Or(h.SandboxImage, "buildpack-deps:bookworm-scm"), Arch: h.arch(), Guest: h.guest(), Limits: limits, PageSize: 500,
		})
	case "trusted":
		h.Log.Warn("sandboxes are not isolated: agents can do all that this user can")
		return trusted.New(filepath.Join(h.Dir, "trusted"))
	}
	provider, noLocal := h.Provider(ctx, "local")
	if noLocal == nil {
		return provider, nil
	}
	provider, noDocker := h.Provider(ctx, "docker")
	switch {
	case noDocker == nil:
		h.Log.Info("sandboxes run on Docker, since the built-in ones cannot run here", "cause", noLocal)
		return provider, nil
	case h.TrustedIfNeeded:
		return h.Provider(ctx, "trusted")
	}
	return nil, fmt.Errorf("%w\nDocker would do instead, but %w\nTo run agents with no isolation at all, pass --trusted to `fountain run` or `fountain runner`", noLocal, noDocker)
}

// providers returns the sandbox providers that are enabled, the default first.
func (s *Server) providers(ctx context.Context, h Host) ([]sandbox.Provider, error) {
	var others []sandbox.Provider
	for _, v := range []struct {
		open               func(hosted.Config) *hosted.Provider
		url, key, template string
	}{
		{hosted.Sprites, h.SpritesURL, h.SpritesToken, ""},
		{hosted.E2B, h.E2BURL, h.E2BKey, h.E2BTemplate},
		{hosted.Daytona, h.DaytonaURL, h.DaytonaKey, h.DaytonaSnapshot},
	} {
		if v.key != "" {
			others = append(others, v.open(hosted.Config{
				URL: v.url, Key: v.key, Template: v.template, Instance: h.Instance, Guest: h.guest(), Unenforced: h.SandboxNetworkUnenforced,
				Secret: func(name string) string { return s.Keyring.Derive("guest " + name) },
			}))
		}
	}
	if len(others) > 0 && h.arch() != "amd64" {
		return nil, errors.New("hosted sandboxes are x86-64: set SANDBOX_ARCH to amd64")
	}
	if h.RunnersEnabled {
		others = append(others, s.runners)
	}
	for i, provider := range others {
		if provider.Name() == h.SandboxProvider {
			others[0], others[i] = provider, others[0]
			return others, nil
		}
	}
	if s.options.Providers != nil {
		return append(append([]sandbox.Provider{}, s.options.Providers...), others...), nil
	}
	first, err := h.Provider(ctx, h.SandboxProvider)
	return append([]sandbox.Provider{first}, others...), err
}
