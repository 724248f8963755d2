package local

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"fountain/internal/sandbox/sandboxtest"
)

// Each test asks for a few times its limit and no more, so that it does the host
// no harm if the limit fails.

func testProcessLimit(t *testing.T, p *Provider) {
	p.limits.Processes = 50
	m := sandboxtest.Boot(t, p)
	out := m.Follow("forks", `sh -c 'for i in $(seq 200); do sleep 60 & done' 2>/dev/null; set -- /proc/[0-9]*; echo "$# done"; read stop`)
	text, _ := sandboxtest.ReadUntil(t, out, "done")
	if count, _ := strconv.Atoi(strings.Fields(text)[0]); count < 20 || count > 51 {
		t.Errorf("%d processes run under a limit of 50", count)
	}
	m.Expect("echo the guest still starts commands", "the guest still starts commands")
	must(t, m.Kill(t.Context(), "forks"))
	sandboxtest.ReadUntil(t, out, "")
	m.Sh("for i in 1 2 3 4 5 6 7 8 9; do grep -qs ^sleep /proc/*/comm || exit 0; sleep 0.2; done; exit 1")
}

func testMemoryLimit(t *testing.T, p *Provider) {
	p.limits.Memory = 192 << 20
	m := sandboxtest.Boot(t, p)
	m.Sh("fountain probe memory private 64 300ms")
	for _, script := range []string{
		"exec fountain probe memory private 512 10s",
		"exec fountain probe memory shared 512 10s",
		"exec fountain probe memory memfd 512 10s",
		// Neither passes the limit alone.
		"head -c 90m /dev/zero > /dev/shm/fill; exec fountain probe memory private 128 10s",
	} {
		if output, code := m.Try(script); code != 137 {
			t.Errorf("%s: exit code %d, want 137: %s", script, code, output)
		}
	}
	m.Sh("! head -c 400m /dev/zero > /dev/shm/fill")
	m.Expect("rm /dev/shm/fill; echo alive", "alive")
}

func testCPULimit(t *testing.T, p *Provider) {
	p.limits.CPUs = 1
	m := sandboxtest.Boot(t, p)
	if len(p.cgroups) == 0 {
		m.Expect("taskset -c 0-63 nproc", "1")
	}
	out := m.Follow("spin", `for i in $(seq 20); do timeout 20 sh -c 'while :; do :; done' & done; echo spinning; wait`)
	sandboxtest.ReadUntil(t, out, "spinning")
	// The guest has to answer before the loops end by themselves.
	must(t, m.Kill(t.Context(), "spin"))
	if _, code := sandboxtest.ReadUntil(t, out, ""); code != 137 {
		t.Errorf("exit code %d, want 137", code)
	}
	if len(p.cgroups) > 0 {
		if setting := cgroupSetting(t, p, m.Name, "cpu.cfs_quota_us", "cpu.max"); !strings.HasPrefix(setting, "100000") {
			t.Errorf("the CPU quota is %q", setting)
		}
	}
}

func cgroupSetting(t *testing.T, p *Provider, machine string, names ...string) string {
	dirs, err := os.Readlink(p.path("machines", machine, "cgroups"))
	must(t, err)
	for dir := range strings.FieldsSeq(dirs) {
		for _, name := range names {
			if content, err := os.ReadFile(dir + "/" + name); err == nil {
				return string(content)
			}
		}
	}
	return ""
}

func testDiskLimit(t *testing.T, p *Provider) {
	p.limits.Disk = 32 << 20
	m := sandboxtest.Boot(t, p)
	eventually := func(condition string) string {
		return fmt.Sprintf("for i in $(seq 300); do %s 2>/dev/null && exit 0; sleep 0.1; done; exit 1", condition)
	}
	const writes, refused = "sh -c 'echo x > small'", "! sh -c 'ulimit -f unlimited; echo x > small'"
	m.Sh("! head -c 40m /dev/zero > one && ! fallocate -l 8m two; rm -f one two")
	m.Sh(eventually(writes))

	output := m.Sh("head -c 20m /dev/zero > one; head -c 20m /dev/zero > /usr/two; " + eventually(refused))
	if !strings.Contains(output, "SANDBOX_DISK_GB") {
		t.Errorf("the output does not name the limit: %q", output)
	}
	must(t, p.Stop(t.Context(), m.Name))
	m.Connect().Sh(eventually(refused))
	m.Sh("rm one /usr/two; " + eventually(writes))

	m.Sh("exec 3> one 4> two; rm one two; head -c 20m /dev/zero >&3; head -c 20m /dev/zero >&4; " + eventually(refused))
	m.Sh(eventually(writes))
}
