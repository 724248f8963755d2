package local

import (
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Other sources than the distribution's own may hold a token in their address.
var aptSources = []string{"/etc/apt/sources.list", "/etc/apt/sources.list.d/debian.sources", "/etc/apt/sources.list.d/ubuntu.sources"}

// copyPackageState lets apt, on a host that uses it, add to what is installed.
func copyPackageState(w layerWriter) error {
	status, err := os.ReadFile("/var/lib/dpkg/status")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// The mark tells whoever installs packages that those listed were set up elsewhere.
	errs := []error{err, w.text("/var/lib/dpkg/from-host", 0o644, ""), copyShippedSettings(w, string(status)), makePackageDirs(w)}
	// statoverride stays behind: dpkg stops at a user in it that it does not know.
	for _, name := range []string{"status", "arch", "diversions", "alternatives", "info", "triggers"} {
		errs = append(errs, w.copyPublic("/var/lib/dpkg/"+name))
	}
	for _, path := range []string{"/etc/apt/trusted.gpg", "/etc/apt/trusted.gpg.d", "/etc/apt/keyrings"} {
		errs = append(errs, w.copyPublic(path))
	}
	for _, dir := range []string{"/var/lib/dpkg/updates", "/var/lib/apt/lists/partial", "/var/cache/apt/archives/partial"} {
		errs = append(errs, w.dir(dir, 0o755))
	}
	credentials := regexp.MustCompile(`://[^/\s]*@`)
	for _, path := range aptSources {
		if content, ok := readPublic(path); ok {
			errs = append(errs, w.text(path, 0o644, credentials.ReplaceAllString(content, "://")))
		}
	}
	return errors.Join(errs...)
}

// copyShippedSettings copies each file in /etc that still has the sum its package
// came with. Those hold nothing of this host's.
func copyShippedSettings(w layerWriter, status string) error {
	for line := range strings.Lines(status) {
		if fields := strings.Fields(line); strings.HasPrefix(line, " /etc/") && len(fields) == 2 {
			content, ok := readPublic(fields[0])
			if ok && fmt.Sprintf("%x", md5.Sum([]byte(content))) == fields[1] {
				if err := w.copyPublic(fields[0]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// makePackageDirs makes the empty directories that packages ship
// in /etc and /var, which their programs and scripts count on.
func makePackageDirs(w layerWriter) error {
	lists, err := filepath.Glob("/var/lib/dpkg/info/*.list")
	errs := []error{err}
	for _, list := range lists {
		content, _ := readPublic(list)
		for path := range strings.SplitSeq(content, "\n") {
			if !strings.HasPrefix(path, "/etc/") && !strings.HasPrefix(path, "/var/") ||
				strings.HasPrefix(path, "/var/run/") || strings.HasPrefix(path, "/var/lock/") {
				continue
			}
			if info, err := os.Lstat(path); err == nil && info.IsDir() {
				errs = append(errs, w.dir(path, 0o755))
			}
		}
	}
	return errors.Join(errs...)
}

func readPublic(path string) (string, bool) {
	if info, err := os.Stat(path); err != nil || !isPublic(info) {
		return "", false
	}
	content, err := os.ReadFile(path)
	return string(content), err == nil
}
