//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"fountain/client"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/gitserver"
)

// stamp leaves a text that tells one run of a script from another.
const stamp = "cat /proc/sys/kernel/random/uuid > ~/stamp\n"

func TestTheNextLaunchSeesANewCommitScriptOrSecret(t *testing.T) {
	eachWorkshop(t, func(t *testing.T, w *workshop) {
		w.commit("app", "one")
		env := w.environment(servertest.Object{
			"repositories": []client.Repository{privateRepository("app", appDir)},
			"setup_script": "echo $(cat /work/app/version) $FLAVOUR $COLOUR > ~/built",
		})
		w.putSecret("environments", env, "FLAVOUR", "mint")
		builds := func(want string) {
			t.Helper()
			expectText(t, w.run(env, "cat ~/built; echo mine > ~/built", "clone setup"), want)
			expectText(t, w.run(env, "cat ~/built", "restore"), want)
		}
		builds("one mint")
		w.commit("app", "two")
		builds("two mint")
		w.putSecret("environments", env, "FLAVOUR", "lime")
		builds("two lime")
		w.edit(env, servertest.Object{"env_vars": servertest.Object{"COLOUR": "red"}})
		builds("two lime red")
		w.edit(env, servertest.Object{"setup_script": "echo another $FLAVOUR > ~/built"})
		builds("another lime")

		// What cannot change the result keeps the layer, and so does a restart.
		w.putSecret("environments", env, "FLAVOUR", "lime")
		w.edit(env, servertest.Object{"name": "renamed", "start_script": "true"})
		w.Stop()
		w.Start()
		w.run(env, "true", "restore start")

		// A token that the git server no longer takes does not open the cache either.
		w.putSecret("environments", env, "GIT_TOKEN", "revoked-token")
		contains(t, buildFailure(w.launch(env, "true"), "clone"), "401")
	})
}

func TestARefreshScriptStandsInForARebuild(t *testing.T) {
	w := newWorkshop(newHost(t))
	w.commit("app", "one")
	env := w.environment(servertest.Object{
		"repositories":   []client.Repository{privateRepository("app", appDir)},
		"setup_script":   "cd /work/app; echo setup $(cat version) >> untracked",
		"refresh_script": "cd /work/app; echo refresh $(cat version) >> untracked",
	})
	const look = "cd /work/app; echo $(cat version untracked) $(git rev-list --count HEAD..origin/main)"
	expectText(t, w.run(env, look, "clone setup"), "one setup one 0")
	w.commit("app", "two")
	expectText(t, w.run(env, look, "restore clone refresh"), "two setup one refresh two 0")
	expectText(t, w.run(env, look, "restore"), "two setup one refresh two 0")

	// A rewritten branch, and refreshes do not pile up.
	w.git.Git("app", "update-ref", "refs/heads/main", "main~")
	w.commit("app", "three")
	expectText(t, w.run(env, look, "restore clone refresh"), "three setup one refresh three 0")
	w.awaitOnDisk("layers", 2)
	expectText(t, w.layerKinds(), `["setup","refresh"]`)
}

func TestLaunchesThatArriveTogetherShareOneBuild(t *testing.T) {
	w := newWorkshop(newHost(t))
	wait, open := w.gate()
	env := w.environment(servertest.Object{"setup_script": stamp + "echo waiting; " + wait})
	var talks []*servertest.Talk
	for range 4 {
		talks = append(talks, w.launch(env, "cat ~/stamp"))
	}
	for _, talk := range talks {
		awaitOutput(talk, "setup", "waiting")
	}
	w.awaitOnDisk("machines", 1)
	// The build outlives the launch that began it.
	w.Admin.Call("DELETE", talks[0].Path(""), nil).Is(204)
	open()
	for _, talk := range talks[1:] {
		expectText(t, talk.Reply(), talks[1].Reply())
		expectSteps(t, talk, "setup")
	}
	expectText(t, w.layerKinds(), `["setup"]`)
}

