package config

import (
	"flag"
	"fmt"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var update = flag.Bool("update", false, "rewrite docs/configuration.md")

func load(variables map[string]string) (Config, error) {
	variables["HOME"] = "/home/user"
	return Load(func(name string) string { return variables[name] })
}

func TestDefaultsAreSafe(t *testing.T) {
	cfg, err := load(map[string]string{"PORT": "", "HOST": " "})
	if err != nil {
		t.Fatal(err)
	}
	if cfg.Host != "127.0.0.1" || cfg.Port != 4000 || cfg.RegistrationEnabled || !cfg.BrokerEnabled {
		t.Errorf("defaults = %+v", cfg)
	}
	if cfg.RuntimeDir != "/home/user/.local/share/fountain/runtimes" {
		t.Errorf("RuntimeDir = %q", cfg.RuntimeDir)
	}
}

func TestValuesAsPeopleWriteThem(t *testing.T) {
	cfg, err := load(map[string]string{
		"SANDBOX_IDLE_TIMEOUT_MINUTES": "0.5",
		"SANDBOX_ALLOW_PRIVATE":        "10.1.2.3/8, 127.0.0.1",
		"PUBLIC_URL":                   "https://fountain.example/",
		"LOG_LEVEL":                    "DEBUG",
	})
	if err != nil {
		t.Fatal(err)
	}
	prefixes := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("127.0.0.1/32")}
	if cfg.SandboxIdleTimeout != 30*time.Second || !slices.Equal(cfg.SandboxAllowPrivate, prefixes) ||
		cfg.PublicURL != "https://fountain.example" || cfg.LogLevel != "debug" {
		t.Errorf("got %+v", cfg)
	}
}

func TestEveryBadSettingIsNamed(t *testing.T) {
	bad := map[string]string{
		"PORT": "-1", "SANDBOX_CPUS": "NaN", "BROKER_ENABLED": "maybe", "TRUSTED_PROXIES": "proxy",
		"PUBLIC_URL": "fountain.example", "SMTP_TLS": "sometimes", "GITHUB_OAUTH_CLIENT_ID": "alone",
	}
	_, err := load(bad)
	for name := range bad {
		if name != "HOME" && (err == nil || !strings.Contains(err.Error(), name)) {
			t.Errorf("%s is not named in: %v", name, err)
		}
	}
}

func TestDocsAreCurrent(t *testing.T) {
	const path = "../../docs/configuration.md"
	var page strings.Builder
	page.WriteString("# Configuration\n\n<!-- Generated from internal/config by `make generate`. -->\n\n" +
		"`fountain serve` reads these environment variables at start, and needs none of them. " +
		"An empty variable counts as unset, a list is separated by commas, and a malformed value stops the start.\n")
	for section := range reflect.TypeFor[Config]().Fields() {
		fmt.Fprintf(&page, "\n## %s\n\n| Variable | Default | Meaning |\n|---|---|---|\n", section.Tag.Get("section"))
		for field := range section.Type.Fields() {
			meaning := field.Tag.Get("doc")
			if choices := field.Tag.Get("oneof"); choices != "" {
				meaning += " One of: " + strings.ReplaceAll(choices, ",", ", ") + "."
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", field.Tag.Get("env"), field.Tag.Get("default"), meaning)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if current, _ := os.ReadFile(path); string(current) != page.String() {
		t.Error("docs/configuration.md is stale: run go test ./internal/config -update")
	}
}
