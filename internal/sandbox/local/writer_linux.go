package local

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// layerWriter makes files that belong to the sandbox's root, with exact modes
// whatever the server's umask, and with any missing parents.
type layerWriter struct {
	root string
	ids  identity
}

func (w layerWriter) under(name string) layerWriter { return layerWriter{w.path(name), w.ids} }

func (w layerWriter) path(name string) string { return filepath.Join(w.root, name) }

// create runs makeEntry, again after making the parent if that was missing. An
// entry that exists is left as it is.
func (w layerWriter) create(name string, makeEntry func(path string) error) error {
	path := w.path(name)
	err := makeEntry(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = (layerWriter{filepath.Dir(path), w.ids}).dir(".", 0o755); err == nil {
			err = makeEntry(path)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return w.ids.own(path)
}

func (w layerWriter) dir(name string, mode fs.FileMode) error {
	return w.create(name, func(path string) error {
		if err := os.Mkdir(path, mode); err != nil {
			return err
		}
		return os.Chmod(path, mode)
	})
}

func (w layerWriter) link(name, target string) error {
	return w.create(name, func(path string) error { return os.Symlink(target, path) })
}

func (w layerWriter) text(name string, mode fs.FileMode, content string) error {
	return w.file(name, mode, strings.NewReader(content))
}

func (w layerWriter) file(name string, mode fs.FileMode, content io.Reader) error {
	return w.create(name, func(path string) error {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Chmod(mode), file.Close())
	})
}

func (w layerWriter) copy(name string, mode fs.FileMode, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return w.file(name, mode, file)
}

// copyPublic copies what everyone may read of a file, link or tree of the host,
// to the same path in the layer. A missing one is no error.
func (w layerWriter) copyPublic(source string) error {
	return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission):
			return nil
		case err != nil:
			return err
		case info.IsDir() && !isPublic(info):
			return fs.SkipDir
		case info.IsDir():
			return w.dir(path, 0o755)
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(path)
			if err != nil {
				return err
			}
			return w.link(path, target)
		case info.Mode().IsRegular() && isPublic(info):
			return w.copy(path, info.Mode().Perm(), path)
		}
		return nil
	})
}

func isPublic(info fs.FileInfo) bool {
	if info.IsDir() {
		return info.Mode()&0o005 == 0o005
	}
	return info.Mode()&0o004 != 0
}