func TestBuildSecretsLetVaultsShareALayer(t *testing.T) {
	w := newWorkshop(newHost(t))
	w.commit("app", "one")
	env := w.environment(servertest.Object{
		"repositories": []client.Repository{privateRepository("app", appDir)},
		"setup_script": `echo "$LICENCE,$CUSTOMER,${GIT_TOKEN:+token}" > ~/built`,
	})
	w.putSecret("environments", env, "LICENCE", "gold")
	vaultOf := func(key, value string) servertest.Object {
		id := w.Admin.Make("vaults")
		w.putSecret("vaults", id, key, value)
		return servertest.Object{"vault_id": id}
	}
	ann, bob := vaultOf("CUSTOMER", "ann"), vaultOf("CUSTOMER", "bob")
	const look = "echo $(cat ~/built) $CUSTOMER"
	expectText(t, w.run(env, look, "clone setup", ann), "gold,ann,token ann")
	expectText(t, w.run(env, look, "clone setup", bob), "gold,bob,token bob")

	w.edit(env, servertest.Object{"build_secrets": []string{"LICENCE"}})
	expectText(t, w.run(env, look, "clone setup", ann), "gold,, ann")
	expectText(t, w.run(env, look, "restore", bob), "gold,, bob")
	expectText(t, w.run(env, look, "clone setup", vaultOf("LICENCE", "silver")), "silver,,")
}

func TestTenantsShareNoLayers(t *testing.T) {
	w := newWorkshop(newHost(t))
	public := gitserver.New(t, "")
	public.Commit("open", map[string]string{"version": "one"})
	w.net.HTTPS("public.example.com", public)
	// With no environment and no secret, only the tenant tells these launches apart.
	launch := servertest.Object{"repositories": []client.Repository{{URL: "https://public.example.com/open.git", MountPath: appDir}}}
	w.run("", "true", "clone", launch)
	w.run("", "true", "restore", launch)

	other := w.NewUser()
	other.Get("/api/layers").Has("data", "[]")
	other.Call("DELETE", "/api/layers/"+w.Admin.Get("/api/layers").String("data.0.id"), nil).IsError(404, "not_found")
	talk := other.Start(other.Make("agents", servertest.Object{"runtime": "shell"}), "true", launch)
	talk.Reply()
	expectSteps(t, talk, "clone")
}

func TestDeletingASourceRetiresItsLayers(t *testing.T) {
	eachWorkshop(t, func(t *testing.T, w *workshop) {
		env, vault := w.environment(servertest.Object{"setup_script": stamp}), w.Admin.Make("vaults")
		w.putSecret("vaults", vault, "CUSTOMER", "ann")
		for _, source := range []string{"/api/vaults/" + vault, "/api/environments/" + env + "/secrets/GIT_TOKEN", "/api/environments/" + env} {
			w.run(env, "true", "setup", servertest.Object{"vault_id": vault})
			w.awaitOnDisk("machines", 0)
			w.Admin.Call("DELETE", source, nil).Is(204)
			expectText(t, w.layerKinds(), "[]")
			w.awaitOnDisk("layers", 0)
			vault = ""
		}
	})
}

