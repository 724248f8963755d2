package cli

import (
	"archive/tar"
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
)

func (a *app) cpCommand() *cobra.Command {
	cmd := a.remote("cp SOURCE DESTINATION", "Copy a file or a directory to or from a sandbox", cobra.ExactArgs(2), func(ctx context.Context, c *client.Client, args []string) error {
		from, source := splitPlace(args[0])
		to, destination := splitPlace(args[1])
		if (from == "") == (to == "") {
			return errors.New("write exactly one side as CONVERSATION:PATH, and start a local name that has a colon with ./")
		}
		at, err := findWorkplace(ctx, c, from+to)
		if err != nil {
			return err
		}
		if from != "" {
			return a.copyOut(ctx, c, at.sandboxID, source, destination)
		}
		return a.copyIn(ctx, c, at.sandboxID, source, destination)
	})
	cmd.Long = cmd.Short + ".\n\nOne side is CONVERSATION:PATH, and the other a local path, or - for a file on\n" +
		"stdin or stdout. Files come out exactly as they are, with any secret in them."
	cmd.Example = "  fountain cp 3f2a9c1e:report.md .\n  fountain cp ./data 3f2a9c1e:/tmp"
	return cmd
}

// splitPlace reads CONVERSATION:PATH. A local path has no conversation.
func splitPlace(place string) (conversation, name string) {
	if conversation, name, found := strings.Cut(place, ":"); found && conversation != "" && !strings.Contains(conversation, "/") {
		return conversation, name
	}
	return "", place
}

// isDirectory reports whether a sandbox has a directory at name.
func isDirectory(ctx context.Context, c *client.Client, sandboxID, name string) (bool, error) {
	_, err := c.Files(ctx, sandboxID, name) // not a command, which an account with no credit cannot run
	if client.IsCode(err, "path_not_found") || client.IsCode(err, "path_unusable") {
		return false, nil
	}
	return err == nil, err
}

// shellPath quotes a path in a sandbox, and keeps the meaning of a leading ~.
func shellPath(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return `"$HOME"` + shellWord(name[1:])
	} else if !path.IsAbs(name) {
		name = "./" + name
	}
	return shellWord(name)
}

func (a *app) copyIn(ctx context.Context, c *client.Client, sandboxID, source, destination string) error {
	if source == "-" {
		return c.Upload(ctx, sandboxID, destination, "", io.NopCloser(a.stdin))
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	into, err := isDirectory(ctx, c, sandboxID, destination)
	if err != nil {
		return err
	}
	if into || strings.HasSuffix(destination, "/") {
		destination = path.Join(destination, filepath.Base(source))
	}
	if info.IsDir() {
		return sendTree(ctx, c, sandboxID, destination, "true", func(archive *tar.Writer) error { return archive.AddFS(os.DirFS(source)) })
	}
	return c.Upload(ctx, sandboxID, destination, fmt.Sprintf("%03o", info.Mode().Perm()), file)
}

// sendTree unpacks what pack writes in a sandbox's directory, and then runs a command there.
func sendTree(ctx context.Context, c *client.Client, sandboxID, dir, then string, pack func(*tar.Writer) error) error {
	packed, packing := io.Pipe()
	packErr := make(chan error, 1)
	go func() {
		buffer := bufio.NewWriterSize(packing, 256<<10)
		archive := tar.NewWriter(buffer)
		err := pack(archive)
		if err == nil {
			err = errors.Join(archive.Close(), buffer.Flush())
		}
		packErr <- err
		packing.CloseWithError(err)
	}()
	upload := "~/.fountain-" + rand.Text() + ".tar"
	err := c.Upload(ctx, sandboxID, upload, "", packed)
	_ = packed.Close() // frees the packer if the upload was refused
	if cause := <-packErr; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	} else if err != nil {
		return err
	}
	script := fmt.Sprintf("mkdir -p %[2]s && cd %[2]s && tar -xof %[1]s && %[3]s; status=$?; rm -f %[1]s; exit $status", shellPath(upload), shellPath(dir), then)
	result, err := c.Exec(ctx, sandboxID, client.Command{Command: script, TimeoutSeconds: 3600})
	if err == nil && (result.ExitCode == nil || *result.ExitCode != 0) {
		return fmt.Errorf("unpacking in the sandbox failed: %s", strings.TrimSpace(result.Stderr))
	}
	return err
}

// addFile packs a file, a link, or a directory without what is in it.
func addFile(archive *tar.Writer, file, name string, info fs.FileInfo) error {
	link, _ := os.Readlink(file) // empty for anything but a link
	header, err := tar.FileInfoHeader(info, link)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	header.Name = name
	if err := archive.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.CopyN(archive, content, header.Size)
	return err
}

func (a *app) copyOut(ctx context.Context, c *client.Client, sandboxID, source, destination string) error {
	tree, err := isDirectory(ctx, c, sandboxID, source)
	if err != nil {
		return err
	}
	if tree && destination == "-" {
		return fmt.Errorf("%s is a directory: name a local one to copy it to", source)
	}
	// Unrevealed, a secret would come as stars, with nothing to say that the file differs.
	packed, err := c.Archive(ctx, sandboxID, source, true)
	if err != nil {
		return err
	}
	defer packed.Close()
	archive := tar.NewReader(packed)
	if info, err := os.Stat(destination); destination != "-" && ((err == nil && info.IsDir()) || strings.HasSuffix(destination, "/")) {
		if base := path.Base(source); filepath.IsLocal(base) && base != "~" {
			destination = filepath.Join(destination, base)
		}
	}
	if tree {
		return unpack(archive, destination)
	}
	header, err := archive.Next()
	if err != nil {
		return fmt.Errorf("read %s: %w", source, err)
	}
	if info, err := os.Stat(destination); destination == "-" {
		_, err = io.Copy(a.stdout, archive)
		return err
	} else if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; to write to stdout, use -", destination)
	}
	return replaceFile(destination, archive, header.FileInfo().Mode().Perm()&0o755)
}

// unpack writes an archive under dir. A sandbox wrote it, so no name or link may lead outside.
func unpack(archive *tar.Reader, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = unpackEntry(root, header, archive)
		}
		if err != nil {
			return fmt.Errorf("the copy in %s is incomplete: %w", dir, err)
		}
	}
}

func unpackEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(name, 0o755)
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		return root.Symlink(header.Linkname, name)
	} else if header.Typeflag != tar.TypeReg {
		return errors.New(strconv.Quote(name) + " is no file, link or directory")
	}
	file, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
