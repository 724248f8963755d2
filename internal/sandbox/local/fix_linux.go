package local

import (
	"fmt"
	"io/fs"
	"os"
	"strings"

	"fountain/internal/sandbox/local/inside"
)

// explain adds to a failed probe's error the fix for the host whose root is host.
func explain(cause error, host fs.FS, uid int) error {
	read := func(path string) string {
		content, _ := fs.ReadFile(host, path) // a setting that is absent forbids nothing
		return strings.TrimSpace(string(content))
	}
	exists := func(path string) bool {
		_, err := fs.Stat(host, path)
		return err == nil
	}
	failed := func(step string) bool { return strings.Contains(cause.Error(), step) }

	var fix string
	switch {
	case read("proc/sys/user/max_user_namespaces") == "0":
		fix = "User namespaces are turned off. Turn them on:\n\n" + setSysctl("user.max_user_namespaces=65536")
	case uid != 0 && read("proc/sys/kernel/unprivileged_userns_clone") == "0":
		fix = "Only root may make user namespaces here. Let everyone:\n\n" + setSysctl("kernel.unprivileged_userns_clone=1")
	case failed(inside.TransparentProxy):
		fix = "The kernel's nftables TPROXY support is not loaded. Load it:\n\n  sudo modprobe -a nf_tables nft_tproxy"
	case failed("overlay"):
		fix = "The data directory must be on a file system that can hold an overlay's writable layer, such as ext4,\n" +
			"XFS or Btrfs, under Linux 5.12 or later. Set FOUNTAIN_DATA_DIR to one; in a container, use a volume."
	case exists(".dockerenv") || exists("run/.containerenv") || strings.Contains(read("proc/self/status"), "Seccomp:\t2"):
		fix = "A container's or a service's security profile forbids namespaces. Start the container with:\n\n" +
			"  --user 1000 --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined\n\n" +
			"and keep the data directory on a volume. In a systemd unit, remove RestrictNamespaces and SystemCallFilter."
	case uid != 0 && read("proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		fix = appArmorFix()
	default:
		fix = "It needs Linux 5.12 or later, with user namespaces, overlayfs and nftables, and a data directory\nthat is not mounted noexec."
	}
	return fmt.Errorf("this host cannot run the built-in sandbox (%w).\n%s", cause, fix)
}

func setSysctl(setting string) string {
	return fmt.Sprintf("  echo %s | sudo tee /etc/sysctl.d/60-fountain.conf && sudo sysctl --system", setting)
}

func appArmorFix() string {
	executable, _ := os.Executable() // /proc is known to be there
	return fmt.Sprintf(`AppArmor restricts user namespaces, as it does by default from Ubuntu 24.04. Allow them for this executable:

sudo tee /etc/apparmor.d/fountain <<'END' && sudo apparmor_parser -r /etc/apparmor.d/fountain
abi <abi/4.0>,
profile fountain %q flags=(unconfined) {
  userns,
}
END

Or allow them for every program, which also suits an executable that moves, as with go run:

%s`, executable, setSysctl("kernel.apparmor_restrict_unprivileged_userns=0"))
}
