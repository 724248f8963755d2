//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/scriptedmodel"
)

// gate is a URL at which a script waits until the test opens it.
func (w *workshop) gate() (wait string, open func()) {
	opened := make(chan struct{})
	w.net.HTTPS("gate.example.com", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-opened:
		case <-r.Context().Done():
		}
	}))
	return "curl -fsS https://gate.example.com", func() { close(opened) }
}

func TestProvisioningShowsItsStepsLiveAndHidesSecrets(t *testing.T) {
	eachWorkshop(t, func(t *testing.T, w *workshop) {
		w.commit("app", "one")
		wait, open := w.gate()
		env := w.environment(servertest.Object{
			"repositories": []client.Repository{privateRepository("app", appDir)},
			"env_vars":     servertest.Object{"COLOUR": "blue"},
			// As an editor on Windows saves it.
			"setup_script": "\uFEFF" + strings.Join([]string{
				`echo "$COLOUR [$FOUNTAIN_CONVERSATION_ID$FOUNTAIN_TOKEN$FOUNTAIN_SANDBOX_ID] $FOUNTAIN_REPOSITORIES" > ~/built`,
				`printf %.9s "$GIT_TOKEN"; sleep 0.1; echo "${GIT_TOKEN#?????????}" >&2`,
				`printf 'binary \0\377\n'`, "echo waiting", wait,
			}, "\r\n"),
			"start_script":    `echo "started with $GIT_TOKEN"`,
			"networking_type": "limited", "networking_config": servertest.Object{"allowed_hosts": []string{"*.example.com"}},
		})
		talk := w.launch(env, "cat ~/built "+appDir+"/version")
		awaitOutput(talk, "setup", "waiting")
		talk.Read().Has("data.status", client.StatusPending)
		open()

		expectText(t, talk.Reply(), "blue [] /work/app\none")
		talk.HasStages("provision/started network/started network/done clone/started clone/done setup/started setup/done " +
			"start/started start/done provision/done turn/started turn/done")
		contains(t, stageOutput(talk, "clone"), appDir+" is at ")
		contains(t, stageOutput(talk, "setup"), "[REDACTED]\nbinary ")
		expectText(t, stageOutput(talk, "start"), "started with [REDACTED]\n")
		if strings.Contains(talk.Get(talk.Path("/events")).Body, cloneToken) {
			t.Error("the transcript has the token")
		}
	})
}

func TestACloneNeverStoresItsTokenOrPassesItAsAnArgument(t *testing.T) {
	w := newWorkshop(newHost(t))
	w.commit("app", "one")
	// Git lists there the arguments of each program that it runs.
	env := w.environment(servertest.Object{
		"repositories": []client.Repository{privateRepository("app", appDir)}, "env_vars": servertest.Object{"GIT_TRACE": "/tmp/trace"},
	})
	talk := w.launch(env, `git commit -q --allow-empty -m pushed && git push -q && grep -q 'remote-https' /tmp/trace && `+
		`! grep -rlF "$GIT_TOKEN" . /tmp/trace && git remote get-url origin`, servertest.Object{"cwd": appDir})
	expectText(t, talk.Reply(), "https://git.example.com/app.git")
	expectText(t, w.git.Git("app", "log", "-1", "--format=%s", "main"), "pushed")

	// A bound token is not in the build at all.
	w.Admin.Post("/api/secret-bindings", servertest.Object{"key": "GIT_TOKEN", "host": "git.example.com", "auth_type": "basic", "username": "x"}).Is(201)
	w.edit(env, servertest.Object{"setup_script": "echo $GIT_TOKEN > ~/seen"})
	expectText(t, w.run(env, "cat ~/seen", "broker clone setup"), "__git_token__")
}

func TestARefIsABranchATagOrACommit(t *testing.T) {
	w := newWorkshop(newHost(t))
	first := w.commit("app", "one")
	w.git.Git("app", "-c", "user.name=Test", "-c", "user.email=test@example.com", "tag", "--annotate", "--message=First", "v1", "main")
	w.git.Git("app", "branch", "feature/x", w.commit("app", "two"))
	w.commit("app", "three")
	w.git.Git("empty", "init", "--bare")

	repositories := []client.Repository{privateRepository("empty", "/work/with space/empty")}
	for i, ref := range []string{"", "feature/x", "v1", first, first[:8]} {
		repository := privateRepository("app", fmt.Sprint("/work/", i))
		repository.Ref = ref
		repositories = append(repositories, repository)
	}
	reply := w.run(w.environment(servertest.Object{"repositories": repositories}),
		`test -d '/work/with space/empty/.git' && for d in /work/?; do echo $(cat $d/version) $(git -C $d branch --show-current); done`, "clone")
	expectText(t, reply, "three main\ntwo feature/x\none\none\none")
}

