// Package docker runs each sandbox as a container with no network, on a Docker
// engine or Podman's socket. A stopped container is a parked sandbox, and a
// layer is an image. One volume, read-only in every container, holds the guest
// and the runtimes, so the engine need not see the server's files.
package docker

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/rest"
)

const (
	instanceLabel = "fountain.instance"
	siteLabel     = "fountain.site"
	maxProcesses  = 2048
	cpuPeriod     = 100_000
)

// Config says where and how containers run.
type Config struct {
	// Host is as DOCKER_HOST, or empty for the usual sockets.
	Host string
	// Instance tells this installation's containers from any other's.
	Instance string
	// Image replaces the default one.
	Image  string
	Arch   string
	Guest  resident.Source
	Limits sandbox.Limits
}

// Provider implements sandbox.Layered and sandbox.Forker.
type Provider struct {
	config Config
	api    rest.Client
	site   string

	preparing singleflight.Group
	prepared  sync.Map
}

// New checks that the engine answers.
func New(ctx context.Context, config Config) (*Provider, error) {
	api, err := findEngine(config.Host)
	if err != nil {
		return nil, err
	}
	p := &Provider{config: config, api: api}
	// Making a volume again returns the first one, whose label therefore names the engine.
	var volume struct{ Labels map[string]string }
	err = api.Call(ctx, http.MethodPost, "/volumes/create", rest.Object{"Name": p.own(sharedName), "Labels": rest.Object{siteLabel: rand.Text()}}, &volume)
	p.site = volume.Labels[siteLabel]
	return p, err
}

// Name implements sandbox.Provider.
func (*Provider) Name() string { return "docker" }

// Capabilities implements sandbox.Provider.
func (p *Provider) Capabilities() sandbox.Capabilities {
	return sandbox.Capabilities{Suspend: true, NetworkPolicy: true, Site: p.site}
}

func (p *Provider) own(name string) string       { return "fountain-" + p.config.Instance + "-" + name }
func (p *Provider) container(name string) string { return "/containers/" + p.own(name) }

// Create implements sandbox.Provider.
func (p *Provider) Create(ctx context.Context, name string, disk sandbox.Disk) error {
	image, err := p.imageOf(ctx, disk)
	if err != nil {
		return err
	}
	return p.create(ctx, name, image)
}

func (p *Provider) create(ctx context.Context, name, image string) error {
	limits := p.config.Limits
	err := p.api.Call(ctx, http.MethodPost, "/containers/create?name="+p.own(name), rest.Object{
		"Image": image, "User": "0:0", "Hostname": "sandbox", "WorkingDir": "/",
		// The shell stays, as the first process, to collect orphans.
		"Entrypoint": []string{"/bin/sh", "-c", guestPath + " " + resident.Command + " serve; exit"}, "Cmd": []string{"sh"},
		"Healthcheck": rest.Object{"Test": []string{"NONE"}},
		"Labels":      rest.Object{instanceLabel: p.config.Instance},
		"HostConfig": rest.Object{
			"NetworkMode": "none", "Binds": []string{p.own(sharedName) + ":" + resident.Shared + ":ro"},
			"Memory": limits.MemoryMB << 20, "MemorySwap": limits.MemoryMB << 20, "PidsLimit": maxProcesses,
			"CpuPeriod": cpuPeriod, "CpuQuota": int(limits.CPUs * cpuPeriod),
			"CapDrop": []string{"NET_RAW", "MKNOD", "SETPCAP", "AUDIT_WRITE"}, "SecurityOpt": []string{"no-new-privileges"},
			"LogConfig": rest.Object{"Type": "none"},
		},
	}, nil)
	return p.doubt(rest.Except(err, http.StatusConflict))
}

// Start implements sandbox.Provider.
func (p *Provider) Start(ctx context.Context, name string, mounts []sandbox.Mount) (io.ReadWriteCloser, error) {
	if err := p.share(ctx, mounts); err != nil {
		return nil, p.doubt(err)
	}
	err := p.api.Call(ctx, http.MethodPost, p.container(name)+"/start", nil, nil)
	if rest.Missing(err) { // which could also be said of something that it needs
		if exists, err := p.exists(ctx, p.container(name)); err == nil && !exists {
			return nil, sandbox.ErrNotFound
		}
	}
	if err := rest.Except(err, http.StatusNotModified); err != nil {
		return nil, err
	}
	conn, err := p.exec(ctx, name, guestPath, resident.Command, "attach")
	if err == nil {
		conn, err = resident.Enter(ctx, conn, mounts, resident.Copied)
	}
	return conn, p.doubt(err)
}

func (p *Provider) exists(ctx context.Context, path string) (bool, error) {
	err := p.api.Call(ctx, http.MethodGet, path+"/json", nil, nil)
	return err == nil, rest.Except(err, http.StatusNotFound)
}

// Stop implements sandbox.Provider.
func (p *Provider) Stop(ctx context.Context, name string) error {
	return rest.Except(p.api.Call(ctx, http.MethodPost, p.container(name)+"/stop?t=0", nil, nil), http.StatusNotModified, http.StatusNotFound)
}

// Destroy implements sandbox.Provider.
func (p *Provider) Destroy(ctx context.Context, name string) error {
	if err := p.removeContainer(ctx, name); err != nil {
		return err
	}
	return rest.Except(p.api.Call(ctx, http.MethodDelete, "/images/"+p.image(forkImages, name), nil, nil), http.StatusNotFound)
}

func (p *Provider) removeContainer(ctx context.Context, name string) error {
	return rest.Except(p.api.Call(ctx, http.MethodDelete, p.container(name)+"?force=1&v=1", nil, nil), http.StatusNotFound)
}

// List implements sandbox.Provider.
func (p *Provider) List(ctx context.Context) (names []string, err error) {
	var containers []struct{ Names []string }
	filters := fmt.Sprintf(`{"label":["%s=%s"]}`, instanceLabel, p.config.Instance)
	err = p.api.Call(ctx, http.MethodGet, "/containers/json?all=1&filters="+url.QueryEscape(filters), nil, &containers)
	for _, c := range containers {
		// An image passes its labels on, so a container that someone made from a layer has them too.
		for _, name := range c.Names {
			if name, ours := strings.CutPrefix(name, "/"+p.own("")); ours {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names, err
}
