// Package resident is the guest of a machine that something else made: a
// container, a pod, a vendor's virtual machine or a plain directory.
//
// It listens, and so outlives its streams. Each stream starts at its door, where
// the server names the mounts and sends those that the machine lacks; the guest
// protocol follows. Programs reach the server through a proxy on loopback, and
// it is for the provider to block every other way out.
package resident

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"fountain/internal/sandbox"
)

// Shared is the directory of a machine that holds its mounts' contents, by name.
const Shared = "/.fountain/shared"

type knock struct {
	Mounts []mount `json:"mounts,omitempty"`
	// Gzip says how missing mounts will come.
	Gzip     bool `json:"gzip,omitempty"`
	Identify bool `json:"identify,omitempty"`
	Stop     bool `json:"stop,omitempty"`
}

type mount struct {
	// Source is a name in Shared, or the absolute path of a directory.
	Source string `json:"source"`
	Path   string `json:"path"`
}

type answer struct {
	Missing []string `json:"missing,omitempty"`
	Key     string   `json:"key,omitempty"`
	Error   string   `json:"error,omitempty"`
}

// Delivery is how a machine comes by its mounts.
type Delivery int

// The kinds of Delivery.
const (
	Copied     Delivery = iota // over the stream, unless they are in Shared
	Compressed                 // the same, over a slow one
	InPlace                    // the machine sees the host's files
)

// SharedName is what a mount is called in Shared. An installed directory's name changes with its contents.
func SharedName(m sandbox.Mount) string { return filepath.Base(m.HostDir) }

// door is a stream that is read through a buffer, whose size bounds a message.
type door struct {
	*bufio.Reader
	io.WriteCloser
}

func newDoor(conn io.ReadWriteCloser) door { return door{bufio.NewReaderSize(conn, 16<<10), conn} }

func (d door) send(message any) error { return json.NewEncoder(d).Encode(message) }

func (d door) receive(message any) error {
	line, err := d.ReadSlice('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, message)
}

func (d door) hear() (a answer, err error) {
	if err = d.receive(&a); err == nil && a.Error != "" {
		err = fmt.Errorf("the guest says: %.500q", a.Error)
	}
	return a, err
}

func (d door) ask(ctx context.Context, k knock) (answer, error) {
	defer context.AfterFunc(ctx, func() { _ = d.Close() })()
	if err := d.send(k); err != nil {
		return answer{}, err
	}
	return d.hear()
}

// Enter gives the guest on conn its mounts, and returns the stream for guest.Connect. It closes conn if it fails.
func Enter(ctx context.Context, conn io.ReadWriteCloser, mounts []sandbox.Mount, how Delivery) (io.ReadWriteCloser, error) {
	d, k := newDoor(conn), knock{Gzip: how == Compressed}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for _, m := range mounts {
		source := SharedName(m)
		if how == InPlace {
			source = m.HostDir
		}
		k.Mounts = append(k.Mounts, mount{source, m.Path})
	}
	a, err := d.ask(ctx, k)
	for _, m := range mounts {
		if err == nil && slices.Contains(a.Missing, SharedName(m)) {
			if err = d.deliver(m.HostDir, k.Gzip); err == nil {
				_, err = d.hear()
			}
		}
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("reach the guest: %w", errors.Join(ctx.Err(), err))
	}
	return d, nil
}

func (d door) deliver(dir string, compress bool) error {
	w := bufio.NewWriterSize(d, 256<<10)
	if !compress {
		return errors.Join(packWhole(w, dir), w.Flush())
	}
	zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	return errors.Join(packWhole(zip, dir), zip.Close(), w.Flush())
}

// Identify returns the Key of the guest on conn, and closes conn.
func Identify(ctx context.Context, conn io.ReadWriteCloser) (string, error) {
	defer conn.Close()
	a, err := newDoor(conn).ask(ctx, knock{Identify: true})
	return a.Key, err
}

// Stop has the guest on conn end all that it started, and exit. It closes conn.
func Stop(ctx context.Context, conn io.ReadWriteCloser) error {
	defer conn.Close()
	_, err := newDoor(conn).ask(ctx, knock{Stop: true})
	return err
}
