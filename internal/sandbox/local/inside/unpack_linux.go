package inside

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// The names by which an OCI layer deletes what the layers beneath it hold.
const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// entryCost is what each entry of an archive counts against the limit.
const entryCost = 4096

var errTooLarge = errors.New("the image is larger than a sandbox's disk (SANDBOX_DISK_GB)")

// unpack applies one layer of an image to root, and returns the room left. It
// makes root the process's own first, so no name or link in the archive can lead
// outside it, and absolute links mean what the image meant.
func unpack(root *os.File, archive io.Reader, room int64) (int64, error) {
	if err := root.Chdir(); err != nil {
		return 0, err
	}
	if err := unix.Chroot("."); err != nil {
		return 0, wrap("enter the image", err)
	}
	archive = bufio.NewReaderSize(archive, 64<<10)
	entries, written := tar.NewReader(archive), map[string]bool{}
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, wrap("read the image", err)
		}
		if room -= min(header.Size, room) + entryCost; room < 0 {
			return 0, errTooLarge
		}
		if err := applyEntry(header, entries, written); err != nil {
			return 0, fmt.Errorf("unpack %.200q: %w", header.Name, err)
		}
	}
	if padding, err := io.CopyN(io.Discard, archive, room+1); padding > room {
		return 0, errTooLarge
	} else if !errors.Is(err, io.EOF) {
		return 0, err
	}
	return room, nil
}

// applyEntry adds what it writes to written, which an opaque marker spares.
func applyEntry(header *tar.Header, content io.Reader, written map[string]bool) error {
	name := path.Clean("/" + header.Name)
	dir, base := path.Dir(name), path.Base(name)
	switch {
	case name == "/" || header.Typeflag == tar.TypeXGlobalHeader:
		return nil
	case base == opaqueMarker:
		return removeOlder(dir, written)
	case strings.HasPrefix(base, whiteoutPrefix):
		if target := path.Join(dir, base[len(whiteoutPrefix):]); path.Dir(target) == dir && !written[target] {
			return os.RemoveAll(target)
		}
		return nil
	}
	for parent := name; parent != "/" && !written[parent]; parent = path.Dir(parent) {
		written[parent] = true
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if info, err := os.Lstat(name); err == nil && (!info.IsDir() || header.Typeflag != tar.TypeDir) {
		if err := os.RemoveAll(name); err != nil {
			return err
		}
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return errors.Join(os.MkdirAll(name, 0o755), setMetadata(name, header))
	case tar.TypeReg, tar.TypeGNUSparse:
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close(), setMetadata(name, header))
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return os.Link(path.Clean("/"+header.Linkname), name)
	}
	return nil // a sandbox has its own devices
}

func setMetadata(name string, header *tar.Header) error {
	_ = os.Lchown(name, header.Uid, header.Gid) // an owner that the sandbox lacks stays root
	return errors.Join(unix.Chmod(name, uint32(header.Mode&0o7777)), os.Chtimes(name, header.ModTime, header.ModTime))
}

func removeOlder(dir string, written map[string]bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		if name := path.Join(dir, entries[i].Name()); !written[name] {
			err = os.RemoveAll(name)
		} else if entries[i].IsDir() {
			err = removeOlder(name, written)
		}
	}
	return err
}
