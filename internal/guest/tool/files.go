package tool

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// MaxEntries is the most that a Listing holds.
const MaxEntries = 10000

// Listing is what is in a directory, by name.
type Listing struct {
	Entries   []Entry
	Truncated bool
}

// Entry is one name in a directory. Its Type is file, directory, symlink or other.
type Entry struct {
	Name, Type string
	Size       int64
}

// open does not wait for the other end of a pipe.
func open(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	return file, info, err
}

func list(path string) error {
	dir, _, err := open(path)
	if err != nil {
		return err
	}
	found, err := dir.ReadDir(MaxEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	listing := Listing{Truncated: len(found) > MaxEntries}
	types := map[fs.FileMode]string{0: "file", fs.ModeDir: "directory", fs.ModeSymlink: "symlink"}
	for _, item := range found[:min(len(found), MaxEntries)] {
		entry := Entry{Name: item.Name(), Type: types[item.Type()]}
		if entry.Type == "" {
			entry.Type = "other"
		} else if info, err := item.Info(); err == nil && info.Mode().IsRegular() {
			entry.Size = info.Size()
		}
		listing.Entries = append(listing.Entries, entry)
	}
	slices.SortFunc(listing.Entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return json.NewEncoder(os.Stdout).Encode(listing)
}

func read(path string) error {
	file, info, err := open(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	if _, err := fmt.Println(info.Size()); err != nil {
		return err
	}
	_, err = io.Copy(os.Stdout, file)
	return err
}

// write replaces a file whole or not at all. Without a mode, one that is there keeps its own.
func write(path, octal string) (err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := uint64(0o644)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	} else if err == nil {
		mode = uint64(info.Mode().Perm())
	}
	if octal != "" {
		if mode, err = strconv.ParseUint(octal, 8, 9); err != nil {
			return errors.New("the mode must be octal, from 0 to 777")
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// One name for each file, so that what a killed upload leaves is taken over by the next.
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), fmt.Sprintf(".fountain-upload-%x", crc32.ChecksumIEEE([]byte(path)))), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if syscall.Flock(int(draft.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return fmt.Errorf("another upload of %s is under way", path)
	}
	if err := draft.Truncate(0); err != nil {
		return err
	}
	_, err = io.Copy(draft, os.Stdin)
	if err := errors.Join(err, draft.Chmod(fs.FileMode(mode)), draft.Sync()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return os.Rename(draft.Name(), path)
}

// archive names entries from inside a directory, or a file by its own name. Links
// stay links, and devices, pipes and sockets are left out.
func archive(path string) error {
	root, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(os.Stdout, 64<<10)
	out := tar.NewWriter(buffer)
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(strings.TrimPrefix(file, root), "/")
		switch {
		case root == ".":
			name = file
		case file == root:
			name = filepath.Base(path)
		}
		if err == nil && (file != root || !entry.IsDir()) {
			err = addEntry(out, file, name, entry)
		}
		if errors.Is(err, fs.ErrNotExist) { // deleted meanwhile
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(out.Close(), buffer.Flush())
}

func addEntry(out *tar.Writer, path, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch entry.Type() {
	case fs.ModeDir:
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
		return out.WriteHeader(header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(path); err != nil {
			return err
		}
		return out.WriteHeader(header)
	case 0:
		file, info, err := open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		header.Size = info.Size()
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyN(out, file, header.Size); err != nil {
			return fmt.Errorf("%s changed while it was read: %w", path, err)
		}
	}
	return nil
}
