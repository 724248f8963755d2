//go:build !linux

package child

import "io/fs"

// Mark does nothing: outside Linux a tree is only its process group.
func (Tag) Mark(int) {}

// Kill does nothing, as nothing is marked.
func (Tag) Kill(fs.FS) {}
