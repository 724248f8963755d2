package local

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fountain/internal/sandbox/sandboxtest"
)

const plantedVariable = "FOUNTAIN_TEST_PLANTED"

// plantRootOnlyFiles puts files in the one host tree that sandboxes see.
func plantRootOnlyFiles(t *testing.T) {
	if os.Geteuid() != 0 {
		return
	}
	dir, err := os.MkdirTemp("/usr/local/share", "fountain-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	must(t, os.Mkdir(dir+"/closed", 0o700))
	for name, mode := range map[string]fs.FileMode{"public": 0o644, "owner": 0o600, "group": 0o640, "closed/file": 0o644} {
		must(t, os.WriteFile(dir+"/"+name, []byte("planted "+name), mode))
	}
	t.Setenv(plantedVariable, dir)
}

func testHostFilesAreHidden(t *testing.T, p *Provider) {
	secret := rand.Text()
	t.Setenv("SERVER_SECRET", secret)
	home, err := os.UserHomeDir()
	must(t, err)
	home, err = os.MkdirTemp(home, ".fountain-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(home)) })
	paths := []string{home + "/key", filepath.Dir(p.dir) + "/master.key", t.TempDir() + "/file"}
	for _, path := range paths {
		must(t, os.WriteFile(path, []byte(secret), 0o644))
	}

	m := sandboxtest.Boot(t, p)
	for _, path := range paths {
		for _, prefix := range []string{"", "/../..", "/proc/1/root", "/proc/1/cwd/../..", "/proc/self/root/.."} {
			if output, code := m.Try("cat '" + prefix + path + "'"); code == 0 {
				t.Errorf("read %s%s: %s", prefix, path, output)
			}
		}
	}
	m.Expect("ls /home; ls -A /root /sys | grep -v : | xargs", "sprite")
	m.Expect("ls -m /proc/$$/fd; true", "0, 1, 2")
	m.Expect("cut -d: -f2 /etc/shadow | sort -u", "*")
	m.Expect("env | cut -d= -f1 | sort | xargs", "HOME PATH PWD")
	if output, _ := m.Try("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline"); strings.Contains(output, secret) {
		t.Error("the server's environment is visible")
	}

	dir := os.Getenv(plantedVariable)
	if dir == "" {
		t.Log("only root can plant root-only files, so that part did not run")
		return
	}
	names := []string{"owner", "group", "closed/file"}
	if os.Geteuid() == 0 { // one that appears while the sandbox runs
		must(t, os.WriteFile(dir+"/late", []byte("planted late"), 0o600))
		names = append(names, "late")
	}
	m.Expect("cat "+dir+"/public", "planted public")
	for _, name := range names {
		script := fmt.Sprintf("cd %s; cat $f; chmod 777 closed $f; cat $f; ln $f link; cat link; mv $f moved; cat moved; cp $f /tmp/copy; cat /tmp/copy", dir)
		if output, _ := m.Try("f=" + name + "; " + script); strings.Contains(output, "planted") {
			t.Errorf("read the root-only file %s: %s", name, output)
		}
	}
}

func testSandboxesAreApart(t *testing.T, p *Provider) {
	one, other := sandboxtest.Boot(t, p), sandboxtest.Boot(t, p)
	one.Sh("for dir in ~ /tmp /dev/shm /run /etc /usr/bin /.fountain; do echo mine > $dir/mine; done; ipcmk -M 4096; sleep 100 &")
	other.Sh("for dir in ~ /tmp /dev/shm /run /etc /usr/bin /.fountain; do test ! -e $dir/mine || exit 1; done")
	other.Expect("grep -ls ^sleep /proc/*/comm; tail -n +2 /proc/sysvipc/shm", "")
	const namespaces = "readlink /proc/self/ns/net /proc/self/ns/ipc /proc/self/ns/mnt /proc/self/ns/pid /proc/self/ns/user /proc/self/ns/uts"
	others := other.Sh(namespaces)
	for namespace := range strings.FieldsSeq(one.Sh(namespaces)) {
		if strings.Contains(others, namespace) {
			t.Errorf("both are in %s", namespace)
		}
	}
}

func testHostListeners(t *testing.T, p *Provider) {
	m := sandboxtest.Boot(t, p)
	for _, address := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", "@fountain-test-" + rand.Text()}} {
		listener, err := net.Listen(address[0], address[1])
		must(t, err)
		output, _ := m.Try(fmt.Sprintf("timeout 5 fountain probe dial %s %s </dev/null", address[0], listener.Addr()))
		if !strings.Contains(output, "connection refused") {
			t.Errorf("dialling the host's %s: %s", listener.Addr(), output)
		}
		must(t, listener.Close())
	}
	m.Expect("tail -n +3 /proc/net/dev | cut -d: -f1 | grep -cE 'eth|en|wl'; true", "0")
}

func testSystemCalls(t *testing.T, p *Provider) {
	m := sandboxtest.Boot(t, p)
	m.Expect("fountain probe calls", "")
	m.Expect("grep -E '^(CapBnd|CapAmb|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2 | xargs", "00000000800404fb 0000000000000000 1 2")
	m.Sh("! mknod /tmp/disk b 8 0 && test ! -w /proc/sys/kernel/core_pattern && test ! -w /proc/sysrq-trigger")
}

func testGuestCannotBeKilled(t *testing.T, p *Provider) {
	m := sandboxtest.Boot(t, p)
	before := guestPID(t, p, m.Name)
	m.Expect("exec fountain probe signals", "")
	m.Expect("echo alive", "alive")
	if after := guestPID(t, p, m.Name); after != before {
		t.Errorf("the guest was process %d and is %d", before, after)
	}
}

func testDestroyLeavesNothing(t *testing.T, p *Provider) {
	m := sandboxtest.Boot(t, p)
	m.Sh(`mkdir closed && touch closed/file && chown -R daemon closed && chmod 0 closed
		for i in $(seq 12); do deep=$(printf 'd/%.0s' $(seq 100)); mkdir -p new/$deep && { test ! -e tree || mv tree new/$deep; } && mv new tree; done
		setsid sleep 100 & sleep 100 &`)
	pids := processesOf(t, guestPID(t, p, m.Name))
	if len(pids) != 4 {
		t.Errorf("the sandbox has %d processes, want the guest, init and two commands", len(pids))
	}
	cgroups, _ := os.Readlink(p.path("machines", m.Name, "cgroups")) // there may be none
	must(t, p.Destroy(t.Context(), m.Name))

	for _, pid := range pids {
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); err == nil && !strings.ContainsAny(strings.Split(string(status), "State:\t")[1][:1], "ZX") {
			t.Errorf("process %d is left", pid)
		}
	}
	for cgroup := range strings.FieldsSeq(cgroups) {
		if _, err := os.Stat(cgroup); err == nil {
			t.Errorf("the cgroup %s is left", cgroup)
		}
	}
	tables, err := filepath.Glob("/proc/self/task/*/mountinfo")
	must(t, err)
	for _, table := range tables {
		if mounts, _ := os.ReadFile(table); strings.Contains(string(mounts), m.Name) {
			t.Errorf("a mount is left in %s", table)
		}
	}
	for _, dir := range []string{"machines", "staging"} {
		if names, err := listDir(p.path(dir)); err != nil || len(names) > 0 {
			t.Errorf("%s holds %q, error %v", dir, names, err)
		}
	}
}
