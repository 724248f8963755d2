package server

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers orders the packages under internal, lowest first. A package may import
// its own sub-packages and any lower layer. An upward need is a hook, wired here.
var layers = [][]string{
	{"interpolate"},
	{"fault", "config", "permission", "redact", "keeper", "outbound", "picture", "wsconn"},
	{"acp", "toolset", "sandbox/api"},
	{"guest"},
	{"sandbox", "workspace"},
	{"runtimes", "store"},
	{"cluster"},
	{"audit", "eventlog", "mail"},
	{"secret"},
	{"binding", "endpoint"},
	{"account", "datadir"},
	{"billing", "webhook", "search", "support", "oauth", "telemetry", "idempotency", "preview"},
	{"agent", "environment", "vault"},
	{"egress", "manifest", "layer"},
	{"machine", "provision", "runner"},
	{"conversation"},
	{"team", "export", "admin"},
	{"schedule", "comms"},
	{"api"},
	{"server"},
	{"cli"},
}

func layerOf(path string) (top string, layer int) {
	top, _, _ = strings.Cut(strings.TrimPrefix(path, "fountain/internal/"), "/")
	if path == "fountain/internal/sandbox" {
		top = "sandbox/api" // the interface, which its providers and the guest's callers share
	}
	return top, slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, top) })
}

// forTests reports whether only tests may import a package.
func forTests(path string) bool {
	return strings.HasSuffix(path, "test") || strings.Contains(path, "/testkit")
}

func TestImportsPointOneWay(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "fountain/internal/...", "fountain/client/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		importer := paths[0]
		if forTests(importer) {
			continue
		}
		top, layer := layerOf(importer)
		if layer < 0 && strings.Contains(importer, "/internal/") {
			t.Errorf("%s has no place in layers", importer)
			continue
		}
		for _, imported := range paths[1:] {
			importedTop, importedLayer := layerOf(imported)
			switch {
			case strings.Contains(imported, "/huma/") && top != "api":
				t.Errorf("%s imports huma, which belongs to api", importer)
			case !strings.HasPrefix(imported, "fountain/internal/"):
			case forTests(imported):
				t.Errorf("%s imports %s, which is for tests", importer, imported)
			case importedTop != top && importedLayer >= layer:
				t.Errorf("%s imports %s, which is not below it", importer, imported)
			}
		}
	}
}
