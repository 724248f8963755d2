package local

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"fountain/internal/guest"
	"fountain/internal/sandbox"
	"fountain/internal/sandbox/sandboxtest"
)

var must = sandboxtest.Must

// newProvider uses a directory too long for a socket's address, with characters
// that mean something in mount options.
func newProvider(t testing.TB) *Provider {
	p, err := New(Config{Dir: filepath.Join(t.TempDir(), strings.Repeat("long ", 40), `a,b:c\d`)})
	must(t, err)
	return p
}

// unmount hides the machines, as a volume that is not mounted would.
func unmount(t *testing.T, p sandbox.Provider) func() {
	dir := p.(*Provider).path("machines")
	must(t, os.Rename(dir, dir+".away"))
	return func() { must(t, os.Rename(dir+".away", dir)) }
}

// TestLocal shares one provider between its parts, as the base takes a while.
func TestLocal(t *testing.T) {
	plantRootOnlyFiles(t)
	sandboxtest.AsEachUser(t, func(t *testing.T, user string) {
		p := newProvider(t)
		if user != "" && string(p.ids.mode) != user {
			t.Fatalf("the mode is %q, want %q (subordinate ids need the uidmap package)", p.ids.mode, user)
		}
		first := true
		sandboxtest.Conform(t, sandboxtest.Subject{Cut: unmount, New: func(t *testing.T) sandbox.Provider {
			if first {
				first = false
				return p
			}
			return newProvider(t)
		}})
		for _, test := range []struct {
			name string
			run  func(*testing.T, *Provider)
		}{
			{"system", testSystem},
			{"mounts", testMounts},
			{"a wrecked disk still boots", testWreckedDisk},
			{"guests outlive the server", testGuestOutlivesServer},
			{"a dead guest is replaced", testDeadGuest},
			{"outbound", testOutbound},
			{"host files are hidden", testHostFilesAreHidden},
			{"sandboxes are apart", testSandboxesAreApart},
			{"host listeners are out of reach", testHostListeners},
			{"system calls", testSystemCalls},
			{"the guest cannot be killed", testGuestCannotBeKilled},
			{"process limit", testProcessLimit},
			{"memory limit", testMemoryLimit},
			{"cpu limit", testCPULimit},
			{"disk limit", testDiskLimit},
			{"layers", testLayers},
			{"images", testImages},
			{"deep forks are flattened", testDeepForks},
			{"destroy leaves nothing", testDestroyLeavesNothing},
		} {
			t.Run(test.name, func(t *testing.T) {
				limits := p.limits
				defer func() { p.limits = limits }()
				test.run(t, p)
			})
		}
	})
}

func testSystem(t *testing.T, p *Provider) {
	m := sandboxtest.Boot(t, p)
	m.Expect(`echo $(id -un) $(hostname) $HOME $PWD $(umask)`, "root sandbox /home/sprite /home/sprite 0022")
	m.Expect(`bash -lc 'fountain probe hello'`, "hello")
	m.Expect(`sudo -E FOO=1 sh -c 'echo $FOO' > /dev/stdout`, "1")
	m.Expect(`script -qc tty /dev/null`, "/dev/pts/0")
	m.Sh(`echo a > /tmp/a && echo b > ~/b && echo c > /usr/local/bin/c && echo d > /usr/share/doc/d && rm /usr/bin/yes && chown daemon /tmp/a`)
	if p.ids.mode != modeOneID {
		m.Expect(`su daemon -s /bin/sh -c 'id -un'; sudo -u daemon id -un; stat -c %U /tmp/a`, "daemon\ndaemon\ndaemon")
	}
	must(t, p.Stop(t.Context(), m.Name))
	m.Connect().Expect(`cat /tmp/a ~/b /usr/local/bin/c /usr/share/doc/d && test ! -e /usr/bin/yes`, "a\nb\nc\nd")
	if _, err := os.Stat("/usr/bin/yes"); err != nil {
		t.Errorf("the host's file changed: %v", err)
	}
}

func testMounts(t *testing.T, p *Provider) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/tool", []byte("#!/bin/sh\necho ran"), 0o700))
	m := sandboxtest.Create(t, p, sandbox.Disk{})
	m.Mounts = []sandbox.Mount{{HostDir: dir, Path: "/opt/tools/one"}}
	m.Connect().Expect("/opt/tools/one/tool; ! touch /opt/tools/one/new 2>/dev/null", "ran")

	must(t, p.Stop(t.Context(), m.Name))
	_, err := p.Start(t.Context(), m.Name, []sandbox.Mount{{HostDir: dir + "/missing", Path: "/opt/x"}})
	if err == nil || !strings.Contains(err.Error(), "missing") {
		t.Errorf("Start with a missing mount = %v", err)
	}
	m.Connect()
}

