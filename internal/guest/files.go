package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"fountain/internal/sandbox"
)

// path resolves a name from the server. A relative one starts at home.
func (g *Guest) path(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(sandbox.Home, name)
	}
	return filepath.Join(g.config.Root, filepath.Clean(name))
}

func (g *Guest) writeFiles(files []File) error {
	for _, file := range files {
		if err := replaceFile(g.path(file.Path), file); err != nil {
			return fmt.Errorf("write %s: %w", file.Path, err)
		}
	}
	return nil
}

// replaceFile renames a new file into place, so that readers never see half of
// it, and a pipe or a link that was left at the path is not opened.
func replaceFile(path string, file File) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".fountain-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(file.Data)
	if err = errors.Join(err, temp.Chmod(cmp.Or(file.Mode.Perm(), 0o644)), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
