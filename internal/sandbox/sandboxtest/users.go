package sandboxtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The kinds of user that AsEachUser runs a test as.
const (
	Root           = "root"
	SubordinateIDs = "subordinate ids"
	OneID          = "one id"
)

const userVariable = "FOUNTAIN_TEST_USER"

// becomeNobody grants the ranges in a mount namespace of its own, so the host's
// files stay as they are.
const becomeNobody = `mount --bind "$1" /etc/subuid && mount --bind "$1" /etc/subgid && shift &&
exec setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/3 "$@"`

// AsEachUser runs body as the current user. If that is root, it also runs the
// calling test again as an ordinary user, with and without subordinate ids.
// body is told which; the name is empty for an ordinary user who ran the suite.
func AsEachUser(t *testing.T, body func(t *testing.T, user string)) {
	if os.Geteuid() != 0 {
		body(t, os.Getenv(userVariable))
		return
	}
	test := t.Name()
	t.Run(Root, func(t *testing.T) { body(t, Root) })
	t.Run(SubordinateIDs, func(t *testing.T) { rerun(t, test, SubordinateIDs, "65534:1800000000:65536\n") })
	t.Run(OneID, func(t *testing.T) { rerun(t, test, OneID, "") })
}

func rerun(t *testing.T, test, user, ranges string) {
	home, err := os.MkdirTemp("", "fountain-user-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(home)) })
	table := filepath.Join(home, "ranges")
	Must(t, os.WriteFile(table, []byte(ranges), 0o644))
	Must(t, os.Chown(home, 65534, 65534))
	self, err := os.Open("/proc/self/exe")
	Must(t, err)
	defer func() { _ = self.Close() }()

	cmd := exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-c", becomeNobody, "sh", table,
		"-test.v", "-test.timeout=10m", "-test.run=^"+regexp.QuoteMeta(test)+"$")
	cmd.Dir, cmd.ExtraFiles = home, []*os.File{self}
	cmd.Env = append(os.Environ(), userVariable+"="+user, "HOME="+home, "TMPDIR="+home)
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+test) {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Logf("%s", output)
}
