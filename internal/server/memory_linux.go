package server

import "golang.org/x/sys/unix"

// hostMemory returns the machine's memory in bytes, or 0 if it will not say.
func hostMemory() uint64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	return info.Totalram * uint64(info.Unit)
}