func TestLayersAreListedAndDroppedFromTheCommandLine(t *testing.T) {
	w := newWorkshop(newHost(t))
	cli := w.As(w.Admin)
	env := w.environment(servertest.Object{"name": "web", "setup_script": stamp})
	w.run(w.environment(servertest.Object{"name": "other", "setup_script": stamp}), "true", "setup")
	running := w.launch(env, "cat ~/stamp")
	first := running.Reply()

	listed := strings.Split(cli.Fountain("layer", "list", "--environment", "web").OK(), "\n")
	if len(listed) != 2 || !slices.Equal(strings.Fields(listed[1])[1:4], []string{"web", "setup", "ready"}) {
		t.Fatalf("the list is %q", listed)
	}
	cli.Fountain("layer", "drop", strings.Fields(listed[1])[0]).OK()
	cli.Fountain("layer", "drop", strings.Fields(listed[1])[0]).Fails("not found")
	cli.Fountain("layer", "drop").Fails("--environment")
	if w.run(env, "cat ~/stamp", "setup") == first {
		t.Error("the dropped layer was used")
	}
	cli.Fountain("layer", "drop", "--environment", "web").OK()
	expectText(t, w.layerKinds(), `["setup"]`)

	// A dropped layer stays for as long as a sandbox lies on it, and no longer.
	w.awaitOnDisk("layers", 2)
	expectText(t, running.Say("cat ~/stamp"), first)
	running.Post(running.Path("/terminate"), nil).Is(204)
	w.awaitOnDisk("layers", 1)
}

func TestLayersExpire(t *testing.T) {
	w := newWorkshop(newHost(t, "LAYER_LIFETIME_HOURS=0.0003"))
	env := w.environment(servertest.Object{"setup_script": stamp})
	w.run(env, "true", "setup")
	servertest.Eventually(t, "the layer expires", func() bool { return w.layerKinds() == "[]" })
	w.run(env, "true", "setup")
}

func TestTheCacheIsBoundedOnDisk(t *testing.T) {
	w := newWorkshop(newHost(t, "LAYER_CACHE_GB=0.025"))
	var environments []string
	for range 3 {
		env := w.environment(servertest.Object{"setup_script": "head -c 10m /dev/zero > ~/big"})
		w.run(env, "true", "setup")
		environments = append(environments, env)
	}
	w.awaitOnDisk("layers", 2)
	w.run(environments[2], "true", "restore")
	w.run(environments[0], "true", "setup")
}

// BenchmarkCachedLaunch reports the median time from a launch to its first output:
// with no environment, with one whose setup took 30 s, and with one that also has
// a private repository, whose head each launch checks.
func BenchmarkCachedLaunch(b *testing.B) {
	w := newWorkshop(newHost(b))
	w.commit("app", "one")
	const setup = "mkdir ~/modules; cd ~/modules; seq 10000 | xargs touch; sleep 30"
	names := []string{"plain", "cached", "cached+repository"}
	environments := []string{"", w.environment(servertest.Object{"setup_script": setup}),
		w.environment(servertest.Object{"setup_script": setup, "repositories": []client.Repository{privateRepository("app", appDir)}})}
	for _, talk := range []*servertest.Talk{w.launch(environments[1], "true"), w.launch(environments[2], "true")} {
		talk.Reply()
	}
	times := make([][]time.Duration, len(names))
	for b.Loop() {
		for i, env := range environments {
			began := time.Now()
			talk := w.launch(env, "echo first")
			talk.AwaitText("first")
			times[i] = append(times[i], time.Since(began))
			talk.Post(talk.Path("/terminate"), nil).Is(204)
			w.awaitOnDisk("machines", 2)
		}
	}
	for i, name := range names {
		slices.Sort(times[i])
		b.ReportMetric(times[i][len(times[i])/2].Seconds()*1000, "ms/"+name)
	}
	b.ReportMetric(0, "ns/op")
}

func TestDeletingAnAccountRemovesItsLayers(t *testing.T) {
	w := newWorkshop(newHost(t))
	w.run(w.environment(servertest.Object{"setup_script": stamp}), "true", "setup")
	leaver := w.NewUser()
	env := leaver.Make("environments", servertest.Object{"setup_script": stamp})
	leaver.Start(leaver.Make("agents", servertest.Object{"runtime": "shell", "environment_id": env}), "true").Reply()
	w.awaitOnDisk("layers", 2)

	leaver.Call("DELETE", "/api/account", servertest.Object{"confirm": leaver.Email}).Is(200)
	w.awaitOnDisk("layers", 1)
	expectText(t, w.layerKinds(), `["setup"]`)
}
