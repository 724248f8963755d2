package api_test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"fountain/docs"
	"fountain/internal/server/servertest"
)

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// routes.txt lists the paths and methods that existing clients rely on.
func TestEveryPromisedRouteIsInTheDocument(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	paths := gjson.Get(s.Anonymous.Get("/api/openapi.json").Is(200).Body, "paths").Map()
	for line := range strings.Lines(readFile(t, "testdata/routes.txt")) {
		fields := strings.Fields(line)
		for _, method := range fields[1:] {
			if !paths[fields[0]].Get(strings.ToLower(method)).Exists() {
				t.Errorf("%s %s is not in /api/openapi.json", method, fields[0])
			}
		}
	}
}

func TestEveryWriteRouteIsAudited(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	for pattern, op := range servertest.Operations(s.API) {
		if op.Method == http.MethodGet || op.Security == nil {
			continue
		}
		s.WithKey(s.Owner.Post("/api/auth/api-keys", `{"name":"k"}`).String("key")).Call(op.Method, pathParameter.ReplaceAllString(op.Path, unknownID), "{}")
		action := strings.NewReplacer("{", ":", "}", "").Replace(pattern)
		servertest.Eventually(t, action+" is audited", func() bool { return s.Count("SELECT count(*) FROM audit_events WHERE action = $1", action) > 0 })
	}
}

// onlyOnPages are the refusals that a browser is shown as a sentence, with no code. pages_test.go produces each.
var onlyOnPages = []string{`"github_failed"`, `"github_mismatch"`, `"invalid_state"`, `"invalid_code"`, `"invalid_client"`}

// IsError fails unless the server gives the code, so a test that names one produces it.
func TestEveryErrorCodeHasATest(t *testing.T) {
	var tests strings.Builder
	var sources []string
	err := filepath.WalkDir("..", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, "_test.go") {
			tests.WriteString(readFile(t, name))
		} else if regexp.MustCompile(`^\.\./(account|admin|agent|api|audit|billing|eventlog|export|manifest|oauth|search|support|webhook)/\w+\.go$`).MatchString(name) {
			sources = append(sources, name)
		}
		return err
	})
	if err != nil || len(sources) == 0 {
		t.Fatal(sources, err)
	}
	for _, name := range sources {
		for _, refusal := range regexp.MustCompile(`\(fault\.[A-Z]\w+, ("[^"]+"),`).FindAllStringSubmatch(readFile(t, name), -1) {
			if !slices.Contains(onlyOnPages, refusal[1]) && !regexp.MustCompile(`IsError\(\d+, `+regexp.QuoteMeta(refusal[1])).MatchString(tests.String()) {
				t.Errorf("no test expects %s, of %s", refusal[1], name)
			}
		}
	}
}

func TestTheTextsForModelsFollowTheDocumentAndTheManual(t *testing.T) {
	s := servertest.StartSQLite(t, nil)
	summary, manual, skill := s.Anonymous.Get("/llms.txt").Is(200).Body, s.Anonymous.Get("/llms-full.txt").Is(200).Body, s.Anonymous.Get("/skill").Is(200).Body
	for pattern := range servertest.Operations(s.API) {
		if !strings.Contains(summary, "`"+pattern+"`") || !strings.Contains(skill, "`"+pattern+"`") || !strings.Contains(manual, "\n## "+pattern+"\n") {
			t.Errorf("%s is missing", pattern)
		}
	}
	for _, want := range []string{"- query `action_prefix`: string. Literal text", "- answers 201: WebhookWithSecret\n", "- `disabled_at`*: time or null.\n"} {
		if !strings.Contains(manual, want) {
			t.Errorf("the manual lacks %q", want)
		}
	}
	pages, _ := fs.Glob(docs.Pages, "*.md")
	for _, name := range pages {
		page := s.Anonymous.Get("/docs/" + name).Is(200).Body
		if page != readFile(t, "../../docs/"+name) || !strings.Contains(manual, page) || !strings.Contains(summary, "("+s.URL+"/docs/"+name+")") {
			t.Errorf("%s is missing", name)
		}
	}
	if !strings.HasPrefix(skill, "---\nname: fountain\n") || skill != s.Anonymous.Get("/skills/fountain/SKILL.md").Body {
		t.Errorf("the skill begins %.100q", skill)
	}
	s.Anonymous.Get("/docs/docs.go").IsError(404, "not_found")
}
