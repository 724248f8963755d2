//go:build linux

package e2e

import (
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"fountain/internal/testkit/scriptedmodel"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of every page of the web app")

// runNode runs a file of node:test tests, named from the repository's root, against the server as its admin.
// They find it through FOUNTAIN_BASE_URL and FOUNTAIN_API_KEY, and the command at FOUNTAIN_BINARY.
// A POST to CONTROL_URL/kill or /start does that to the server.
func (s *server) runNode(t testing.TB, file string, env ...string) {
	t.Helper()
	routes := http.NewServeMux()
	routes.HandleFunc("POST /kill", func(http.ResponseWriter, *http.Request) { s.Kill() })
	routes.HandleFunc("POST /start", func(http.ResponseWriter, *http.Request) { s.Start() })
	control := httptest.NewServer(routes)
	defer control.Close()

	node := os.Getenv(nodeVariable)
	cmd := exec.CommandContext(t.Context(), node, "--test-reporter=spec", file)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "..", t.Output(), t.Output()
	cmd.Env = slices.Concat(s.As(s.Admin).Env, []string{
		"PATH=" + filepath.Dir(node) + ":" + systemPath, "TMPDIR=" + s.Home, "CONTROL_URL=" + control.URL, "FOUNTAIN_BINARY=" + binary,
	}, env)
	must(t, cmd.Run())
}

func TestTheTypeScriptSDK(t *testing.T) {
	l := startLab(t)
	l.hire(claude, map[string]any{"name": "Engineer"})
	l.runNode(t, "sdk/typescript/test/sdk.test.js")
}

func TestTheWebApp(t *testing.T) {
	l := startLab(t, "RATE_LIMIT_PER_MINUTE=0", "WEBHOOK_ALLOW_PRIVATE=127.0.0.0/8", "WEBHOOK_ALLOW_HTTP=true")
	link := l.Fountain("admin", "sign-in-link", l.Admin.Email).OK()
	l.runNode(t, "web/test/app.test.js", "SIGN_IN_LINK="+link, "MODEL_KEY="+scriptedmodel.Key, "SCREENSHOTS="+*screenshots)
}

// BenchmarkALongConversationInTheWebApp prints its own figures.
func BenchmarkALongConversationInTheWebApp(b *testing.B) {
	s := newHost(b, "RATE_LIMIT_PER_MINUTE=0").Serve()
	s.runNode(b, "web/test/long.bench.js", "SIGN_IN_LINK="+s.Fountain("admin", "sign-in-link", s.Admin.Email).OK())
}