// testWreckedDisk leaves a link to a host path, and a file, where mounts go.
func testWreckedDisk(t *testing.T, p *Provider) {
	hostDir, shared := t.TempDir(), t.TempDir()
	m := sandboxtest.Boot(t, p)
	m.Sh(fmt.Sprintf("rm -r /opt /srv && ln -s %q /opt && touch /srv", hostDir))
	must(t, p.Stop(t.Context(), m.Name))
	m.Mounts = []sandbox.Mount{{HostDir: shared, Path: "/opt/a"}, {HostDir: shared, Path: "/srv/b"}}
	m.Connect().Sh("test -d /opt/a -a -d /srv/b")
	if names, _ := listDir(hostDir); len(names) > 0 {
		t.Errorf("the boot made %q on the host", names)
	}
}

func testGuestOutlivesServer(t *testing.T, p *Provider) {
	m := sandboxtest.Create(t, p, sandbox.Disk{})
	server := exec.CommandContext(t.Context(), self, "probe", "server", p.dir, m.Name)
	if output, _ := server.CombinedOutput(); server.ProcessState.String() != "signal: killed" {
		t.Fatalf("the server ended with %v: %s", server.ProcessState, output)
	}
	out, err := m.Connect().Attach(t.Context(), "survivor", 0)
	must(t, err)
	defer out.Close()
	must(t, m.Write(t.Context(), "survivor", "1", []byte("after\n")))
	if text, _ := sandboxtest.ReadUntil(t, out, ""); text != "before\nafter\n" {
		t.Errorf("output = %q", text)
	}
}

func guestPID(t testing.TB, p *Provider, name string) int {
	lock, err := os.Open(p.path("machines", name, "lock"))
	must(t, err)
	defer func() { _ = lock.Close() }()
	pid, err := lockHolder(lock)
	if err != nil || pid == 0 {
		t.Fatalf("no guest holds the lock: %v", err)
	}
	return pid
}

func testDeadGuest(t *testing.T, p *Provider) {
	m := sandboxtest.Boot(t, p)
	m.Sh("echo kept > note; sleep 100 &")
	process, err := os.FindProcess(guestPID(t, p, m.Name))
	must(t, err)
	must(t, process.Kill())
	<-m.Done()
	m.Connect().Expect("cat note; ! grep -qs sleep /proc/*/comm", "kept")
}

func TestNames(t *testing.T) {
	p := newProvider(t)
	for _, name := range []string{"", "..", "a/b", "a,upperdir=x", ".hidden", strings.Repeat("a", 101)} {
		if p.Create(t.Context(), name, sandbox.Disk{}) == nil || p.Destroy(t.Context(), name) == nil {
			t.Errorf("the name %q was accepted", name)
		}
	}
}

func TestAMissingDirectoryIsAnOutage(t *testing.T) {
	p := newProvider(t)
	must(t, p.Create(t.Context(), "a", sandbox.Disk{}))
	must(t, os.Rename(p.dir, p.dir+"-unmounted"))
	if _, err := p.Start(t.Context(), "a", nil); err == nil || strings.Contains(err.Error(), sandbox.ErrNotFound.Error()) {
		t.Errorf("Start = %v, want an error other than ErrNotFound", err)
	}
	if _, err := p.List(t.Context()); err == nil {
		t.Error("List succeeded")
	}
}

// BenchmarkLaunch times Create, Start and a first command, and reports the
// memory of an idle sandbox's own two processes.
func BenchmarkLaunch(b *testing.B) {
	p := newProvider(b)
	var idle []*sandboxtest.Machine
	for range 20 {
		idle = append(idle, sandboxtest.Boot(b, p))
		idle[len(idle)-1].Sh("true")
	}
	for b.Loop() {
		m := sandboxtest.Boot(b, p)
		_, err := m.Run(b.Context(), guest.Process{Argv: []string{"true"}}, io.Discard)
		must(b, err)
		b.StopTimer()
		must(b, p.Destroy(context.Background(), m.Name))
		b.StartTimer()
	}
	var kib float64
	for _, pid := range processesOf(b, guestPID(b, p, idle[0].Name)) {
		content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid)) // only root may
		_, rest, _ := strings.Cut(string(content), "\nPss:")
		var pss float64
		_, _ = fmt.Sscan(rest, &pss)
		kib += pss
	}
	b.ReportMetric(kib/1024, "MiB/sandbox")
}

// processesOf lists a process and its descendants.
func processesOf(t testing.TB, pid int) []int {
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	must(t, err)
	pids := []int{pid}
	for _, list := range lists {
		content, _ := os.ReadFile(list) // a thread may have ended
		for field := range strings.FieldsSeq(string(content)) {
			var child int
			_, _ = fmt.Sscan(field, &child)
			pids = append(pids, processesOf(t, child)...)
		}
	}
	return pids
}
