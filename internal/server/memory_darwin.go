package server

import "golang.org/x/sys/unix"

// hostMemory returns the machine's memory in bytes, or 0 if it will not say.
func hostMemory() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return size
}
