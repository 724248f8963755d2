package inside

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"fountain/internal/guest"
)

// watchDisk keeps a sandbox's disk near its limit. While it is over, writes to
// files fail but deleting works. If it keeps growing even so, by directories or
// mapped files, the processes are killed.
//
// Measuring walks the whole disk, so it is done only when the host's free space
// has fallen far enough for the sandbox to be the cause, and now and then.
func watchDisk(g *guest.Guest, s *spawner, dir *os.File) {
	limit := s.limits.Disk
	var used, fallen, ceiling int64
	var due time.Time
	free := freeSpace(dir)
	for pause := 200 * time.Millisecond; ; {
		time.Sleep(pause)
		before := free
		free = freeSpace(dir)
		fallen += max(0, before-free)
		if used+fallen < limit && time.Now().Before(due) {
			pause = timeToFill(limit-used-fallen, 100*time.Millisecond, 5*time.Second)
			continue
		}

		began := time.Now()
		used, fallen = s.diskUse(dir), 0
		took := time.Since(began)
		due, pause = began.Add(max(time.Minute, 1000*took)), max(100*time.Millisecond, 4*took)
		switch full := ceiling > 0; {
		case used >= limit && !full:
			s.setMaxFileSize(0)
			ceiling = s.diskUse(dir) + limit/4
			g.Announce(fmt.Sprintf("the sandbox has reached its disk limit of %d MB (SANDBOX_DISK_GB); writes fail until files are deleted", limit>>20))
		case full && used > ceiling:
			g.Announce("the sandbox kept growing past its disk limit, so its processes were killed")
			s.killAll()
			ceiling = s.diskUse(dir)
		case full && used < limit:
			s.setMaxFileSize(limit)
			ceiling = 0
		case full:
			s.setMaxFileSize(0) // for one that forked as the limit was set
		}
	}
}

func freeSpace(dir *os.File) int64 {
	var stat unix.Statfs_t
	_ = unix.Fstatfs(int(dir.Fd()), &stat) // a zero only causes a measurement
	return int64(stat.Bfree) * stat.Bsize
}

func (s *spawner) diskUse(dir *os.File) int64 {
	total, seen := Usage(dir), map[fileID]bool{}
	for _, pid := range s.commands() {
		_, disk := s.unlinkedFiles(pid, seen)
		total += disk
	}
	return total
}

func (s *spawner) setMaxFileSize(size int64) {
	s.maxFileSize.Store(size)
	for _, pid := range s.commands() {
		_ = unix.Prlimit(pid, unix.RLIMIT_FSIZE, s.fileSizeLimit(), nil) // it may be gone already
	}
}
