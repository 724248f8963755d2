package inside

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Hostname is every sandbox's host name.
const Hostname = "sandbox"

var (
	devices     = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	deviceLinks = map[string]string{
		"/dev/fd": "/proc/self/fd", "/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1",
		"/dev/stderr": "/proc/self/fd/2", "/dev/ptmx": "pts/ptmx",
	}
	// memoryDirs are the file systems whose contents are held in memory.
	memoryDirs = []string{"/dev", "/dev/shm", "/run"}
)

// enterRoot leaves the host's file system for the sandbox's, and returns the
// guest's own view of /proc. Everything is attached after the pivot, so a link
// that the sandbox left on its disk cannot lead to the host.
func enterRoot(order Order, trees []*os.File) (*os.Root, error) {
	proc, err := newProc()
	if err != nil {
		return nil, err
	}
	var nodes []*os.File
	for _, device := range devices {
		node, err := cloneTree(device)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	defer CloseAll(append(nodes, proc))

	if err := pivot(trees[0]); err != nil {
		return nil, err
	}
	for i, tree := range order.Trees[1:] {
		if err := errors.Join(makeMountPoint(tree.Path), attach(trees[i+1], tree.Path)); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(makeMountPoint("/proc"), attach(proc, "/proc"), mountDev(nodes, order.Limits.Memory)); err != nil {
		return nil, err
	}
	if err := unix.Sethostname([]byte(Hostname)); err != nil {
		return nil, wrap("set the host name", err)
	}
	return os.OpenRoot("/proc")
}

// newProc must run while the host's /proc is visible, or the kernel refuses.
func newProc() (*os.File, error) {
	config, err := unix.Fsopen("proc", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, wrap("mount /proc", err)
	}
	defer func() { _ = unix.Close(config) }()
	if err := unix.FsconfigCreate(config); err != nil {
		return nil, wrap("mount /proc", err)
	}
	fd, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC)
	if err != nil {
		return nil, wrap("mount /proc", err)
	}
	return os.NewFile(uintptr(fd), "proc"), nil
}

func pivot(root *os.File) error {
	if err := attach(root, "/"); err != nil {
		return err
	}
	if err := root.Chdir(); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return wrap("change the root", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return wrap("detach the host", err)
	}
	return os.Chdir("/")
}

// makeMountPoint removes a file that is in the way, so that nothing a sandbox
// does to its disk keeps it from starting again.
func makeMountPoint(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	if err := makeMountPoint(filepath.Dir(path)); err != nil {
		return err
	}
	_ = os.Remove(path) // Mkdir reports what matters
	return os.Mkdir(path, 0o755)
}

func mountDev(nodes []*os.File, memory int64) error {
	mount := func(kind, path, options string) error {
		if err := makeMountPoint(path); err != nil {
			return err
		}
		return wrap("mount "+path, unix.Mount(kind, path, kind, unix.MS_NOSUID, options))
	}
	errs := []error{
		mount("tmpfs", "/dev", "mode=755,size=1m,nr_inodes=1k"),
		mount("devpts", "/dev/pts", "newinstance,ptmxmode=0666,mode=0620,max=128"),
		mount("tmpfs", "/dev/shm", fmt.Sprintf("mode=1777,size=%d,nr_inodes=16k", memory/2)),
		mount("tmpfs", "/run", fmt.Sprintf("mode=755,size=%d,nr_inodes=16k", memory/8)),
		os.Mkdir("/run/lock", 0o755),
		unix.Chmod("/run/lock", 0o1777),
	}
	for i, device := range devices {
		errs = append(errs, unix.Mknod(device, unix.S_IFREG|0o644, 0), attach(nodes[i], device))
	}
	for path, target := range deviceLinks {
		errs = append(errs, os.Symlink(target, path))
	}
	return errors.Join(errs...)
}
