package child

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// Limit is the RLIMIT_LOCKS value that carries the tag.
func (t Tag) Limit() *unix.Rlimit { return &unix.Rlimit{Cur: uint64(t), Max: unix.RLIM_INFINITY} }

// Mark tags a process and what it starts from now on.
func (t Tag) Mark(pid int) {
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, t.Limit(), nil) // it may be gone already
}

// Kill ends every tagged process. It looks again until it finds no new one, as
// some may have forked meanwhile.
func (t Tag) Kill(proc fs.FS) {
	killed := map[int]bool{}
	for range 1000 {
		before := len(killed)
		for _, pid := range PIDs(proc) {
			var limit unix.Rlimit
			if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == uint64(t) {
				_ = unix.Kill(pid, unix.SIGKILL)
				killed[pid] = true
			}
		}
		if len(killed) == before {
			return
		}
	}
}
