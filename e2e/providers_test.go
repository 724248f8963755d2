//go:build linux && providers

package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"fountain/internal/fault"
	"fountain/internal/sandbox"
	"fountain/internal/sandbox/docker"
	"fountain/internal/sandbox/kubernetes"
	"fountain/internal/sandbox/local"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/sandboxtest"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/relay"
)

const (
	clusterHost  = "10.200.0.1"
	clusterImage = "test.example/debian:12"
)

var (
	engines    sync.Map // by name, a function that starts it once
	testLimits = sandbox.Limits{MemoryMB: 1024, CPUs: 2, DiskGB: 1}
)

// engine starts a part of scripts/engines unless it runs, and returns its directory. It ends with the suite's namespaces.
func engine(t *testing.T, name string) string {
	t.Helper()
	dir := filepath.Join(os.TempDir(), name)
	start, _ := engines.LoadOrStore(name, sync.OnceValue(func() error {
		log, err := os.Create(dir + ".log") // not a pipe, which the daemons would hold open
		if err != nil {
			return err
		}
		defer log.Close()
		script := exec.Command("../scripts/engines", name, dir)
		script.Stdout, script.Stderr = log, log
		if err := script.Run(); err != nil {
			output, _ := exec.Command("sh", "-c", `tail -n 15 "$0".log "$0"/*log`, dir).CombinedOutput()
			return fmt.Errorf("start %s, which `scripts/engines install` fetches: %w\n%s", name, err, output)
		}
		return nil
	}))
	must(t, start.(func() error)())
	return dir
}

func newInstance() string { return strings.ToLower(rand.Text()[:10]) }

func cutting(r *relay.Relay) func(*testing.T, sandbox.Provider) func() {
	return func(*testing.T, sandbox.Provider) func() { return r.Cut() }
}

func openDocker(t *testing.T, host string) sandbox.Provider {
	p, err := docker.New(t.Context(), docker.Config{Host: host, Instance: newInstance(), Arch: runtime.GOARCH, Guest: resident.File(binary), Limits: testLimits})
	must(t, err)
	return p
}

func openKubernetes(t *testing.T, address, namespace string, unenforced bool) sandbox.Provider {
	dir := engine(t, "kubernetes")
	p, err := kubernetes.New(kubernetes.Config{
		URL: "https://" + address, TokenFile: dir + "/token", CAFile: dir + "/certs/apiserver.crt", Namespace: namespace, Unenforced: unenforced,
		Instance: newInstance(), Image: clusterImage, Arch: runtime.GOARCH, Guest: resident.File(binary), Limits: testLimits, PageSize: 2,
	})
	must(t, err)
	return p
}

// TestProviderStartTimes logs the figures of docs/providers.md.
func TestProviderStartTimes(t *testing.T) {
	builtIn, err := local.New(local.Config{Dir: newHost(t).Home})
	must(t, err)
	timeStarts(t, builtIn)
	timeStarts(t, startDaemon(t))
	timeStarts(t, openDocker(t, "unix://"+engine(t, "docker")+"/docker.sock"))
	timeStarts(t, openKubernetes(t, clusterHost+":6443", "fountain-sandboxes", false))
}

func timeStarts(t *testing.T, p sandbox.Provider) {
	var fresh, woken []time.Duration
	for range 3 {
		began := time.Now()
		m := sandboxtest.Boot(t, p)
		m.Sh("true")
		fresh = append(fresh, time.Since(began))
		must(t, p.Stop(t.Context(), m.Name))
		began = time.Now()
		m.Connect().Sh("true")
		woken = append(woken, time.Since(began))
		must(t, p.Destroy(t.Context(), m.Name))
	}
	slices.Sort(fresh)
	slices.Sort(woken)
	t.Logf("%s, to a finished command, median of 3: new %v, woken %v", p.Name(), fresh[1].Round(time.Millisecond), woken[1].Round(time.Millisecond))
}

// talkAcrossASuspend has a real agent complete two turns, with its sandbox parked between them.
func talkAcrossASuspend(t *testing.T, l *lab, fields ...servertest.Object) {
	talk := showOnFailure(t, l.Admin.Start(l.hire(claude, fields...), "The password is marzipan.\n#shell echo $((6 * 7))x | tee note"))
	contains(t, talk.Reply(), "42x")
	contains(t, talk.AwaitStage("sandbox/done").Data, "suspended")
	contains(t, talk.Say("#shell cat note; fountain conv list"), "42x")
	contains(t, l.lastAsked(), "marzipan")
	l.dismissAgents() // before any runner goes
}

const parkSoon = "SANDBOX_IDLE_TIMEOUT_MINUTES=0.01"

func dockerSettings(t *testing.T) []string {
	return []string{"SANDBOX_PROVIDER=docker", "DOCKER_HOST=unix://" + engine(t, "docker") + "/docker.sock"}
}

