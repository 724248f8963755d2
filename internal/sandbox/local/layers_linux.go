package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/local/inside"
)

// A layer's directory holds files/PART, a file in users for each machine that
// lies on it and, for an image, env.

var _ sandbox.Layered = (*Provider)(nil)

// BaseVersion implements sandbox.Layered.
func (p *Provider) BaseVersion(onImage bool) string {
	if onImage {
		return fingerprint(nil, p.ids)
	}
	return p.baseState()
}

// Limitation implements sandbox.Layered.
func (p *Provider) Limitation() string {
	if p.ids.mode != modeOneID {
		return ""
	}
	return "Sandboxes on this server have only the user root, so a program that needs a user of its own, such as PostgreSQL, cannot run. " +
		"To give them more, install the uidmap package, run `sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 $USER` " +
		"for the server's user and restart the server, or run it as root."
}

// Seal implements sandbox.Layered. Stopping the machine syncs its files.
func (p *Provider) Seal(ctx context.Context, name string) (size int64, err error) {
	err = p.withName(ctx, name, func() error {
		if err := errors.Join(p.stop(ctx, name), os.MkdirAll(p.path("layers", name), 0o755)); err != nil {
			return err
		}
		if err := os.Rename(p.path("machines", name, "upper"), p.path("layers", name, "files")); err != nil {
			return err
		}
		if err := p.destroyDisk(ctx, name); err != nil {
			return err
		}
		size, err = p.finishLayer(ctx, name)
		return err
	})
	return size, err
}

// finishLayer opens a layer for use, once it is safely on disk.
func (p *Provider) finishLayer(ctx context.Context, name string) (size int64, err error) {
	files, err := os.Open(p.path("layers", name, "files"))
	if err != nil {
		return 0, err
	}
	defer func() { _ = files.Close() }()
	if err := errors.Join(os.Mkdir(p.path("layers", name, "users"), 0o700), unix.Syncfs(int(files.Fd()))); err != nil {
		return 0, err
	}
	result, err := p.chore(ctx, inside.RoleUsage, inside.Order{}, files)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(result, 10, 64)
}

// Unpack implements sandbox.Layered. An image may be as large as a disk.
func (p *Provider) Unpack(ctx context.Context, name string, image sandbox.Image) (size int64, err error) {
	if err := checkName(name); err != nil {
		return 0, err
	}
	writer := layerWriter{p.path("layers", name), p.ids}
	if err := errors.Join(writer.dir("files/"+rootPart, 0o755), writer.text("env", 0o600, strings.Join(image.Env, "\x00"))); err != nil {
		return 0, err
	}
	room := p.limits.Disk
	for _, open := range image.Archives {
		if room, err = p.unpackArchive(ctx, writer.path("files/"+rootPart), open, room); err != nil {
			return 0, err
		}
	}
	return p.finishLayer(ctx, name)
}

// unpackArchive has a helper do it, as the sandbox's root and with the directory
// as its whole file system. It returns the room that is left.
func (p *Provider) unpackArchive(ctx context.Context, dir string, open func() (io.ReadCloser, error), room int64) (int64, error) {
	root, err := os.Open(dir)
	if err != nil {
		return 0, err
	}
	defer func() { _ = root.Close() }()
	archive, err := open()
	if err != nil {
		return 0, err
	}
	defer func() { _ = archive.Close() }()
	theirs, ours, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	copied := make(chan error)
	go func() {
		// Read to its end, where an archive's digest is checked.
		_, err := io.Copy(ours, archive)
		_ = ours.Close()
		copied <- err
	}()
	result, err := p.chore(ctx, inside.RoleUnpack, inside.Order{Limits: inside.Limits{Disk: room}}, root, theirs)
	_ = theirs.Close()
	if copyErr := <-copied; copyErr != nil && !errors.Is(copyErr, unix.EPIPE) {
		return 0, copyErr
	} else if err != nil {
		return 0, err
	}
	return strconv.ParseInt(result, 10, 64)
}

// RemoveLayer implements sandbox.Layered. Removing the directory of users fails
// if there is one, and otherwise keeps new ones out.
func (p *Provider) RemoveLayer(ctx context.Context, name string) error {
	return p.withName(ctx, name, func() error {
		if err := os.Remove(p.path("layers", name, "users")); errors.Is(err, unix.ENOTEMPTY) {
			return sandbox.ErrInUse
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return p.remove(ctx, p.path("layers", name))
	})
}

// HasLayer implements sandbox.Layered.
func (p *Provider) HasLayer(_ context.Context, name string) (bool, error) {
	_, err := os.Stat(p.path("layers", name, "users"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (p *Provider) useLayers(name string, layers []string) error {
	for _, layer := range layers {
		if err := checkName(layer); err != nil {
			return err
		}
		if err := os.WriteFile(p.path("layers", layer, "users", name), nil, 0o600); err != nil {
			return fmt.Errorf("use the layer %s: %w", layer, err)
		}
	}
	return nil
}

func (p *Provider) releaseLayers(ctx context.Context, name string, layers []string) error {
	for _, layer := range layers {
		if err := os.Remove(p.path("layers", layer, "users", name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if isFork(layer) {
			if err := p.RemoveLayer(ctx, layer); err != nil && !errors.Is(err, sandbox.ErrInUse) {
				return err
			}
		}
	}
	return nil
}

// imageEnv always has a PATH, which makes the guest guard it against login shells.
func (p *Provider) imageEnv(layer string) ([]string, error) {
	env, err := os.ReadFile(p.path("layers", layer, "env"))
	return append([]string{"PATH=" + sandbox.Bin}, strings.FieldsFunc(string(env), func(r rune) bool { return r == 0 })...), err
}
