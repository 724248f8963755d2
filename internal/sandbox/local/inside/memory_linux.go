package inside

import (
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"fountain/internal/guest"
)

// fastestGrowth is how many bytes a second a sandbox is assumed able to take.
// The watchdogs sleep for as long as it would need to reach its limit.
const fastestGrowth = 2 << 30

func timeToFill(room int64, least, most time.Duration) time.Duration {
	return min(max(time.Duration(float64(room)/fastestGrowth*float64(time.Second)), least), most)
}

// watch starts what enforces the limits that no cgroup does.
func watch(g *guest.Guest, order Order, s *spawner, diskDir *os.File) {
	go watchDisk(g, s, diskDir)
	if order.Cgroups == 0 {
		go watchMemory(g, s)
	}
}

// watchMemory kills the largest process while the commands hold too much. It
// also counts tasks, since the kernel's limit is per user and root can be many.
func watchMemory(g *guest.Guest, s *spawner) {
	for used := int64(0); ; {
		time.Sleep(timeToFill(s.limits.Memory-used, 25*time.Millisecond, 2*time.Second))
		var largest, tasks int
		if used, _, tasks = s.memoryUse("status", "RssAnon", "RssShmem", "VmSwap"); tasks > 2*s.limits.Processes {
			g.Announce(fmt.Sprintf("the sandbox passed its limit of %d processes, so all were killed", s.limits.Processes))
			s.killAll()
		}
		if used <= s.limits.Memory {
			continue
		}
		// The quick sum counts a page once for each process that shares it.
		if used, largest, _ = s.memoryUse("smaps_rollup", "Pss_Anon", "Pss_Shmem", "SwapPss"); used > s.limits.Memory && largest != 0 {
			g.Announce(fmt.Sprintf("the sandbox passed its memory limit of %d MB (SANDBOX_MEMORY_MB), so its largest process was killed", s.limits.Memory>>20))
			_ = unix.Kill(largest, unix.SIGKILL) // it may be gone already
		}
	}
}

// memoryUse sums fields, in KiB, of one file in each process's /proc directory.
func (s *spawner) memoryUse(file string, fields ...string) (total int64, largest, tasks int) {
	most, seen := int64(-1), map[fileID]bool{}
	for _, pid := range s.commands() {
		content, _ := fs.ReadFile(s.proc, strconv.Itoa(pid)+"/"+file) // it may be gone already
		used, _ := s.unlinkedFiles(pid, seen)
		for _, field := range fields {
			used += procField(string(content), field) << 10
		}
		tasks += int(procField(string(content), "Threads"))
		if total += used; used > most {
			most, largest = used, pid
		}
	}
	for _, dir := range memoryDirs {
		var stat unix.Statfs_t
		if unix.Statfs(dir, &stat) == nil {
			total += int64(stat.Blocks-stat.Bfree) * stat.Bsize
		}
	}
	return total + s.detachedSharedMemory(), largest, tasks
}

func procField(content, name string) int64 {
	_, rest, _ := strings.Cut(content, "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseInt(strings.Trim(line, " \tkB"), 10, 64)
	return value
}

// detachedSharedMemory is what System V segments that nobody maps hold.
func (s *spawner) detachedSharedMemory() (total int64) {
	const attachments, resident = 6, 14
	table, _ := fs.ReadFile(s.proc, "sysvipc/shm") // absent if the kernel has none
	for line := range strings.Lines(string(table)) {
		if columns := strings.Fields(line); len(columns) > resident && columns[attachments] == "0" {
			size, _ := strconv.ParseInt(columns[resident], 10, 64)
			total += size
		}
	}
	return total
}

// unlinkedFiles sums the nameless files that a process holds open, in memory and
// on disk. No listing of a directory shows them.
func (s *spawner) unlinkedFiles(pid int, seen map[fileID]bool) (memory, disk int64) {
	dir := strconv.Itoa(pid) + "/fd"
	entries, _ := fs.ReadDir(s.proc, dir) // it may be gone already
	for _, entry := range entries {
		path := dir + "/" + entry.Name()
		var stat unix.Stat_t
		if unix.Fstatat(int(s.procDir.Fd()), path, &stat, 0) != nil || stat.Nlink > 0 || stat.Blocks == 0 || seen[idOf(&stat)] {
			continue
		}
		seen[idOf(&stat)] = true
		target := make([]byte, len("/memfd:"))
		if _, _ = unix.Readlinkat(int(s.procDir.Fd()), path, target); string(target) == "/memfd:" {
			memory += stat.Blocks * 512
		} else {
			disk += stat.Blocks * 512
		}
	}
	return memory, disk
}

func (s *spawner) killAll() {
	for range 100 {
		pids := s.commands()
		if len(pids) == 0 {
			return
		}
		for _, pid := range pids {
			_ = unix.Kill(pid, unix.SIGKILL) // it may be gone already
		}
		time.Sleep(time.Millisecond)
	}
}