func TestProviderDocker(t *testing.T) {
	t.Parallel()
	socket := relay.Start(t, "127.0.0.1", "unix", engine(t, "docker")+"/docker.sock")
	open := func(t *testing.T) sandbox.Provider { return openDocker(t, "tcp://"+socket.Address) }
	sandboxtest.Conform(t, sandboxtest.Subject{New: open, Cut: cutting(socket)})
	t.Run("a real agent", func(t *testing.T) { talkAcrossASuspend(t, startLab(t, append(dockerSettings(t), parkSoon)...)) })
	t.Run("an environment is cached as an image", func(t *testing.T) {
		s := startServer(t, dockerSettings(t)...)
		environment := s.Admin.Make("environments", servertest.Object{"setup_script": "cat /proc/sys/kernel/random/uuid > /usr/local/built"})
		agent := s.Admin.Make("agents", servertest.Object{"runtime": "shell", "environment_id": environment})
		first, second := s.Admin.Start(agent, "cat /usr/local/built").Reply(), s.Admin.Start(agent, "cat /usr/local/built")
		if second.Reply() != first {
			t.Error("the setup script ran twice")
		}
		contains(t, second.Stages(), "checkpoint_restore/done")
	})
	t.Run("a tenant's image is loaded", func(t *testing.T) {
		p := open(t).(sandbox.Layered)
		layer := imageLayer(t, `tar -ch /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*\.so[^ ]*')`)
		_, err := p.Unpack(t.Context(), "pulled", sandbox.Image{Env: []string{"FLAVOUR=mint"}, Archives: []func() (io.ReadCloser, error){layer.Uncompressed}})
		must(t, err)
		sandboxtest.Create(t, p, sandbox.Disk{Image: "pulled"}).Connect().Expect("test ! -e /usr/bin/git && echo $FLAVOUR", "mint")
	})
}

func TestProviderDockerIsTheDefaultWhereTheBuiltInSandboxCannotRun(t *testing.T) {
	s := startServer(t, dockerSettings(t)[1], "FOUNTAIN_DATA_DIR="+whereNoSandboxRuns(t))
	talk := s.Admin.Start(s.Admin.Make("agents", servertest.Object{"runtime": "shell"}), "ls /.dockerenv")
	contains(t, talk.Reply(), "/.dockerenv")
	talk.Read().Has("data.sandbox.provider", "docker")
	must(t, talk.Terminate(t.Context(), talk.ID))
	servertest.Eventually(t, "its container is gone", func() bool { return containers(t) == 0 })
}

// whereNoSandboxRuns is a data directory that the built-in provider refuses, since its sandboxes could see it.
func whereNoSandboxRuns(t *testing.T) string {
	must(t, syscall.Mount("tmpfs", "/usr/src", "tmpfs", 0, ""))
	t.Cleanup(func() { must(t, syscall.Unmount("/usr/src", syscall.MNT_DETACH)) })
	return "/usr/src/fountain"
}

// containers counts the sandboxes on the engine.
func containers(t *testing.T) int {
	listing, err := exec.Command("curl", "-sf", "--unix-socket", engine(t, "docker")+"/docker.sock", "http://docker/containers/json?all=1").Output()
	must(t, err)
	return strings.Count(string(listing), `"fountain.instance"`)
}

func TestProviderKubernetes(t *testing.T) {
	t.Parallel()
	dir := engine(t, "kubernetes")
	api := relay.Start(t, clusterHost, "tcp", clusterHost+":6443")
	open := func(t *testing.T, namespace string, unenforced bool) sandbox.Provider {
		return openKubernetes(t, api.Address, namespace, unenforced)
	}
	enforced := func(t *testing.T) sandbox.Provider { return open(t, "fountain-sandboxes", false) }
	sandboxtest.Conform(t, sandboxtest.Subject{New: enforced, Cut: cutting(api)})
	t.Run("a cluster that ignores policies is refused", func(t *testing.T) {
		p := open(t, "unenforced", false)
		if _, err := p.Start(t.Context(), sandboxtest.Create(t, p, sandbox.Disk{}).Name, nil); !fault.Is(err, fault.Dependency) {
			t.Errorf("Start = %v", err)
		}
	})
	t.Run("unless that is accepted; a pod has limits and no token, and keeps what is installed", func(t *testing.T) {
		p := open(t, "unenforced", true)
		m := sandboxtest.Boot(t, p)
		if p.Capabilities().NetworkPolicy || !m.Escapes() {
			t.Error("it claims a policy, or the suite's check of one proves nothing")
		}
		m.Expect("test ! -e /var/run/secrets && cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null; touch /usr/bin/new", "1073741824")
		must(t, p.Stop(t.Context(), m.Name))
		m.Connect().Sh("test -e /usr/bin/new")
	})
	t.Run("a real agent", func(t *testing.T) {
		talkAcrossASuspend(t, startLab(t, parkSoon, "SANDBOX_PROVIDER=kubernetes", "SANDBOX_IMAGE="+clusterImage,
			"KUBERNETES_URL=https://"+clusterHost+":6443", "KUBERNETES_TOKEN_FILE="+dir+"/token", "KUBERNETES_CA_FILE="+dir+"/certs/apiserver.crt"))
	})
}
