package docker

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"time"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/rest"
)

const (
	// sharedName is that of the volume, and of a container that never runs, through which it is written.
	sharedName = "shared"
	guestPath  = resident.Shared + "/guest/fountain"
	// prepareTimeout allows for building the default image on a slow network.
	prepareTimeout = 20 * time.Minute
)

// once runs prepare unless it has succeeded. It carries on when ctx ends, for the next caller.
func (p *Provider) once(ctx context.Context, key string, prepare func(context.Context) error) error {
	if _, done := p.prepared.Load(key); done {
		return nil
	}
	select {
	case result := <-p.preparing.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), prepareTimeout)
		defer cancel()
		err := prepare(ctx)
		if err == nil {
			p.prepared.Store(key, true)
		}
		return nil, err
	}):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// doubt has everything prepared again after an error, since someone may have pruned the engine.
func (p *Provider) doubt(err error) error {
	if err != nil && !errors.Is(err, context.Canceled) {
		p.prepared.Clear()
	}
	return err
}

// share puts the guest and the mounts in the volume.
func (p *Provider) share(ctx context.Context, mounts []sandbox.Mount) error {
	err := p.once(ctx, "guest", p.shareGuest)
	for _, mount := range mounts {
		if name := resident.SharedName(mount); err == nil {
			err = p.once(ctx, "mount "+name, func(ctx context.Context) error {
				return p.put(ctx, name, func(w *tar.Writer, dir string) error { return resident.Pack(w, mount.HostDir, dir) })
			})
		}
	}
	return err
}

func (p *Provider) shareGuest(ctx context.Context) error {
	guest, err := p.config.Guest()
	if err != nil {
		return err
	}
	image, err := p.imageOf(ctx, sandbox.Disk{})
	if err != nil {
		return err
	}
	err = p.api.Call(ctx, http.MethodPost, "/containers/create?name="+p.own(sharedName), rest.Object{
		"Image": image, "Cmd": []string{"true"},
		"HostConfig": rest.Object{"NetworkMode": "none", "Binds": []string{p.own(sharedName) + ":" + resident.Shared}},
	}, nil)
	if err := rest.Except(err, http.StatusConflict); err != nil {
		return err
	}
	name := "guest-" + guest.Key
	if err := p.put(ctx, name, func(w *tar.Writer, dir string) error { return resident.PackFile(w, guest.Path, dir+"/fountain") }); err != nil {
		return err
	}
	return p.write(ctx, func(w *tar.Writer) error { return symlink(w, name, "guest") })
}

// put adds a directory to the volume, unless it is there. Its name appears last, so none is ever half there.
func (p *Provider) put(ctx context.Context, name string, pack func(w *tar.Writer, dir string) error) error {
	err := p.api.Call(ctx, http.MethodHead, p.container(sharedName)+"/archive?path="+resident.Shared+"/"+name, nil, nil)
	if !rest.Is(err, http.StatusNotFound) {
		return err
	}
	dir := name + "." + rand.Text()
	return p.write(ctx, func(w *tar.Writer) error {
		if err := pack(w, dir); err != nil {
			return err
		}
		return symlink(w, dir, name)
	})
}

func (p *Provider) write(ctx context.Context, pack func(*tar.Writer) error) error {
	body := archive(pack)
	defer body.Close()
	return p.api.Upload(ctx, http.MethodPut, p.container(sharedName)+"/archive?path="+resident.Shared, "application/x-tar", body)
}

func symlink(w *tar.Writer, target, name string) error {
	return w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777})
}

func archive(pack func(*tar.Writer) error) io.ReadCloser {
	return rest.Piped(func(w io.Writer) error {
		files := tar.NewWriter(w)
		if err := pack(files); err != nil {
			return err
		}
		return files.Close()
	})
}
