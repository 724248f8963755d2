package child

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// Limit is the RLIMIT_LOCKS value that carries the tag.
func (t Tag) Limit() *unix.Rlimit { return &unix.Rlimit{Cur: uint64(t), Max: unix.RLIM_INFINITY} }

// Mark tags a process and what it starts from now on. It uses RLIMIT_RSS, which Linux
// ignores too, so that it works in a sandbox whose own guest holds RLIMIT_LOCKS.
func (t Tag) Mark(pid int) {
	_ = unix.Prlimit(pid, unix.RLIMIT_RSS, t.Limit(), nil) // it may be gone already
}

func (t Tag) isIn(pid, resource int) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, resource, nil, &limit) == nil && limit.Cur == uint64(t)
}

// Kill ends every tagged process. It looks again until it finds no new one, as
// some may have forked meanwhile.
func (t Tag) Kill(proc fs.FS) {
	killed := map[int]bool{}
	for range 1000 {
		before := len(killed)
		for _, pid := range PIDs(proc) {
			if t.isIn(pid, unix.RLIMIT_LOCKS) || t.isIn(pid, unix.RLIMIT_RSS) {
				_ = unix.Kill(pid, unix.SIGKILL)
				killed[pid] = true
			}
		}
		if len(killed) == before {
			return
		}
	}
}
