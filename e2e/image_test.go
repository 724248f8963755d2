//go:build linux

package e2e

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"fountain/internal/server/servertest"
)

// imageLayer is the archive that a shell script writes.
func imageLayer(t *testing.T, script string) v1.Layer {
	build := exec.Command("sh", "-ec", "exec > layer.tar\n"+script)
	build.Dir = t.TempDir()
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	layer, err := tarball.LayerFromFile(build.Dir + "/layer.tar")
	must(t, err)
	return layer
}

func TestAnImageReplacesTheBase(t *testing.T) {
	outside, err := os.MkdirTemp("", "outside")
	must(t, err)
	must(t, os.Chmod(outside, 0o777))
	image, err := mutate.AppendLayers(empty.Image,
		imageLayer(t, `tar -ch /bin/sh /bin/cat /bin/sleep $(ldd /bin/sh /bin/cat /bin/sleep | grep -o '/[^ ]*\.so[^ ]*' | sort -u)`),
		imageLayer(t, `mkdir -p tools .`+outside+`; touch tools/old; printf '#!/bin/sh\necho hello' > tools/greet; chmod +x tools/greet
			ln -s `+outside+` escape; tar -c tools tmp escape`),
		imageLayer(t, `mkdir tools escape; touch tools/.wh.old escape/linked climbed
			tar -cP --transform 's,^climbed,../../../../../../../..`+outside+`/climbed,' tools/.wh.old escape/linked climbed`))
	must(t, err)
	image, err = mutate.Config(image, v1.Config{Env: []string{"PATH=/tools:/bin", "FLAVOUR=mint", "HOME=/elsewhere"}})
	must(t, err)

	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	backDoor := httptest.NewServer(images)
	defer backDoor.Close()
	private := strings.TrimPrefix(backDoor.URL, "http://") + "/acme/base:1"
	reference, err := name.ParseReference(private)
	must(t, err)
	must(t, remote.Write(reference, image))

	must(t, remote.Write(reference.Context().Tag("bare"), empty.Image))

	t.Run("an agent says what the image lacks", func(t *testing.T) {
		l := startLab(t, "SANDBOX_ALLOW_PRIVATE=127.0.0.1")
		env := l.Admin.Make("environments", servertest.Object{"image": reference.Context().Tag("bare").String()})
		l.Admin.Start(l.hire(claude, servertest.Object{"environment_id": env}), "hello").Fails("glibc")
	})

	eachPrivilege(t, func(t *testing.T, h *host) {
		w := newWorkshop(h)
		w.net.HTTPS("registry.example.com", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if user, password, _ := r.BasicAuth(); user != "robot" || password != "registry-password" {
				rw.Header().Set("WWW-Authenticate", `Basic realm="images"`)
				rw.WriteHeader(http.StatusUnauthorized)
				return
			}
			images.ServeHTTP(rw, r)
		}))
		env := w.environment(servertest.Object{"image": "registry.example.com/acme/base:1", "setup_script": "echo $(greet) $FLAVOUR > ~/built"})
		contains(t, buildFailure(w.launch(env, "true"), "image"), "registry.example.com/acme/base:1", "401")

		w.putSecret("environments", env, "REGISTRY_USERNAME", "robot")
		w.putSecret("environments", env, "REGISTRY_PASSWORD", "registry-password")
		look := "test ! -e /usr/bin/git && echo $(cat ~/built; greet) $HOME /tools/* " + outside + "/*"
		want := "hello mint hello /home/sprite /tools/greet " + outside + "/climbed " + outside + "/linked"
		expectText(t, w.run(env, look, "image setup"), want)
		expectText(t, w.run(env, look, "restore"), want)
		if written, err := os.ReadDir(outside); err != nil || len(written) > 0 {
			t.Errorf("the image wrote %v on the host, error %v", written, err)
		}

		w.edit(env, servertest.Object{"packages": servertest.Object{"apt": []string{"jq"}}})
		contains(t, buildFailure(w.launch(env, "true"), "packages"), "has no apt")
		w.edit(env, servertest.Object{"image": private})
		contains(t, buildFailure(w.launch(env, "true"), "image"), "SANDBOX_ALLOW_PRIVATE")
		w.Admin.Call("PATCH", "/api/environments/"+env, servertest.Object{"image": "https://example.com/Base"}).Is(422)
	})
}
