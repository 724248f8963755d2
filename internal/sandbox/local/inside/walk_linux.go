package inside

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// These walks go by descriptor and follow no links, because a sandbox made the
// tree. It may also have made it a million directories deep.
const (
	maxDepth = 256
	// tooDeep is the size given to a directory below maxDepth: more than any limit.
	tooDeep = 1 << 44
	// minFileSize is what an inode and its name are taken to cost.
	minFileSize = 512
)

type fileID struct{ device, inode uint64 }

func idOf(stat *unix.Stat_t) fileID { return fileID{stat.Dev, stat.Ino} }

func openDir(parent *os.File, name string) (*os.File, error) {
	fd, err := unix.Openat(int(parent.Fd()), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// eachName lists a directory a part at a time.
func eachName(dir *os.File, visit func(name string) error) error {
	for {
		names, err := dir.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if err := visit(name); err != nil {
				return err
			}
		}
	}
}

// Usage is the disk space that a directory's contents take.
func Usage(dir *os.File) int64 { return usage(dir, ".", 0) }

func usage(parent *os.File, name string, depth int) (total int64) {
	if depth > maxDepth {
		return tooDeep
	}
	dir, err := openDir(parent, name)
	if err != nil {
		return 0 // deleted meanwhile
	}
	defer func() { _ = dir.Close() }()
	_ = eachName(dir, func(name string) error {
		var stat unix.Stat_t
		if unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
			return nil // deleted meanwhile
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			total += stat.Blocks*512 + usage(dir, name, depth+1)
		} else {
			total += max(minFileSize, stat.Blocks*512/max(1, int64(stat.Nlink)))
		}
		return nil
	})
	return min(total, tooDeep)
}

// Remove deletes a directory and all in it. A missing one is no error.
func Remove(path string) error {
	top, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = top.Close() }()
	for {
		if err := empty(top, top, ".", 0); err != nil {
			return wrap("remove "+path, err)
		}
		if err := os.Remove(path); !errors.Is(err, unix.ENOTEMPTY) {
			return err
		}
	}
}

// empty moves what lies too deep up to top, for the next pass.
func empty(top, parent *os.File, name string, depth int) error {
	dir, err := openDir(parent, name)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	fd := int(dir.Fd())
	return eachName(dir, func(name string) error {
		switch err := unix.Unlinkat(fd, name, 0); {
		case !errors.Is(err, unix.EISDIR):
			return err
		case depth == maxDepth:
			return unix.Renameat(fd, name, int(top.Fd()), strconv.FormatUint(rand.Uint64(), 36))
		}
		if err := empty(top, dir, name, depth+1); err != nil {
			return err
		}
		return unix.Unlinkat(fd, name, unix.AT_REMOVEDIR)
	})
}