func TestALaunchBringsItsOwnRepositoriesAndDirectory(t *testing.T) {
	eachWorkshop(t, func(t *testing.T, w *workshop) {
		for _, name := range []string{"app", "fork", "library"} {
			w.commit(name, name)
		}
		env := w.environment(servertest.Object{
			"repositories": []client.Repository{privateRepository("app", appDir), privateRepository("library", "/work/library")},
			"setup_script": "cat /work/*/version > ~/built",
		})
		own := servertest.Object{"repositories": []client.Repository{privateRepository("fork", appDir+"/")}, "cwd": appDir}
		persistent := servertest.Object{"sandbox_mode": "persistent"}
		const look = "echo $PWD $(cat ~/built)"

		talk := w.launch(env, look, own, persistent)
		expectText(t, talk.Reply(), "/work/app fork library")
		home := talk.Read().Has("data.cwd", appDir).Has("data.repositories.#", "1").String("data.sandbox_id")
		expectText(t, w.run(env, look, "clone setup", persistent), "/home/sprite app library")
		expectText(t, w.run(env, look, "restore", own), "/work/app fork library")

		// A conversation that joins the sandbox keeps its repositories when that is rebuilt.
		joined := w.launch(env, look, servertest.Object{"sandbox_id": home, "cwd": "/work/library"})
		joined.Reply()
		w.Admin.Call("DELETE", "/api/sandboxes/"+home, nil).Is(204)
		expectText(t, joined.Say(look), "/work/library fork library")

		refused := func(fields servertest.Object) servertest.Response {
			fields["agent_id"], fields["environment_id"] = w.agent, env
			return w.Admin.Post("/api/conversations", fields).Is(422)
		}
		other := []client.Repository{privateRepository("app", "/other")}
		refused(servertest.Object{"sandbox_id": joined.Read().String("data.sandbox_id"), "repositories": other}).IsError(422, "sandbox_identity_mismatch")
		refused(servertest.Object{"cwd": "app"}).Has("errors.cwd.0", "must start with /")
		contains(t, refused(servertest.Object{"repositories": []client.Repository{privateRepository("app", "/run/app")}}).Body, "mount_path must not be under")
	})
}

func TestAFailedStepIsNamedWithItsLastLines(t *testing.T) {
	w := newWorkshop(newHost(t))
	w.commit("app", "one")
	with := func(edit func(*client.Repository)) servertest.Object {
		repository := privateRepository("app", appDir)
		edit(&repository)
		return servertest.Object{"repositories": []client.Repository{repository}}
	}
	w.net.HTTPS("moved.example.com", http.RedirectHandler("http://moved.example.com/app.git/info/refs", http.StatusFound))
	limited := with(func(*client.Repository) {})
	limited["networking_type"] = "limited"
	for _, c := range []struct {
		stage  string
		fields servertest.Object
		says   []string
	}{
		{"setup", servertest.Object{"setup_script": "seq 100; echo $GIT_TOKEN; exit 3"}, []string{"The setup script failed with exit code 3", "\n100\n[REDACTED]"}},
		{"setup", servertest.Object{"setup_script": "sleep 100", "setup_timeout_seconds": 1}, []string{"within 1s", "setup_timeout_seconds"}},
		{"start", servertest.Object{"start_script": "echo no socket; false"}, []string{"The start script failed", "no socket"}},
		{"packages", servertest.Object{"packages": servertest.Object{"apt": []string{"no-such-package"}}}, []string{"apt packages failed", "no-such-package"}},
		{"clone", with(func(r *client.Repository) { r.SecretKey = "ABSENT" }), []string{"ABSENT", "neither the environment nor the vault"}},
		{"clone", with(func(r *client.Repository) { r.SecretKey = "" }), []string{"401", "needs a secret_key"}},
		{"clone", with(func(r *client.Repository) { r.Ref = "nope" }), []string{`no branch or tag named "nope"`}},
		{"clone", with(func(r *client.Repository) { r.MountPath = "/etc/passwd" }), []string{"Cloning https://git.example.com/app.git", "not a directory"}},
		{"clone", with(func(r *client.Repository) { r.URL = "https://moved.example.com/app.git" }), []string{"answered 302"}},
		{"clone", limited, []string{"git.example.com cannot be reached", "allowed_hosts"}},
	} {
		contains(t, buildFailure(w.launch(w.environment(c.fields), "true"), c.stage), c.says...)
	}
	expectText(t, w.layerKinds(), "[]")
	w.awaitOnDisk("machines", 0)
	w.awaitOnDisk("layers", 0)
}

