package child

import (
	"io/fs"
	"math/rand/v2"
	"strconv"
)

// Tag marks every process that descends from one command.
//
// Agents start their tools in new sessions and daemons leave their parents, so
// neither groups nor parent ids will do. A tree is marked instead with a value
// of RLIMIT_LOCKS, which Linux hands down through fork and exec but no longer
// enforces. A process that changes the limit leaves its tree, not its sandbox.
type Tag uint64

// NewTag returns a tag that no other tree has.
func NewTag() Tag { return Tag(1<<61 | rand.Uint64()>>3) }

// PIDs lists the processes in a proc file system.
func PIDs(proc fs.FS) []int {
	entries, _ := fs.ReadDir(proc, ".") // a partial listing is still of use
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
