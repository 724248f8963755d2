package sandbox

import (
	"context"
	"errors"
	"io"
)

// ErrInUse means that a machine's disk lies on a layer.
var ErrInUse = errors.New("the layer is in use")

// Layered is a provider that can keep a disk as a layer for other machines to
// start from. Layers and machines share one space of names.
type Layered interface {
	Provider
	// BaseVersion changes when layers built on the plain base, or on an image,
	// no longer fit it.
	BaseVersion(onImage bool) string
	// Seal turns a machine into a layer of the same name, which holds what the
	// machine wrote. It returns the layer's size in bytes.
	Seal(ctx context.Context, name string) (int64, error)
	// Unpack makes a layer for Disk.Image, and returns its size.
	Unpack(ctx context.Context, name string, image Image) (int64, error)
	// HasLayer reports whether a layer is there to start from.
	HasLayer(ctx context.Context, name string) (bool, error)
	// RemoveLayer deletes a layer, or returns ErrInUse. An unknown one is no error.
	RemoveLayer(ctx context.Context, name string) error
	// Limitation tells a user what machines cannot do here and how to change
	// that, or is empty.
	Limitation() string
}

// Image is the contents of an OCI image.
type Image struct {
	Env []string
	// Archives open its layers as uncompressed tar streams, the lowest first.
	Archives []func() (io.ReadCloser, error)
}
