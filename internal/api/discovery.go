package api

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"fountain/docs"
	"fountain/internal/fault"
)

// These texts are for models that write against the API. Each is put together
// from the OpenAPI document and the manual, so it cannot differ from them.

type byPage struct {
	Page string `path:"page" doc:"A file name, such as api.md."`
}

func (a *API) discoveryRoutes() {
	serve := func(path, id, summary, mediaType string, text func() string) {
		register(a, route{pattern: "GET " + path, id: id, summary: summary, access: public, produces: mediaType},
			func(context.Context, caller, *none) (*huma.StreamResponse, error) {
				return servedText(mediaType, text())
			})
	}
	skill := sync.OnceValue(a.skill)
	serve("/llms.txt", "getSummary", "Read a summary of this API", "text/plain", sync.OnceValue(a.summary))
	serve("/llms-full.txt", "getManual", "Read the whole manual and reference", "text/plain", sync.OnceValue(a.manual))
	serve("/skill", "getSkill", "Read a skill that teaches a coding agent this API", "text/markdown", skill)
	serve("/skills/fountain/SKILL.md", "getSkillFile", "The same as /skill", "text/markdown", skill)

	register(a, route{pattern: "GET /docs/{page}", id: "getManualPage", summary: "Read a page of the manual", access: public, produces: "text/markdown"},
		func(_ context.Context, _ caller, in *byPage) (*huma.StreamResponse, error) {
			page, err := docs.Pages.ReadFile(in.Page)
			if err != nil {
				return nil, fault.New(fault.NotFound, "not_found", "The manual has no such page. /llms.txt lists them.")
			}
			return servedText("text/markdown", string(page))
		})
}

func servedText(mediaType, text string) (*huma.StreamResponse, error) {
	return streamed(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
		io.WriteString(w, text)
	})
}

func manualPage(name string) string {
	page, _ := docs.Pages.ReadFile(name) // the pages are embedded
	return string(page)
}

func manualPages() []string {
	names, _ := fs.Glob(docs.Pages, "*.md") // the pattern is valid
	return names
}

func (a *API) introduction() string {
	return fmt.Sprintf("# %s\n\n> %s\n\nThis server is at %s. Send `Authorization: Bearer <API key>`; bodies and answers are JSON.\n",
		a.Config.ProductName, a.OpenAPI().Info.Description, a.Config.PublicURL)
}

func (a *API) links() string {
	text := fmt.Sprintf("\n## Docs\n\n- [Everything in one file](%s/llms-full.txt)\n- [OpenAPI document](%[1]s/api/openapi.json)\n- [Skill](%[1]s/skill)\n", a.Config.PublicURL)
	for _, name := range manualPages() {
		heading, _, _ := strings.Cut(manualPage(name), "\n")
		text += fmt.Sprintf("- [%s](%s/docs/%s)\n", strings.TrimPrefix(heading, "# "), a.Config.PublicURL, name)
	}
	return text
}

func (a *API) summary() string { return a.introduction() + "\n" + routeList(a.OpenAPI()) + a.links() }

func (a *API) manual() string {
	parts := []string{a.introduction()}
	for _, name := range manualPages() {
		parts = append(parts, manualPage(name))
	}
	return strings.Join(append(parts, reference(a.OpenAPI())), "\n")
}

func (a *API) skill() string {
	const frontMatter = "---\nname: fountain\ndescription: Run coding agents on machines of their own through the Fountain API. " +
		"Use it to delegate a task, to run tasks in parallel, or to manage agents, environments and vaults.\n---\n\n"
	return frontMatter + a.introduction() + "\n" + manualPage("api.md") + "\n## Routes\n\n" + routeList(a.OpenAPI()) + a.links()
}
