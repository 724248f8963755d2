//go:build providers

package hosted

import (
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"fountain/internal/fault"
	"fountain/internal/sandbox"
	"fountain/internal/sandbox/local"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/rest"
	"fountain/internal/sandbox/sandboxtest"
	"fountain/internal/testkit/fakevendor"
)

var must = sandboxtest.Must

func instance(open func(Config) *Provider, config Config) *Provider {
	config.Instance, config.Secret = strings.ToLower(rand.Text()[:10]), func(name string) string { return "secret of " + name }
	return open(config)
}

// cutTransport is an outage of a real vendor.
type cutTransport struct{ down atomic.Bool }

func (c *cutTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if c.down.Load() {
		return nil, errors.New("the network is down")
	}
	return http.DefaultTransport.RoundTrip(r)
}

func conform(t *testing.T, open func(Config) *Provider, config Config, down *atomic.Bool) {
	sandboxtest.Conform(t, sandboxtest.Subject{
		New: func(*testing.T) sandbox.Provider { return instance(open, config) },
		Cut: func(*testing.T, sandbox.Provider) func() {
			down.Store(true)
			return func() { down.Store(false) }
		},
	})
}

// Each vendor's suite runs on its fake, and also on the real service if its key is set.
func TestVendors(t *testing.T) {
	backend, err := local.New(local.Config{Dir: t.TempDir()})
	must(t, err)
	guest := resident.Find(runtime.GOARCH, t.TempDir())
	for _, v := range []struct {
		name             string
		open             func(Config) *Provider
		fake             func(testing.TB, sandbox.Provider) *fakevendor.Vendor
		key, url, images string
	}{
		{"sprites", Sprites, fakevendor.Sprites, "SPRITES_TOKEN", "https://api.sprites.dev", ""},
		{"e2b", E2B, fakevendor.E2B, "E2B_API_KEY", "https://api.e2b.app", "base"},
		{"daytona", Daytona, fakevendor.Daytona, "DAYTONA_API_KEY", "https://app.daytona.io/api", ""},
	} {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			fake := v.fake(t, backend)
			config := Config{URL: fake.URL, HTTP: fake.HTTP, Key: fakevendor.Key, Template: v.images, Guest: guest}
			conform(t, v.open, config, &fake.Down)
			t.Run("the guest checks its secret", func(t *testing.T) { checksItsSecret(t, instance(v.open, config)) })
			t.Run("an unenforced network is open, and says so", func(t *testing.T) {
				config := config
				config.Unenforced = true
				if p := instance(v.open, config); p.Capabilities().NetworkPolicy || !sandboxtest.Boot(t, p).Escapes() {
					t.Error("it claims a policy, or this host has no address but loopback")
				}
			})
			if v.name == "daytona" {
				t.Run("a tier that cannot block the network is refused", func(t *testing.T) {
					fake.LowTier.Store(true)
					if err := instance(v.open, config).Create(t.Context(), "low", sandbox.Disk{}); !fault.Is(err, fault.Dependency) {
						t.Errorf("Create = %v", err)
					}
				})
			}
		})
		if key := os.Getenv(v.key); key != "" {
			t.Run(v.name+" itself", func(t *testing.T) {
				network := new(cutTransport)
				conform(t, v.open, Config{URL: v.url, Key: key, Template: v.images, Guest: resident.Find("amd64", t.TempDir()), HTTP: &http.Client{Transport: network}}, &network.down)
			})
		}
	}
}

func checksItsSecret(t *testing.T, p *Provider) {
	m := sandboxtest.Boot(t, p)
	awake, err := p.vendor.open(t.Context(), p.own(m.Name), true)
	must(t, err)
	if _, err := p.dial(t.Context(), awake, "another"); !rest.Is(err, http.StatusUnauthorized) {
		t.Errorf("another machine's secret gave %v", err)
	}
	m.Expect("echo undisturbed", "undisturbed")
}
