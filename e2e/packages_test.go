//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"fountain/client"
	"fountain/internal/server/servertest"
)

// buildPackages makes an apt repository and an npm registry, each with one package that has a command.
const buildPackages = `set -e
mkdir -p deb/DEBIAN deb/usr/bin package
printf 'Package: greet-apt\nVersion: 1.0\nArchitecture: all\nMaintainer: Test <test@example.com>\nDescription: Greets\n' > deb/DEBIAN/control
printf '#!/bin/sh\necho "[$GIT_TOKEN]" > /etc/greeting\n' > deb/DEBIAN/postinst
printf '#!/bin/sh\necho apt $(cat /etc/greeting)\n' > deb/usr/bin/greet-apt
chmod -R 755 deb
dpkg-deb --root-owner-group --build deb greet.deb
{ cat deb/DEBIAN/control; echo "Filename: ./greet.deb"; echo "Size: $(wc -c < greet.deb)"; echo "SHA256: $(sha256sum < greet.deb | cut -c-64)"; } > Packages

manifest='"name": "greet-npm", "version": "1.0.0", "bin": {"greet-npm": "greet.js"}'
echo "{$manifest}" > package/package.json
printf '#!/usr/bin/env node\nconsole.log("npm")\n' > package/greet.js
tar -czf greet.tgz package
echo "{\"name\": \"greet-npm\", \"dist-tags\": {\"latest\": \"1.0.0\"},
  \"versions\": {\"1.0.0\": {$manifest, \"dist\": {\"tarball\": \"https://packages.example.com/greet.tgz\"}}}}" > greet-npm`

// servePackages returns the variables that point apt and npm at those.
func (w *workshop) servePackages() servertest.Object {
	build := exec.Command("sh", "-c", buildPackages)
	build.Dir = w.t.TempDir()
	if output, err := build.CombinedOutput(); err != nil {
		w.t.Fatalf("%v: %s", err, output)
	}
	w.net.HTTPS("packages.example.com", http.FileServer(http.Dir(build.Dir)))
	return servertest.Object{
		"FOUNTAIN_APT_SOURCES": "deb [trusted=yes] https://packages.example.com ./", "NPM_CONFIG_REGISTRY": "https://packages.example.com",
	}
}

func TestPackagesAreInstalledOnceWithNoSecretsAndNoPolicy(t *testing.T) {
	w := newWorkshop(newHost(t))
	w.commit("app", "one")
	env := w.environment(servertest.Object{
		"packages": servertest.Object{"apt": []string{"greet-apt"}, "npm": []string{"greet-npm"}}, "env_vars": w.servePackages(),
		"repositories":    []client.Repository{privateRepository("app", appDir)},
		"setup_script":    "! curl -fs https://packages.example.com/Packages && greet-npm > ~/built",
		"networking_type": "limited", "networking_config": servertest.Object{"allowed_hosts": []string{"git.example.com"}},
	})
	const look = "echo $(greet-apt; greet-npm; cat ~/built /work/app/version)"
	talk := w.launch(env, look)
	expectText(t, talk.Reply(), "apt [] npm npm one")
	expectSteps(t, talk, "packages network clone setup")
	contains(t, stageOutput(talk, "packages"), "Setting up greet-apt", "added 1 package")

	w.commit("app", "two")
	expectText(t, w.run(env, look, "network restore clone setup"), "apt [] npm npm two")

	// Dropping a layer drops those above it.
	w.Admin.Call("DELETE", "/api/layers/"+w.Admin.Get("/api/layers").String(`data.#(kind=="packages").id`), nil).Is(204)
	expectText(t, w.layerKinds(), "[]")
}

// ordinaryHost is a user other than root, with the subordinate ids in ranges.
func ordinaryHost(t *testing.T, uid int, ranges string) *host {
	h := newHost(t, runtimesVariable+"=")
	must(t, os.Chown(h.Home, uid, uid))
	h.user = &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
	if ranges == "" {
		return h
	}
	// The suite has a mount namespace of its own, so the host's files stay as they are.
	table := filepath.Join(h.Home, "ranges")
	must(t, os.WriteFile(table, fmt.Appendf(nil, "%d:%s\n", uid, ranges), 0o644))
	for _, path := range []string{"/etc/subuid", "/etc/subgid"} {
		must(t, syscall.Mount(table, path, "", syscall.MS_BIND, ""))
		t.Cleanup(func() { must(t, syscall.Unmount(path, 0)) })
	}
	return h
}

func TestPostgreSQLFromAptRunsOrTheModeSaysWhyNot(t *testing.T) {
	launch := func(h *host) (*workshop, string, *servertest.Talk) {
		w := newWorkshop(h)
		env := w.environment(servertest.Object{
			"packages": servertest.Object{"apt": []string{"postgresql", "greet-apt"}}, "env_vars": w.servePackages(),
			"start_script": "service postgresql start\nsudo -u postgres createuser --superuser root",
		})
		return w, env, w.launch(env, `psql -qtA postgres -c 'create table t as select 42' -c 'table t'`)
	}
	works := func(t *testing.T, h *host) {
		w, env, talk := launch(h)
		expectText(t, talk.Reply(), "42")
		expectText(t, w.run(env, `psql -qtA postgres -c "select count(*) from pg_tables where tablename = 't'"`, "restore start"), "0")
	}
	refuses := func(t *testing.T, h *host) {
		_, _, talk := launch(h)
		contains(t, buildFailure(talk, "packages"), "needs a user of its own.", "only the user root", "uidmap", "--add-subuids")
	}
	if os.Geteuid() != 0 { // the suite's namespace then has one id
		refuses(t, newHost(t))
		return
	}
	const daemon = 1
	t.Run("root", func(t *testing.T) { works(t, newHost(t)) })
	t.Run("subordinate ids", func(t *testing.T) { works(t, ordinaryHost(t, daemon, "1800000000:65536")) })
	t.Run("one id", func(t *testing.T) { refuses(t, ordinaryHost(t, nobody, "")) })
}
