package runtimes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"fountain/internal/sandbox"
)

// packages has a folder for each installed runtime: its npm lockfile, and settings that the agent must not edit.
//
//go:embed packages
var packages embed.FS

// mountRoot is where installed runtimes appear, read-only, in a sandbox.
const mountRoot = "/opt/fountain"

// Installer downloads runtimes into a directory that several processes may share.
type Installer struct {
	dir string
	// os and arch are those of the machines that will run what it installs.
	os, arch string
	// native runs npm for an installer whose own Node cannot run here.
	native *Installer
}

// NewInstaller returns an installer that keeps everything under dir.
func NewInstaller(dir string) *Installer {
	return &Installer{dir: dir, os: runtime.GOOS, arch: runtime.GOARCH}
}

// ForLinux returns an installer for Linux machines with that processor, whatever the host is.
func (in *Installer) ForLinux(arch string) *Installer {
	if in.os == "linux" && in.arch == arch {
		return in
	}
	return &Installer{dir: filepath.Join(in.dir, "linux-"+arch), os: "linux", arch: arch, native: in}
}

func (in *Installer) nodeArch() string { return strings.Replace(in.arch, "amd64", "x64", 1) }

// Provide installs what Ensure or EnsureNode would mount at a path.
func (in *Installer) Provide(ctx context.Context, mountPath string, progress io.Writer) (sandbox.Mount, error) {
	if mountPath == nodeDir {
		return in.EnsureNode(ctx, progress)
	}
	mounts, err := in.Ensure(ctx, strings.TrimPrefix(mountPath, mountRoot+"/"), progress)
	if err != nil || len(mounts) == 0 {
		return sandbox.Mount{}, cmp.Or(err, fmt.Errorf("nothing is installed at %s", mountPath))
	}
	return mounts[len(mounts)-1], nil
}

// Ensure installs a runtime unless it is there already, and returns what a sandbox must mount to run it.
func (in *Installer) Ensure(ctx context.Context, name string, progress io.Writer) ([]sandbox.Mount, error) {
	runtime, ok := Lookup(name)
	if !ok {
		return nil, fmt.Errorf("unknown runtime %q", name)
	}
	if !runtime.installed {
		return nil, nil
	}
	node, err := in.EnsureNode(ctx, progress)
	if err != nil {
		return nil, err
	}
	files, err := fs.Sub(packages, "packages/"+name)
	if err != nil {
		return nil, err
	}
	version, err := digest(files)
	if err != nil {
		return nil, err
	}
	dir, err := in.once(ctx, name+"-"+version, "the "+name+" runtime", progress, func(staging string) error {
		if err := os.CopyFS(staging, files); err != nil {
			return err
		}
		runsHere, args := node, []string{"ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"}
		if in.native != nil {
			if runsHere, err = in.native.EnsureNode(ctx, progress); err != nil {
				return err
			}
			args = append(args, "--os="+in.os, "--cpu="+in.nodeArch(), "--libc=glibc")
		}
		npm := npmCommand(ctx, runsHere.HostDir, args...)
		npm.Dir = staging
		return run(npm)
	})
	if err != nil {
		return nil, fmt.Errorf("install the %s runtime: %w", name, err)
	}
	return []sandbox.Mount{node, {HostDir: dir, Path: mountRoot + "/" + name}}, nil
}

// once returns the directory called name, first building it if it does not exist.
// The directory appears whole or not at all, and one process builds at a time.
func (in *Installer) once(ctx context.Context, name, title string, progress io.Writer, build func(staging string) error) (string, error) {
	dir, err := filepath.Abs(filepath.Join(in.dir, name))
	if err != nil || exists(dir) {
		return dir, err
	}
	if err := os.MkdirAll(in.dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	defer func() { _ = lock.Close() }()
	if locked, _ := lock.TryLock(); !locked {
		report(progress, "Waiting for another install of %s.", title)
		if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
			return "", err
		}
	}
	if exists(dir) {
		return dir, nil
	}

	staging := dir + ".partial"
	if err := os.RemoveAll(staging); err != nil {
		return "", err
	}
	err = showProgress(progress, title, func() error {
		if err := build(staging); err != nil {
			return err
		}
		return publish(staging, dir)
	})
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(staging))
	}
	return dir, nil
}

// publish makes a finished install readable by a sandbox's user, whatever the umask, and durable, then names it.
func publish(staging, dir string) error {
	err := filepath.WalkDir(staging, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if info.Mode()&0o100 != 0 {
			return os.Chmod(name, 0o755)
		}
		return os.Chmod(name, 0o644)
	})
	if err != nil {
		return err
	}
	if err := syncFilesystem(staging); err != nil {
		return err
	}
	return os.Rename(staging, dir)
}

// digest names a version of a runtime's files, so an upgrade installs beside what running sandboxes use.
func digest(files fs.FS) (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		hash.Write(append([]byte(name+"\x00"), data...))
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)[:6]), err
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// run waits for a command. A failure carries the end of what it printed.
func run(cmd *exec.Cmd) error {
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, output[max(0, len(output)-1500):])
	}
	return nil
}
