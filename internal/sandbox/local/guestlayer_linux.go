package local

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/local/inside"
)

const (
	self           = "/proc/self/exe"
	libraryDir     = "/.fountain/lib"
	executablePath = rootPart + libraryDir + "/fountain"
)

func guestKey(ids identity) string { return fingerprint([]string{self}, ids.mode, bootID()) }

// buildGuest makes the layer that every sandbox has, whatever its base. Guests
// run from its copy of the executable, which go run and upgrades leave alone.
func (p *Provider) buildGuest(layer layerWriter) error {
	w := layer.under(rootPart)
	// A process forked now would hold the copy open for writing, and running the
	// copy would fail.
	syscall.ForkLock.RLock()
	err := layer.copy(executablePath, 0o755, self)
	syscall.ForkLock.RUnlock()
	return errors.Join(err,
		writeCommand(w),
		w.text(sandbox.Bin+"/sudo", 0o755, sandbox.SudoScript),
		w.dir(sandbox.Home, 0o755),
		w.dir("/tmp", fs.ModeSticky|0o777),
		w.dir("/proc", 0o755), w.dir("/dev", 0o755), w.dir("/run", 0o755), w.dir("/sys", 0o755),
		w.text("/etc/resolv.conf", 0o644, "nameserver 127.0.0.1\n"),
		w.text("/etc/hostname", 0o644, inside.Hostname+"\n"),
		w.text("/etc/hosts", 0o644, "127.0.0.1 localhost "+inside.Hostname+"\n::1 ip6-localhost\n"),
		// An image's /etc/profile resets PATH.
		w.text("/etc/profile.d/fountain.sh", 0o644, "PATH=${FOUNTAIN_PATH:-$PATH}\n"),
		// There may be no other user for apt to become.
		w.text("/etc/apt/apt.conf.d/00fountain", 0o644, "APT::Sandbox::User \"root\";\n"),
	)
}

// writeCommand puts fountain on the PATH. A dynamically linked build brings its
// loader and libraries, as an image may have other ones or none.
func writeCommand(w layerWriter) error {
	const command = sandbox.Bin + "/fountain"
	loader, err := dynamicLoader()
	if err != nil {
		return err
	}
	if loader == "" {
		return w.link(command, libraryDir+"/fountain")
	}
	maps, err := os.ReadFile("/proc/self/maps")
	errs := []error{err, w.copy(libraryDir+"/loader", 0o755, loader)}
	for line := range strings.Lines(string(maps)) {
		fields := strings.Fields(line)
		if path := fields[len(fields)-1]; strings.HasPrefix(filepath.Base(path), "lib") && strings.Contains(path, ".so") {
			errs = append(errs, w.copy(filepath.Join(libraryDir, libraryName(path)), 0o755, path))
		}
	}
	script := fmt.Sprintf("#!/bin/sh\nexec %[1]s/loader --library-path %[1]s %[1]s/fountain \"$@\"\n", libraryDir)
	return errors.Join(append(errs, w.text(command, 0o755, script))...)
}

func dynamicLoader() (string, error) {
	executable, err := elf.Open(self)
	if err != nil {
		return "", err
	}
	defer func() { _ = executable.Close() }()
	for _, segment := range executable.Progs {
		if segment.Type == elf.PT_INTERP {
			path, err := io.ReadAll(segment.Open())
			return strings.TrimRight(string(path), "\x00"), err
		}
	}
	return "", nil
}

// libraryName is the name that the loader looks a library up by.
func libraryName(path string) string {
	if library, err := elf.Open(path); err == nil {
		defer func() { _ = library.Close() }()
		if names, _ := library.DynString(elf.DT_SONAME); len(names) > 0 {
			return names[0]
		}
	}
	return filepath.Base(path)
}
