package inside

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Nobody is the user and group that owns nothing.
const Nobody = 65534

// ScratchDirs must exist, empty, in the directory where trees are made.
var ScratchDirs = []string{"host", "view", "out", "empty"}

// Tree is one mount of a sandbox's file system; the first is its root. Relative
// paths start at the scratch directory, which keeps mount options short and
// free of whatever characters the data directory's name holds.
type Tree struct {
	// Path is where the sandbox sees it.
	Path string
	// Host is a directory of the host. It lies beneath the layers, or is shown
	// read-only if there are none.
	Host string
	// Lower lists read-only layers, the highest first.
	Lower       []string
	Upper, Work string
	// MapHost makes the files of the host's root belong to the sandbox's root.
	MapHost bool
	// Volatile is for a mount whose contents are thrown away. Unmounting any
	// other waits for the host's whole file system to sync.
	Volatile bool
}

// MountAsRoot makes the trees for a guest in the user namespace userns. It needs
// the host's root, and leaves the host's mounts as they are.
func MountAsRoot(scratch string, trees []Tree, userns *os.File) (files []*os.File, err error) {
	onDisposableThread(func() {
		if err = unix.Unshare(unix.CLONE_NEWNS); err != nil {
			err = fmt.Errorf("make a mount namespace: %w", err)
		} else if err = errors.Join(makeMountsPrivate(), unix.Chdir(scratch)); err == nil {
			files, err = makeTrees(trees, userns)
		}
	})
	return files, err
}

// onDisposableThread runs work on a thread that ends with it.
func onDisposableThread(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			work()
			return
		}
		// The main thread never ends. Holding it forces the work elsewhere.
		onDisposableThread(work)
		runtime.UnlockOSThread()
	}()
	<-done
}

func makeMountsPrivate() error {
	return wrap("make mounts private", unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
}

// makeTrees returns detached mounts. userns is nil without the host's root.
func makeTrees(trees []Tree, userns *os.File) ([]*os.File, error) {
	var files []*os.File
	for _, tree := range trees {
		file, err := makeTree(tree, userns)
		if err != nil {
			CloseAll(files)
			return nil, fmt.Errorf("mount %s: %w", tree.Path, err)
		}
		files = append(files, file)
	}
	return files, nil
}

func makeTree(tree Tree, userns *os.File) (*os.File, error) {
	if tree.Upper == "" && len(tree.Lower) == 0 {
		if file, err := bindReadOnly(tree.Host, userns); err == nil || userns == nil {
			return file, err
		}
		return bindReadOnly(tree.Host, nil) // not every file system maps ids
	}
	lower := tree.Lower
	if tree.MapHost {
		if err := mountPublicView(tree.Host, userns); err != nil {
			return nil, err
		}
		lower = append(lower, "view")
	} else if tree.Host != "" {
		lower = append(lower, tree.Host)
	}
	options := "index=off,metacopy=off,lowerdir=" + strings.Join(lower, ":")
	if tree.Upper != "" {
		options += ",upperdir=" + tree.Upper + ",workdir=" + tree.Work
	}
	if tree.Volatile {
		options += ",volatile"
	}
	if userns == nil {
		options += ",userxattr"
	} else {
		options += ",redirect_dir=on"
	}
	err := unix.Mount("overlay", "out", "overlay", unix.MS_NODEV|unix.MS_NOSUID|unix.MS_NOATIME, options)
	if errors.Is(err, unix.EINVAL) && tree.Host != "" && userns == nil {
		// Without root, a directory with mounts inside cannot be a layer.
		return bindReadOnly(tree.Host, nil)
	} else if err != nil {
		return nil, wrap("overlay", err)
	}
	return cloneTree("out")
}

// mountPublicView shows dir at "view" as belonging to the sandbox's root, which
// lets packages be upgraded there. Mapping ids alone would open the host's
// root-only files. But an overlay reads its layers with the rights of whoever
// mounted it, so one that nobody mounts gives away only what everyone may read,
// whatever the host adds later.
func mountPublicView(dir string, userns *os.File) error {
	mapped, err := bindReadOnly(dir, userns)
	if err != nil {
		return err
	}
	defer func() { _ = mapped.Close() }()
	if err := attach(mapped, "host"); err != nil {
		return err
	}
	// These calls change this thread alone. Leaving file-system user 0 drops the
	// capabilities that override permissions.
	if _, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, 0, 0, 0); errno != 0 {
		return wrap("drop groups", errno)
	}
	defer func() { _, _ = unix.Setfsuid(0), unix.Setfsgid(0) }()
	_, _ = unix.Setfsgid(Nobody), unix.Setfsuid(Nobody) // they report no errors
	if uid, _ := unix.SetfsuidRetUid(Nobody); uid != Nobody || overridesPermissions() {
		return errors.New("cannot give up root's access to files")
	}
	return wrap("read-only overlay", unix.Mount("overlay", "view", "overlay", unix.MS_RDONLY, "lowerdir=host:empty"))
}

func overridesPermissions() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err != nil || sets[0].Effective&(1<<unix.CAP_DAC_OVERRIDE|1<<unix.CAP_DAC_READ_SEARCH) != 0
}

func bindReadOnly(dir string, userns *os.File) (*os.File, error) {
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOSUID}
	flags := uint(unix.AT_RECURSIVE)
	if userns != nil {
		attr.Attr_set |= unix.MOUNT_ATTR_IDMAP
		attr.Userns_fd, flags = uint64(userns.Fd()), 0
	}
	fd, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|flags)
	if err != nil {
		return nil, wrap("bind "+dir, err)
	}
	if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|flags, &attr); err != nil {
		_ = unix.Close(fd)
		return nil, wrap("restrict "+dir, err)
	}
	return os.NewFile(uintptr(fd), dir), nil
}

func cloneTree(path string) (*os.File, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return nil, wrap("bind "+path, err)
	}
	return os.NewFile(uintptr(fd), path), nil
}

func attach(tree *os.File, path string) error {
	return wrap("attach "+path, unix.MoveMount(int(tree.Fd()), "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS))
}

// CloseAll closes files that were only read or passed on.
func CloseAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func wrap(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", what, err)
}
