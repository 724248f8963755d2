// Package local runs sandboxes on this Linux host, with no daemon: namespaces,
// overlay layers, a seccomp allow-list, limits, and a network that leads only to
// the server. It works as root and without. Sandboxes share the host's kernel,
// and outlive the process that started them.
//
// Its directory holds:
//
//	machines/NAME  a sandbox's disk, its socket, and the lock that its guest holds
//	layers/NAME    a sealed disk, or an unpacked image
//	guests/KEY     the layer with this executable and the files every sandbox needs
//	bases/KEY      the layer that makes the host's /usr a working system
//	staging/NAME   what is being made or deleted
//	scratch        mount points, used only in private mount namespaces
package local

import "log/slog"

// Config sets where sandboxes live and what each may use. A limit of zero takes
// its default.
type Config struct {
	Dir      string
	MemoryMB int     // default 4096
	CPUs     float64 // default 2
	DiskGB   float64 // default 20
	Logger   *slog.Logger
}
