package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/local/inside"
)

// A disk has one overlay for its root and, on the host's base, one for each of
// the host's system directories. Its writable layer and every sealed layer hold
// a subdirectory for each, named by partName.

const rootPart = "root"

func partName(systemDir string) string { return strings.ReplaceAll(systemDir[1:], "/", "-") }

// findSystemDirs lists where the host keeps its programs. On most systems all
// but /usr are links into it.
func findSystemDirs() []string {
	var dirs []string
	for _, dir := range topSystemDirs {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			dirs = append(dirs, dir)
		}
	}
	if isMountPoint("/usr/local") {
		dirs = append(dirs, "/usr/local")
	}
	return dirs
}

func (p *Provider) createDisk(ctx context.Context, name string, disk sandbox.Disk) error {
	staging := p.path("staging", name)
	if err := p.remove(ctx, staging); err != nil {
		return err
	}
	if err := os.Mkdir(staging, 0o700); err != nil {
		return err
	}
	if layers := layersOf(disk); len(layers) > 0 {
		if err := writeDisk(staging+"/layers", disk); err != nil {
			return err
		}
		if err := p.useLayers(name, layers); err != nil {
			return errors.Join(err, p.destroyDisk(ctx, name))
		}
	}
	return os.Rename(staging, p.path("machines", name))
}

func layersOf(disk sandbox.Disk) []string {
	if disk.Image == "" {
		return disk.Layers
	}
	return append([]string{disk.Image}, disk.Layers...)
}

// writeDisk makes a link, which is written with its directory entry, so no crash leaves it empty.
func writeDisk(path string, disk sandbox.Disk) error {
	return os.Symlink(disk.Image+":"+strings.Join(disk.Layers, ":"), path)
}

func readDisk(dir string) (sandbox.Disk, error) {
	record, err := os.Readlink(dir + "/layers")
	if errors.Is(err, fs.ErrNotExist) {
		return sandbox.Disk{}, nil
	}
	image, layers, _ := strings.Cut(record, ":")
	return sandbox.Disk{Image: image, Layers: strings.FieldsFunc(layers, func(r rune) bool { return r == ':' })}, err
}

// destroyDisk moves the disk aside first, so that half of one is never started.
func (p *Provider) destroyDisk(ctx context.Context, name string) error {
	staging := p.path("staging", name)
	if err := os.Rename(p.path("machines", name), staging); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	disk, err := readDisk(staging)
	if err != nil {
		return err
	}
	if err := p.releaseLayers(ctx, name, layersOf(disk)); err != nil {
		return err
	}
	return p.remove(ctx, staging)
}

// diskPlan is what a guest needs to mount its disk.
type diskPlan struct {
	trees []inside.Tree
	env   []string
	// holds keep the shared layers from being swept while the guest runs.
	holds []*os.File
}

func (p *Provider) planDisk(name string, mounts []sandbox.Mount) (diskPlan, error) {
	disk, err := p.settledDisk(name)
	if err != nil {
		return diskPlan{}, err
	}
	writer := layerWriter{p.path("machines", name), p.ids}
	var errs []error
	overlay := func(path, part string, base ...string) inside.Tree {
		tree := inside.Tree{Path: path, Upper: "../machines/" + name + "/upper/" + part, Work: "../machines/" + name + "/work/" + part}
		errs = append(errs, writer.dir("upper/"+part, 0o755), writer.dir("work/"+part, 0o755))
		for _, layer := range slices.Backward(disk.Layers) {
			tree.Lower = append(tree.Lower, "../layers/"+layer+"/files/"+part)
		}
		tree.Lower = append(tree.Lower, base...)
		return tree
	}

	plan := diskPlan{holds: []*os.File{p.guest.lock}}
	if disk.Image != "" {
		plan.trees = []inside.Tree{overlay("/", rootPart, p.guest.lower(rootPart), "../layers/"+disk.Image+"/files/"+rootPart)}
		plan.env, err = p.imageEnv(disk.Image)
		errs = append(errs, err)
	} else {
		base, err := p.currentBase()
		if err != nil {
			return plan, fmt.Errorf("prepare the base system: %w", err)
		}
		plan.holds = append(plan.holds, base.lock)
		plan.trees = []inside.Tree{overlay("/", rootPart, p.guest.lower(rootPart), base.lower(rootPart))}
		for _, dir := range p.systemDirs {
			tree := overlay(dir, partName(dir), base.lower(partName(dir)))
			tree.Host, tree.MapHost = dir, p.ids.mapHost
			plan.trees = append(plan.trees, tree)
		}
	}
	for _, mount := range mounts {
		plan.trees = append(plan.trees, inside.Tree{Path: mount.Path, Host: mount.HostDir})
	}
	return plan, errors.Join(errs...)
}
