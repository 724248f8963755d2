package inside

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// The prefixes of the attributes in which an overlay keeps its marks, with the host's root and without.
const (
	TrustedOverlay = "trusted.overlay."
	userOverlay    = "user.overlay."
)

// Merge makes each tree's Upper one layer that stands for all of its Lower ones,
// whatever lies beneath them. Only directories are made; the rest are hard links.
func Merge(trees []Tree, marks string) error {
	for _, tree := range trees {
		if err := (merger{tree, marks}).dir("/", tree.Lower[0], "/"); err != nil {
			return wrap("merge layers", err)
		}
	}
	return nil
}

// merger follows no link. Paths are safe to use because sealed layers do not change.
type merger struct {
	Tree
	marks string
}

// dir merges the directory that the sandbox sees at name, whose topmost part is
// model. Unless it is marked, an overlay would look for it at implied in the layers beneath.
func (m merger) dir(name, model, implied string) error {
	var parts []string
	below, opaque := name, false
	for i := 0; i < len(m.Lower) && !opaque; i++ {
		var part string
		if part, below, opaque = m.lookUp(m.Lower[i], below); part != "" {
			parts = append(parts, part)
		}
	}
	target := path.Join(m.Upper, name)
	err := os.Mkdir(target, 0o700)
	if err == nil && opaque {
		err = unix.Lsetxattr(target, m.marks+"opaque", []byte("y"), 0)
	} else if err == nil && below != implied {
		err = unix.Lsetxattr(target, m.marks+"redirect", []byte(below), 0)
	}
	seen := map[string]bool{}
	for _, part := range parts {
		entries, listErr := os.ReadDir(part)
		for err = errors.Join(err, listErr); len(entries) > 0 && err == nil; entries = entries[1:] {
			switch base := entries[0].Name(); {
			case seen[base]:
			case entries[0].IsDir():
				err = m.dir(path.Join(name, base), path.Join(part, base), path.Join(below, base))
			case entries[0].Type()&fs.ModeCharDevice != 0:
				err = m.whiteout(path.Join(target, base), opaque)
			default:
				err = os.Link(path.Join(part, base), path.Join(target, base))
			}
			seen[entries[0].Name()] = true
		}
	}
	if err != nil {
		return err
	}
	return m.copyAttributes(model, target)
}

// whiteout hides a name of the layers beneath. A sandbox can make no other device.
func (m merger) whiteout(target string, hiddenAlready bool) error {
	if hiddenAlready {
		return nil
	}
	return unix.Mknod(target, unix.S_IFCHR, 0)
}

// lookUp finds a directory in one layer as an overlay does. It returns where that
// is, if it is there; the name to look for in the next layer; and whether to look no further.
func (m merger) lookUp(layer, name string) (found, below string, stop bool) {
	found, below = layer, "/"
	steps := strings.FieldsFunc(name, func(c rune) bool { return c == '/' })
	for i, step := range steps {
		found = path.Join(found, step)
		info, err := os.Lstat(found)
		if err != nil {
			return "", path.Join(below, path.Join(steps[i:]...)), stop
		} else if !info.IsDir() {
			return "", below, true
		}
		switch redirect := xattr(found, m.marks+"redirect"); {
		case xattr(found, m.marks+"opaque") == "y":
			below, stop = path.Join(below, step), true
		case path.IsAbs(redirect):
			below, stop = path.Clean(redirect), false
		case redirect != "":
			below = path.Join(below, redirect)
		default:
			below = path.Join(below, step)
		}
	}
	return found, below, stop
}

// xattr returns an extended attribute, or "".
func xattr(file, name string) string {
	size, _ := unix.Lgetxattr(file, name, nil)
	value := make([]byte, max(0, size))
	n, _ := unix.Lgetxattr(file, name, value)
	return string(value[:min(max(0, n), len(value))])
}

func (m merger) copyAttributes(from, to string) error {
	var stat unix.Stat_t
	if err := unix.Lstat(from, &stat); err != nil {
		return err
	}
	errs := []error{unix.Lchown(to, int(stat.Uid), int(stat.Gid)), unix.Chmod(to, stat.Mode&0o7777)}
	size, _ := unix.Llistxattr(from, nil)
	names := make([]byte, max(0, size))
	_, _ = unix.Llistxattr(from, names) // a file system without them has none to copy
	for name := range strings.SplitSeq(string(names), "\x00") {
		if !strings.HasPrefix(name, m.marks) && (strings.HasPrefix(name, "user.") || strings.HasPrefix(name, "system.")) {
			errs = append(errs, unix.Lsetxattr(to, name, []byte(xattr(from, name)), 0))
		}
	}
	return errors.Join(append(errs, unix.UtimesNano(to, []unix.Timespec{stat.Atim, stat.Mtim}))...)
}
