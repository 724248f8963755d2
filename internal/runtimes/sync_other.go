//go:build !linux

package runtimes

import "golang.org/x/sys/unix"

func syncFilesystem(string) error { return unix.Sync() }