func TestASetupScriptThatLeavesProcessesRunsInEachSandbox(t *testing.T) {
	w := newWorkshop(newHost(t))
	w.commit("app", "one")
	env := w.environment(servertest.Object{
		"repositories": []client.Repository{privateRepository("app", appDir)}, "setup_script": "sleep 1000 &",
	})
	const look = "pgrep -c sleep; cat " + appDir + "/version"
	first := w.launch(env, look)
	expectText(t, first.Reply(), "1\none")
	contains(t, stageOutput(first, "setup"), "Still running: sleep", "start_script")

	w.commit("app", "two")
	expectText(t, w.run(env, look, "clone setup"), "1\ntwo")
	w.Admin.Get("/api/layers").Has("data.#.status", `["uncacheable"]`)
	w.awaitOnDisk("layers", 0)
}

func TestTheStartScriptRunsOnceForEachBoot(t *testing.T) {
	w := newWorkshop(newHost(t))
	env := w.environment(servertest.Object{"start_script": "echo started >> ~/starts; sleep 1000 &"})
	const look = "echo $(wc -l < ~/starts) $(pgrep -c sleep)"
	talk := w.launch(env, look)
	expectText(t, talk.Reply(), "1 1")

	w.Kill()
	w.Start()
	expectText(t, talk.Say(look), "1 1")

	w.Stop()
	w.Env = append(w.Env, "SANDBOX_IDLE_TIMEOUT_MINUTES=0.005")
	w.Start()
	suspended := func() bool { return talk.Read().String("data.sandbox.status") == "suspended" }
	servertest.Eventually(t, "the sandbox is suspended", suspended)
	expectText(t, talk.Say(look), "2 1")
	contains(t, talk.Stages(), "reattach/started start/started start/done reattach/done turn/started")

	// A script that fails a wake costs the turn, and not the disk.
	servertest.Eventually(t, "the sandbox is suspended", suspended)
	w.edit(env, servertest.Object{"start_script": "exit 4"})
	talk.Send(look).Fails("The start script failed with exit code 4")
	w.edit(env, servertest.Object{"start_script": "sleep 1000 &"})
	expectText(t, talk.Say(look), "2 1")
}

func TestABuildEndsWithItsLastLaunchAndStartsAgainAfterACrash(t *testing.T) {
	w := newWorkshop(newHost(t))
	wait, open := w.gate()
	env := w.environment(servertest.Object{"setup_script": "echo run >> ~/runs; echo waiting; " + wait})

	abandoned := w.launch(env, "true")
	awaitOutput(abandoned, "setup", "waiting")
	abandoned.Post(abandoned.Path("/terminate"), nil).Is(204)
	w.awaitOnDisk("machines", 0)

	talk := w.launch(env, "cat ~/runs")
	awaitOutput(talk, "setup", "waiting")
	w.Kill()
	w.Start()
	open()
	expectText(t, talk.Reply(), "run")
	w.awaitOnDisk("machines", 1)
	w.awaitOnDisk("layers", 1)
}

func TestASandboxCannotWritePastItsDiskLimit(t *testing.T) {
	w := newWorkshop(newHost(t, "SANDBOX_DISK_GB=0.03"))
	const fill = "for i in $(seq 100); do head -c 4m /dev/zero > fill$i || exit 1; sleep 0.1; done"
	contains(t, buildFailure(w.launch(w.environment(servertest.Object{"setup_script": fill}), "true"), "setup"), "SANDBOX_DISK_GB")

	talk := w.launch("", fill)
	talk.Ended(client.TurnFailed)
	contains(t, talk.Get(talk.Path("/events")).Body, "SANDBOX_DISK_GB")
	contains(t, talk.Say("rm fill*; until (echo room > note) 2>/dev/null; do sleep 0.1; done; cat note"), "room")
}

func TestEachAgentWorksInItsLaunchsDirectoryOnACachedLayer(t *testing.T) {
	w := newWorkshop(newHost(t, scriptedmodel.Start(t).Env()...))
	w.commit("app", "one")
	env := w.environment(servertest.Object{
		"repositories": []client.Repository{privateRepository("app", appDir)},
		"setup_script": "cd " + appDir + "; echo $PWD $(cat version; node -p '6 * 7') > built",
	})
	steps := "broker clone setup"
	for _, agent := range []realAgent{claude, codex, gemini, opencode} {
		w.agent = (&lab{server: w.server}).hire(agent)
		contains(t, w.run(env, "#shell cat built", steps, servertest.Object{"cwd": appDir}), appDir+" one 42")
		steps = "broker restore"
	}
}
