//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/store/storetest"
	"fountain/internal/testkit/fakenet"
	"fountain/internal/testkit/gitserver"
)

const (
	cloneToken = "clone-token-0123456789"
	appDir     = "/work/app"
)

// workshop is a server that builds environments from a private git server's repositories.
type workshop struct {
	*server
	net *fakenet.Net
	git *gitserver.Server
	// agent is a shell agent of the admin's.
	agent string
}

func newWorkshop(h *host) *workshop {
	w := &workshop{net: fakenet.Start(h.t), git: gitserver.New(h.t, cloneToken)}
	w.net.HTTPS("git.example.com", w.git)
	// A copy, which a server that runs as another user can read.
	authority, err := os.ReadFile(w.net.CAFile)
	must(h.t, err)
	w.net.CAFile = filepath.Join(h.Home, "ca.pem")
	must(h.t, os.WriteFile(w.net.CAFile, authority, 0o644))
	w.server = h.With(w.net.Env()...).With("RATE_LIMIT_PER_MINUTE=0").Serve()
	w.agent = w.Admin.Make("agents", servertest.Object{"runtime": "shell"})
	return w
}

// eachWorkshop runs test on both stores.
func eachWorkshop(t *testing.T, test func(*testing.T, *workshop)) {
	t.Run("sqlite", func(t *testing.T) { test(t, newWorkshop(newHost(t))) })
	t.Run("postgres", func(t *testing.T) { test(t, newWorkshop(newHost(t, "DATABASE_URL="+storetest.PostgresURL(t)))) })
}

// commit writes a repository's one file, "version".
func (w *workshop) commit(repository, version string) string {
	return w.git.Commit(repository, map[string]string{"version": version + "\n"})
}

func privateRepository(name, dir string) client.Repository {
	return client.Repository{URL: "https://git.example.com/" + name + ".git", MountPath: dir, SecretKey: "GIT_TOKEN"}
}

// environment makes one that holds the git server's token.
func (w *workshop) environment(fields ...servertest.Object) string {
	id := w.Admin.Make("environments", fields...)
	w.putSecret("environments", id, "GIT_TOKEN", cloneToken)
	return id
}

func (w *workshop) edit(environment string, fields servertest.Object) {
	w.Admin.Call("PATCH", "/api/environments/"+environment, fields).Is(200)
}

func (w *workshop) putSecret(kind, id, key, value string) {
	w.Admin.Post("/api/"+kind+"/"+id+"/secrets", servertest.Object{"key": key, "value": value}).Is(201)
}

func (w *workshop) launch(environment, script string, fields ...servertest.Object) *servertest.Talk {
	w.t.Helper()
	return w.Admin.Start(w.agent, script, append(fields, servertest.Object{"environment_id": environment})...)
}

// run launches a script and ends its conversation. It checks which stages provisioning had, and returns the reply.
func (w *workshop) run(environment, script, stages string, fields ...servertest.Object) string {
	w.t.Helper()
	talk := w.launch(environment, script, fields...)
	reply := talk.Reply()
	expectSteps(w.t, talk, stages)
	talk.Post(talk.Path("/terminate"), nil).Is(204)
	return reply
}

// expectSteps compares the stages that provisioning finished, such as "clone setup".
func expectSteps(t testing.TB, talk *servertest.Talk, want string) {
	t.Helper()
	var steps []string
	for _, event := range talk.Log("stage") {
		if event.Stage == "provision" && event.State == "done" {
			break
		} else if event.State == "done" {
			steps = append(steps, strings.TrimPrefix(event.Stage, "checkpoint_"))
		}
	}
	expectText(t, strings.Join(steps, " "), want)
}

func expectText(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func stageOutput(talk *servertest.Talk, stage string) string {
	var output strings.Builder
	for _, event := range talk.Log("stdout") {
		if event.Stage == stage {
			output.WriteString(event.Data)
		}
	}
	return output.String()
}

func awaitOutput(talk *servertest.Talk, stage, text string) {
	talk.Await(text, func(e client.Event) bool { return e.Stage == stage && strings.Contains(e.Data, text) })
}

// buildFailure waits for a stage to fail a launch, and returns the reason.
func buildFailure(talk *servertest.Talk, stage string) string {
	reason := *talk.Ended(client.TurnFailed).Failure
	talk.HasStages(stage + "/failed provision/failed turn/failed")
	talk.Read().Has("data.status", client.StatusFailed)
	return reason
}

func (w *workshop) layerKinds() string {
	return w.Admin.Get("/api/layers").Is(200).String("data.#.kind")
}

// awaitOnDisk waits until the provider holds that many "layers" or "machines".
func (w *workshop) awaitOnDisk(what string, count int) {
	w.t.Helper()
	servertest.Eventually(w.t, "the right number of "+what+" is left", func() bool {
		entries, err := os.ReadDir(filepath.Join(w.DataDir(), "sandboxes", what))
		return err == nil && len(entries) == count
	})
}
