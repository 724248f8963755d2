package local

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"fountain/internal/sandbox/sandboxtest"
)

// The limit on user namespaces belongs to a user namespace, so lowering it in a
// new one changes nothing for the host.
func TestUserNamespacesTurnedOff(t *testing.T) {
	executable, err := os.Executable()
	must(t, err)
	output, err := exec.CommandContext(t.Context(), "unshare", "--user", "--map-root-user", "sh", "-c",
		`echo 0 > /proc/sys/user/max_user_namespaces && exec "$0" probe open "$1"`, executable, t.TempDir()).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "echo user.max_user_namespaces=65536 | sudo tee") {
		t.Errorf("error %v, output:\n%s", err, output)
	}
}

// A sandbox's filter forbids namespaces, as Docker's does.
func TestNamespacesFiltered(t *testing.T) {
	output, code := sandboxtest.Boot(t, newProvider(t)).Try("/.fountain/lib/fountain probe open /tmp/data")
	if code == 0 || !strings.Contains(output, "--security-opt seccomp=unconfined") {
		t.Errorf("exit code %d, output:\n%s", code, output)
	}
}

func TestExplain(t *testing.T) {
	executable, err := os.Executable()
	must(t, err)
	const appArmor = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	for _, c := range []struct {
		cause, file, content string
		uid                  int
		want                 string
	}{
		{"make mounts private: permission denied", appArmor, "1\n", 1000, `profile fountain "` + executable + "\" flags=(unconfined) {\n  userns,"},
		{"operation not permitted", appArmor, "1\n", 1000, "kernel.apparmor_restrict_unprivileged_userns=0"},
		{"operation not permitted", appArmor, "1\n", 0, "Linux 5.12"},
		{"operation not permitted", "proc/sys/kernel/unprivileged_userns_clone", "0\n", 1000, "kernel.unprivileged_userns_clone=1"},
		{"mount /proc: operation not permitted", ".dockerenv", "", 1000, "systempaths=unconfined"},
		{"mount /: overlay: invalid argument", ".dockerenv", "", 1000, "FOUNTAIN_DATA_DIR"},
		{"redirect connections with nftables: no such file or directory", "other", "", 0, "modprobe"},
	} {
		got := explain(errors.New(c.cause), fstest.MapFS{c.file: {Data: []byte(c.content)}}, c.uid).Error()
		if !strings.Contains(got, c.want) || !strings.Contains(got, c.cause) {
			t.Errorf("with %s=%q the error lacks %q:\n%s", c.file, c.content, c.want, got)
		}
	}
}
