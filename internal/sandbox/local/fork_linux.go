package local

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/local/inside"
)

const (
	// forkPrefix starts the name of a layer that goes with the last machine on it.
	forkPrefix = "fork-"
	// maxForkLayers bounds the depth of a disk, since every lookup may cross every layer.
	maxForkLayers = 32
)

var _ sandbox.Forker = (*Provider)(nil)

func isFork(layer string) bool { return strings.HasPrefix(layer, forkPrefix) }

// Fork implements sandbox.Forker. What source has written becomes a layer that
// both machines lie on, so no file is copied.
func (p *Provider) Fork(ctx context.Context, source, name string) error {
	return p.withName(ctx, source, func() error {
		dir, err := p.openMachine(source)
		if err != nil {
			return err
		}
		defer func() { _ = dir.Close() }()
		if err := p.stop(ctx, source); err != nil {
			return err
		}
		disk, err := p.freeze(ctx, source)
		if err != nil {
			return err
		}
		if err := p.Create(ctx, name, disk); err != nil {
			return err
		}
		return unix.Syncfs(int(dir.Fd()))
	})
}

// freeze leaves a stopped machine with nothing but layers, and returns them.
func (p *Provider) freeze(ctx context.Context, name string) (sandbox.Disk, error) {
	disk, err := p.settledDisk(name)
	if err != nil {
		return disk, err
	}
	if _, err := os.Stat(p.path("machines", name, "upper")); errors.Is(err, fs.ErrNotExist) {
		return disk, nil // it has not run since it was last forked
	}
	layer, err := p.newForkLayer(name)
	if err != nil {
		return disk, err
	}
	disk.Layers = append(disk.Layers, layer)
	if err := p.replaceLayers(name, disk); err != nil {
		return disk, err
	}
	if disk, err = p.settledDisk(name); err != nil {
		return disk, err
	}
	if first := slices.IndexFunc(disk.Layers, isFork); len(disk.Layers)-first > maxForkLayers {
		return p.flatten(ctx, name, disk, first)
	}
	return disk, nil
}

// settledDisk reads a machine's layers. If the top one has no files yet, they are the
// machine's writable ones: naming the layer first means that no crash can lose them.
func (p *Provider) settledDisk(name string) (sandbox.Disk, error) {
	disk, err := readDisk(p.path("machines", name))
	if err != nil || len(disk.Layers) == 0 || !isFork(disk.Layers[len(disk.Layers)-1]) {
		return disk, err
	}
	files := p.path("layers", disk.Layers[len(disk.Layers)-1], "files")
	if _, err = os.Stat(files); errors.Is(err, fs.ErrNotExist) {
		err = os.Rename(p.path("machines", name, "upper"), files)
	}
	return disk, err
}

func (p *Provider) newForkLayer(user string) (string, error) {
	layer := forkPrefix + rand.Text()[:16]
	if err := errors.Join(os.Mkdir(p.path("layers", layer), 0o755), os.Mkdir(p.path("layers", layer, "users"), 0o700)); err != nil {
		return "", err
	}
	return layer, p.useLayers(user, []string{layer})
}

func (p *Provider) replaceLayers(name string, disk sandbox.Disk) error {
	draft := p.path("machines", name, "layers.new")
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := writeDisk(draft, disk); err != nil {
		return err
	}
	return os.Rename(draft, p.path("machines", name, "layers"))
}

// flatten replaces a disk's layers from first up with one, whose files are links to theirs.
func (p *Provider) flatten(ctx context.Context, name string, disk sandbox.Disk, first int) (sandbox.Disk, error) {
	layer, err := p.newForkLayer(name)
	if err != nil {
		return disk, err
	}
	old := slices.Clone(disk.Layers[first:])
	if err := p.merge(ctx, layer, old); err != nil {
		return disk, errors.Join(err, p.releaseLayers(ctx, name, []string{layer}))
	}
	disk.Layers = append(disk.Layers[:first], layer)
	if err := p.replaceLayers(name, disk); err != nil {
		return disk, err
	}
	return disk, p.releaseLayers(ctx, name, old)
}

func (p *Provider) merge(ctx context.Context, into string, layers []string) error {
	parts, err := listDir(p.path("layers", layers[len(layers)-1], "files"))
	if err != nil {
		return err
	}
	order := inside.Order{}
	for _, part := range parts {
		tree := inside.Tree{Upper: p.path("layers", into, "files", part)}
		for _, layer := range slices.Backward(layers) {
			tree.Lower = append(tree.Lower, p.path("layers", layer, "files", part))
		}
		order.Trees = append(order.Trees, tree)
	}
	if err := (layerWriter{p.path("layers", into), p.ids}).dir("files", 0o755); err != nil {
		return err
	}
	if p.ids.mode == modeRoot {
		return inside.Merge(order.Trees, inside.TrustedOverlay)
	}
	_, err = p.chore(ctx, inside.RoleMerge, order)
	return err
}
