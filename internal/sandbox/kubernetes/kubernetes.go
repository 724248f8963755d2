// Package kubernetes runs each sandbox as a pod on a volume claim of the same
// name. The claim is the sandbox, and parking deletes only the pod. The guest is
// reached by exec, so a pod needs no network at all, and a policy takes it away.
package kubernetes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/rest"
)

const instanceLabel = "fountain.instance"

// Config says where and how pods run.
type Config struct {
	URL, TokenFile, CAFile, Namespace string
	// RuntimeClass and StorageClass may be empty, for the cluster's default.
	RuntimeClass, StorageClass string
	// Unenforced accepts a cluster that ignores network policies.
	Unenforced bool
	// Instance tells this installation's sandboxes from any other's.
	Instance    string
	Image, Arch string
	Guest       resident.Source
	Limits      sandbox.Limits
	// PageSize is how many claims are listed at a time.
	PageSize int
}

// Provider implements sandbox.Provider.
type Provider struct {
	config Config
	api    rest.Client
	// witness is the host and port that a pod must fail to reach.
	witness [2]string

	checking sync.Mutex
	checked  bool
}

// New makes no request.
func New(config Config) (*Provider, error) {
	address, err := url.Parse(config.URL)
	if err != nil {
		return nil, err
	}
	authority, err := os.ReadFile(config.CAFile)
	if err != nil {
		return nil, fmt.Errorf("%w (outside a cluster, set KUBERNETES_CA_FILE)", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("%s holds no certificate", config.CAFile)
	}
	transport := bearer{config.TokenFile, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 32}}
	p := &Provider{config: config, api: rest.Client{Name: "Kubernetes", Base: config.URL, HTTP: &http.Client{Transport: transport}}}
	if p.witness = [2]string{address.Hostname(), address.Port()}; address.Port() == "" {
		p.witness[1] = "443"
	}
	return p, nil
}

// bearer reads the token for each request, since the cluster rotates it.
type bearer struct {
	file string
	next http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	token, err := os.ReadFile(b.file)
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	return b.next.RoundTrip(r)
}

// Name implements sandbox.Provider.
func (*Provider) Name() string { return "kubernetes" }

// Capabilities implements sandbox.Provider.
func (p *Provider) Capabilities() sandbox.Capabilities {
	return sandbox.Capabilities{Suspend: true, NetworkPolicy: !p.config.Unenforced, Site: p.config.Namespace}
}

func (p *Provider) own(name string) string { return p.config.Instance + "-" + name }
func (p *Provider) pods() string           { return "/api/v1/namespaces/" + p.config.Namespace + "/pods" }
func (p *Provider) pod(name string) string { return p.pods() + "/" + p.own(name) }
func (p *Provider) claims() string {
	return "/api/v1/namespaces/" + p.config.Namespace + "/persistentvolumeclaims"
}

func (p *Provider) metadata(name string) rest.Object {
	return rest.Object{"name": p.own(name), "labels": rest.Object{instanceLabel: p.config.Instance}}
}

// add makes an object unless there is one of its name.
func (p *Provider) add(ctx context.Context, collection string, object rest.Object) error {
	return rest.Except(p.api.Call(ctx, http.MethodPost, collection, object, nil), http.StatusConflict)
}

// remove deletes an object, and waits until it is gone.
func (p *Provider) remove(ctx context.Context, path string) error {
	err := p.api.Call(ctx, http.MethodDelete, path, nil, nil)
	if err == nil {
		err = rest.Until(ctx, func() (bool, error) { return false, p.api.Call(ctx, http.MethodGet, path, nil, nil) })
	}
	return rest.Except(err, http.StatusNotFound)
}

// Create implements sandbox.Provider.
func (p *Provider) Create(ctx context.Context, name string, _ sandbox.Disk) error {
	spec := rest.Object{
		"accessModes": []string{"ReadWriteOnce"},
		"resources":   rest.Object{"requests": rest.Object{"storage": fmt.Sprintf("%.0fMi", p.config.Limits.DiskGB*1024)}},
	}
	if p.config.StorageClass != "" {
		spec["storageClassName"] = p.config.StorageClass
	}
	return p.add(ctx, p.claims(), rest.Object{"metadata": p.metadata(name), "spec": spec})
}

// Start implements sandbox.Provider.
func (p *Provider) Start(ctx context.Context, name string, mounts []sandbox.Mount) (io.ReadWriteCloser, error) {
	err := p.api.Call(ctx, http.MethodGet, p.claims()+"/"+p.own(name), nil, nil)
	if rest.Missing(err) {
		return nil, sandbox.ErrNotFound
	}
	if err == nil {
		err = p.boot(ctx, name)
	}
	if err == nil {
		err = p.installGuest(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	conn, err := p.exec(ctx, name, guestLink, resident.Command, "attach")
	if err != nil {
		return nil, err
	}
	return resident.Enter(ctx, conn, mounts, resident.Copied)
}

// Stop implements sandbox.Provider.
func (p *Provider) Stop(ctx context.Context, name string) error { return p.remove(ctx, p.pod(name)) }

// Destroy implements sandbox.Provider.
func (p *Provider) Destroy(ctx context.Context, name string) error {
	if err := p.Stop(ctx, name); err != nil {
		return err
	}
	return p.remove(ctx, p.claims()+"/"+p.own(name))
}

// List implements sandbox.Provider.
func (p *Provider) List(ctx context.Context) (names []string, err error) {
	query := url.Values{"labelSelector": {instanceLabel + "=" + p.config.Instance}, "limit": {fmt.Sprint(p.config.PageSize)}}
	for {
		var page struct {
			Metadata struct{ Continue string }
			Items    []struct{ Metadata struct{ Name string } }
		}
		if err := p.api.Call(ctx, http.MethodGet, p.claims()+"?"+query.Encode(), nil, &page); err != nil {
			return nil, err
		}
		for _, claim := range page.Items {
			names = append(names, strings.TrimPrefix(claim.Metadata.Name, p.own("")))
		}
		if query.Set("continue", page.Metadata.Continue); page.Metadata.Continue == "" {
			slices.Sort(names)
			return names, nil
		}
	}
}
