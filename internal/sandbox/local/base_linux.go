package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/local/inside"
)

// baseFormat goes into the key of the base and of all that is built on it. Raise
// it when buildBase changes.
const baseFormat = 1

var (
	topSystemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

	// hostState changes when the host's packages do.
	hostState = []string{
		"/var/lib/dpkg/status", "/var/lib/rpm/rpmdb.sqlite", "/var/lib/pacman/local", "/lib/apk/db/installed",
		"/etc/ld.so.cache", "/etc/alternatives", "/etc/ssl/certs",
	}

	// publicFiles is all that a sandbox gets of the host's /etc, apart from the
	// files that are still as their package shipped them.
	publicFiles = []string{
		"/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/os-release", "/etc/shells",
		"/etc/protocols", "/etc/services", "/etc/mime.types", "/etc/terminfo", "/etc/fonts",
		"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates.conf", "/etc/ca-certificates/extracted",
		"/etc/pki/ca-trust/extracted", "/etc/pki/tls/cert.pem", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/crypto-policies",
	}

	// ownFiles replace the host's. The profile, unlike most, keeps PATH.
	ownFiles = map[string]string{
		"/etc/nsswitch.conf":                       "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\nservices: files\nprotocols: files\n",
		"/etc/profile":                             "for script in /etc/profile.d/*.sh; do [ -r \"$script\" ] && . \"$script\"; done\nunset script\n",
		"/etc/pam.d/common-auth":                   "auth required pam_unix.so\n",
		"/etc/pam.d/common-password":               "password required pam_unix.so\n",
		"/etc/pam.d/common-account":                "account required pam_permit.so\n",
		"/etc/pam.d/common-session":                "session required pam_permit.so\n",
		"/etc/pam.d/common-session-noninteractive": "session required pam_permit.so\n",
	}
)

// baseState names the host's state, and how the sandbox sees it.
func (p *Provider) baseState() string { return fingerprint(hostState, baseFormat, p.ids, p.systemDirs) }

// currentBase returns the base for the host as it is now.
func (p *Provider) currentBase() (*sharedLayer, error) {
	p.baseMu.Lock()
	defer p.baseMu.Unlock()
	key := fingerprint(nil, p.baseState(), bootID())
	if p.base == nil || p.base.key() != key {
		began := time.Now()
		base, err := p.share("bases", key, p.buildBase)
		if err != nil {
			return nil, err
		}
		// A boot may still be passing the old lock on. The collector closes it.
		p.base = base
		p.sweep("bases")
		p.logger.Debug("the sandboxes' base system is ready", "took", time.Since(began))
	}
	return p.base, nil
}

// buildBase makes what a system needs around the host's programs.
func (p *Provider) buildBase(layer layerWriter) error {
	mirrored := make(chan error)
	go func() {
		var errs []error
		for _, dir := range p.systemDirs {
			part := layer.under(partName(dir))
			if errs = append(errs, part.dir(".", 0o755)); !p.ids.mapHost {
				errs = append(errs, mirrorDirs(part, dir))
			}
		}
		mirrored <- errors.Join(errs...)
	}()

	w := layer.under(rootPart)
	errs := []error{
		w.dir("/var/tmp", fs.ModeSticky|0o777), w.link("/var/run", "/run"), w.link("/var/lock", "/run/lock"),
		w.link("/etc/mtab", "/proc/self/mounts"), writeAccounts(w),
	}
	for _, dir := range []string{"/root", "/opt", "/mnt", "/srv", "/var/cache", "/var/lib", "/var/log"} {
		errs = append(errs, w.dir(dir, 0o755))
	}
	for _, dir := range topSystemDirs {
		if target, err := os.Readlink(dir); err == nil {
			errs = append(errs, w.link(dir, target))
		} else if _, err := os.Stat(dir); err == nil {
			errs = append(errs, w.dir(dir, 0o755))
		}
	}
	for path, content := range ownFiles {
		errs = append(errs, w.text(path, 0o644, content))
	}
	for _, path := range publicFiles {
		errs = append(errs, w.copyPublic(path))
	}
	return errors.Join(append(errs, copyPackageState(w), <-mirrored)...)
}

// mirrorDirs copies a tree's directories without their files. Above the host's
// tree, whose owner does not exist in the sandbox, it lets files be added.
func mirrorDirs(w layerWriter, source string) error {
	entries, _ := os.ReadDir(source) // one that cannot be listed stays read-only
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if info, err := entry.Info(); err != nil || !isPublic(info) {
			continue
		}
		if err := w.dir(entry.Name(), 0o755); err != nil {
			return err
		}
		if err := mirrorDirs(w.under(entry.Name()), filepath.Join(source, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// writeAccounts keeps the host's system accounts, which its packages refer to,
// and none of its people.
func writeAccounts(w layerWriter) error {
	passwd, shadow := "root:x:0:0:root:"+sandbox.Home+":/bin/bash\n", "root:*:::::::\n"
	for _, user := range systemEntries("/etc/passwd", 7) {
		passwd += strings.Join([]string{user[0], "x", user[2], user[3], "", user[5], user[6]}, ":") + "\n"
		shadow += user[0] + ":*:::::::\n"
	}
	group := "root:x:0:\n"
	for _, entry := range systemEntries("/etc/group", 4) {
		group += entry[0] + ":x:" + entry[2] + ":\n"
	}
	return errors.Join(w.text("/etc/passwd", 0o644, passwd), w.text("/etc/shadow", 0o600, shadow), w.text("/etc/group", 0o644, group))
}

func systemEntries(path string, columns int) (entries [][]string) {
	const firstPerson = 1000
	table, _ := os.ReadFile(path) // root alone will do
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == columns {
			if id, _ := strconv.Atoi(fields[2]); id > 0 && id < firstPerson || id == inside.Nobody {
				entries = append(entries, fields)
			}
		}
	}
	return entries
}

func isMountPoint(path string) bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, 0, &stat)
	return err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
