// Package sandbox defines what a provider of machines must do. A provider only
// creates, starts, stops, destroys and lists machines; everything that happens
// inside one goes through the guest, over the stream that Start returns.
package sandbox

import (
	"context"
	"errors"
	"io"
)

const (
	// Home is the home directory inside every sandbox.
	Home = "/home/sprite"
	// Bin is the directory that holds the fountain command inside a sandbox.
	Bin = "/.fountain/bin"
	// Path is the PATH inside a sandbox.
	Path = Bin + ":" + Home + "/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// ErrNotFound means that a machine's disk is definitely gone. A provider never
// returns it for an outage.
var ErrNotFound = errors.New("sandbox not found")

// Provider manages machines by name. Its methods are safe for concurrent use.
type Provider interface {
	Name() string
	Capabilities() Capabilities
	// Create makes a machine's disk. It does nothing if the machine exists.
	Create(ctx context.Context, name string, disk Disk) error
	// Start boots the machine unless it is running, and returns a stream to its
	// guest. The mounts of a running machine stay as they are.
	Start(ctx context.Context, name string, mounts []Mount) (io.ReadWriteCloser, error)
	// Stop ends all of the machine's processes and keeps its disk. A machine
	// that is stopped or unknown is no error.
	Stop(ctx context.Context, name string) error
	// Destroy stops the machine and deletes its disk. An unknown one is no error.
	Destroy(ctx context.Context, name string) error
	// List names every machine of this instance, or fails.
	List(ctx context.Context) ([]string, error)
}

// Capabilities says which optional promises a provider keeps.
type Capabilities struct {
	Suspend       bool
	NetworkPolicy bool
	// Site is the same on every node that reaches the same machines. It is empty if only this node does.
	Site string
}

// Limits is the most that one machine may use.
type Limits struct {
	MemoryMB int
	CPUs     float64
	DiskGB   float64
}

// Forker is a provider that can copy a machine's disk.
type Forker interface {
	// Fork stops source, and makes the machine name with a disk as source's is
	// then. It does nothing more if that machine exists.
	Fork(ctx context.Context, source, name string) error
}

// Disk describes what a new machine starts from. The zero value is the
// provider's plain base.
type Disk struct {
	// Image names a layer that replaces the base.
	Image string
	// Layers lie above the base, the lowest first.
	Layers []string
}

// Mount shows a directory of the host, read-only, at Path inside a machine.
type Mount struct {
	HostDir string
	Path    string
}
