package resident

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Pack adds a directory's contents to an archive, under prefix.
func Pack(w *tar.Writer, dir, prefix string) error {
	files := os.DirFS(dir)
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		header := &tar.Header{Name: path.Join(prefix, name), Mode: 0o755, Typeflag: tar.TypeDir}
		switch {
		case entry.Type().IsRegular():
			return PackFile(w, filepath.Join(dir, name), header.Name)
		case !entry.IsDir():
			header.Typeflag = tar.TypeSymlink
			if header.Linkname, err = fs.ReadLink(files, name); err != nil {
				return err
			}
		}
		return w.WriteHeader(header)
	})
}

// PackFile adds one file to an archive, as root's and readable by all.
func PackFile(w *tar.Writer, source, name string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Size: info.Size(), Mode: 0o644}
	if info.Mode()&0o100 != 0 {
		header.Mode = 0o755
	}
	if err = w.WriteHeader(header); err == nil {
		_, err = io.Copy(w, file)
	}
	return err
}

func packWhole(w io.Writer, dir string) error {
	archive := tar.NewWriter(w)
	if err := Pack(archive, dir, "."); err != nil {
		return err
	}
	return archive.Close()
}

// unpack makes dir, whole or not at all, from what packWhole wrote.
func unpack(r io.Reader, dir string) error {
	staging, err := os.MkdirTemp(filepath.Dir(dir), ".partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	root, err := os.OpenRoot(staging)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return errors.Join(os.Chmod(staging, 0o755), os.Rename(staging, dir))
		} else if err != nil {
			return err
		}
		if err := extract(root, header, archive); err != nil {
			return err
		}
	}
}

func extract(root *os.Root, header *tar.Header, contents io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(header.Name, 0o755)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, header.Name)
	}
	file, err := root.OpenFile(header.Name, os.O_CREATE|os.O_WRONLY, header.FileInfo().Mode())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	return errors.Join(err, file.Close())
}
