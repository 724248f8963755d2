package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/rest"
)

//go:embed Dockerfile
var dockerfile []byte

// The two kinds of image that an instance makes.
const layerImages, forkImages = "layer", "fork"

func (p *Provider) image(kind, name string) string { return p.own(kind) + ":" + name }

// BaseVersion implements sandbox.Layered.
func (p *Provider) BaseVersion(onImage bool) string {
	if onImage {
		return ""
	}
	return cmp.Or(p.config.Image, fmt.Sprintf("fountain-sandbox:%.6x", sha256.Sum256(dockerfile)))
}

// Limitation implements sandbox.Layered.
func (*Provider) Limitation() string { return "" }

// imageOf returns a disk's top layer, which holds those below it.
func (p *Provider) imageOf(ctx context.Context, disk sandbox.Disk) (string, error) {
	if len(disk.Layers) > 0 {
		return p.image(layerImages, disk.Layers[len(disk.Layers)-1]), nil
	} else if disk.Image != "" {
		return p.image(layerImages, disk.Image), nil
	}
	return p.BaseVersion(false), p.once(ctx, "base", p.provideBase)
}

func (p *Provider) provideBase(ctx context.Context) error {
	base := p.BaseVersion(false)
	if exists, err := p.exists(ctx, "/images/"+base); exists || err != nil {
		return err
	}
	if p.config.Image != "" {
		if !strings.Contains(path.Base(base), ":") {
			base += ":latest" // or the engine would pull every tag
		}
		return p.follow(ctx, "/images/create?fromImage="+url.QueryEscape(base), nil)
	}
	body := archive(func(w *tar.Writer) error { return addBytes(w, "Dockerfile", dockerfile) })
	defer body.Close()
	if err := p.follow(ctx, "/build?forcerm=1&t="+base, body); err != nil {
		return fmt.Errorf("build the default sandbox image (SANDBOX_IMAGE names another): %w", err)
	}
	return nil
}

func addBytes(w *tar.Writer, name string, data []byte) error {
	err := w.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o644})
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// commit stops a container and makes an image of it.
func (p *Provider) commit(ctx context.Context, source, kind, name string) error {
	if err := p.Stop(ctx, source); err != nil {
		return err
	}
	err := p.api.Call(ctx, http.MethodPost, "/commit?container="+p.own(source)+"&repo="+p.own(kind)+"&tag="+name, rest.Object{}, nil)
	if rest.Missing(err) {
		return sandbox.ErrNotFound
	}
	return err
}

// Seal implements sandbox.Layered.
func (p *Provider) Seal(ctx context.Context, name string) (int64, error) {
	if err := p.commit(ctx, name, layerImages, name); err != nil {
		return 0, err
	}
	var history []struct{ Size int64 }
	if err := p.api.Call(ctx, http.MethodGet, "/images/"+p.image(layerImages, name)+"/history", nil, &history); err != nil || len(history) == 0 {
		return 0, cmp.Or(err, errors.New("the new image has no layers"))
	}
	return history[0].Size, p.removeContainer(ctx, name)
}

// Fork implements sandbox.Forker.
func (p *Provider) Fork(ctx context.Context, source, name string) error {
	if exists, err := p.exists(ctx, p.container(name)); exists || err != nil {
		return cmp.Or(err, p.Stop(ctx, source))
	}
	if err := p.commit(ctx, source, forkImages, name); err != nil {
		return err
	}
	return p.create(ctx, name, p.image(forkImages, name))
}

// HasLayer implements sandbox.Layered.
func (p *Provider) HasLayer(ctx context.Context, name string) (bool, error) {
	return p.exists(ctx, "/images/"+p.image(layerImages, name))
}

// RemoveLayer implements sandbox.Layered. The engine keeps the files of an image that another is built on.
func (p *Provider) RemoveLayer(ctx context.Context, name string) error {
	err := p.api.Call(ctx, http.MethodDelete, "/images/"+p.image(layerImages, name), nil, nil)
	if rest.Is(err, http.StatusConflict) {
		return sandbox.ErrInUse
	}
	return rest.Except(err, http.StatusNotFound)
}

// Unpack implements sandbox.Layered. The engine never pulls a tenant's image itself, with the operator's credentials.
func (p *Provider) Unpack(ctx context.Context, name string, image sandbox.Image) (size int64, err error) {
	dir, err := os.MkdirTemp("", "fountain-image-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	var files, digests []string
	for i, open := range image.Archives {
		file := fmt.Sprint(i, ".tar")
		written, digest, err := spool(open, filepath.Join(dir, file), int64(p.config.Limits.DiskGB*(1<<30))-size)
		if err != nil {
			return 0, err
		}
		size, files, digests = size+written, append(files, file), append(digests, digest)
	}
	config, _ := json.Marshal(rest.Object{
		"os": "linux", "architecture": p.config.Arch, "config": rest.Object{"Env": image.Env, "Labels": rest.Object{"fountain.layer": name}},
		"rootfs": rest.Object{"type": "layers", "diff_ids": digests},
	})
	manifest, _ := json.Marshal([]rest.Object{{"Config": "config.json", "RepoTags": []string{p.image(layerImages, name)}, "Layers": files}})
	body := archive(func(w *tar.Writer) error {
		return errors.Join(addBytes(w, "config.json", config), addBytes(w, "manifest.json", manifest), resident.Pack(w, dir, "."))
	})
	defer body.Close()
	return size, p.follow(ctx, "/images/load?quiet=1", body)
}

// spool saves an archive, since the engine must be told its size and digest first.
func spool(open func() (io.ReadCloser, error), name string, room int64) (size int64, digest string, err error) {
	contents, err := open()
	if err != nil {
		return 0, "", err
	}
	defer contents.Close()
	file, err := os.Create(name)
	if err != nil {
		return 0, "", err
	}
	sum := sha256.New()
	if size, err = io.Copy(io.MultiWriter(file, sum), io.LimitReader(contents, room+1)); size > room {
		err = errors.New("it is larger than SANDBOX_DISK_GB allows")
	}
	return size, fmt.Sprintf("sha256:%x", sum.Sum(nil)), errors.Join(err, file.Close())
}
