package inside

import (
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"fountain/internal/guest/child"
)

// keptCapabilities are those that package managers and servers need.
const keptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETFCAP |
	1<<unix.CAP_NET_BIND_SERVICE | 1<<unix.CAP_SYS_CHROOT

const maxOpenFiles = 65536

// spawner starts commands, confined, in the inner PID namespace.
type spawner struct {
	limits  Limits
	proc    fs.FS // shows the outer namespace
	procDir *os.File
	cgroups []*os.File
	cpus    *unix.CPUSet // nil where a cgroup limits the CPU
	filter  []unix.SockFilter
	initPID int
	thread  chan func()
	// maxFileSize is 0 while the disk is full.
	maxFileSize atomic.Int64
}

func newSpawner(order Order, proc *os.Root, cgroups []*os.File) (*spawner, error) {
	procDir, err := proc.Open(".")
	if err != nil {
		return nil, err
	}
	s := &spawner{limits: order.Limits, proc: proc.FS(), procDir: procDir, cgroups: cgroups, thread: make(chan func())}
	s.maxFileSize.Store(order.Limits.Disk)
	if len(cgroups) == 0 {
		s.cpus = chooseCPUs(order.Limits.CPUs)
	}
	s.filter = syscallFilter(order.OneID, s.cpus != nil)
	// A forked process is a copy of the guest until it runs its program.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, err
	}
	unshared := make(chan error)
	go func() {
		runtime.LockOSThread()
		unshared <- unix.Unshare(unix.CLONE_NEWPID)
		for work := range s.thread {
			work()
		}
	}()
	if err := <-unshared; err != nil {
		return nil, wrap("make a PID namespace", err)
	}
	return s, s.startInit()
}

func chooseCPUs(limit float64) *unix.CPUSet {
	var allowed, chosen unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil || float64(allowed.Count()) <= limit {
		return nil
	}
	for _, cpu := range rand.Perm(len(allowed) * 64) {
		if allowed.IsSet(cpu) && float64(chosen.Count()) < math.Ceil(limit) {
			chosen.Set(cpu)
		}
	}
	return &chosen
}

func (s *spawner) run(script *script) (process *forked, err error) {
	done := make(chan struct{})
	s.thread <- func() {
		process, err = script.fork()
		close(done)
	}
	if <-done; err != nil {
		return nil, err
	}
	return process, process.started()
}

// startInit starts the inner namespace's first process, which only sleeps. The
// kernel reaps orphans for it, and delivers it no signal from the namespace.
func (s *spawner) startInit() error {
	script := newScript()
	script.add("ignore children", unix.SYS_RT_SIGACTION, uintptr(unix.SIGCHLD), pointer(script, &[4]uint64{1}), 0, 8)
	script.add("", unix.SYS_PRCTL, unix.PR_SET_NAME, script.text("init"))
	// Read-only, because with one id the sandbox's root is a user of the host.
	proc := script.text("proc")
	script.add("mount /proc", unix.SYS_MOUNT, proc, script.text("/proc"), proc, unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC)
	script.add("close files", unix.SYS_CLOSE_RANGE, 0, math.MaxUint32)
	script.add("", unix.SYS_PPOLL)
	process, err := s.run(script)
	if err != nil {
		return err
	}
	s.initPID = process.pid
	go func() {
		// Nothing can start once it is gone. The server boots the sandbox again.
		process.wait()
		os.Exit(1)
	}()
	return nil
}

// commands lists the processes of the inner namespace, without its init.
func (s *spawner) commands() []int {
	return slices.DeleteFunc(child.PIDs(s.proc), func(pid int) bool { return pid == 1 || pid == s.initPID })
}

func (s *spawner) start(c child.Command) (child.Process, error) {
	argv, argvErr := syscall.SlicePtrFromStrings(c.Argv)
	env, envErr := syscall.SlicePtrFromStrings(c.Env)
	if argvErr != nil || envErr != nil {
		return nil, errors.New("an argument or a variable holds a NUL byte")
	}
	tag := child.NewTag()
	script := newScript()
	script.add("start a session", unix.SYS_SETSID)
	s.limit(script, tag)
	for fd, file := range c.Stdio {
		script.add("connect standard streams", unix.SYS_DUP3, file.Fd(), uintptr(fd))
	}
	script.add("close files", unix.SYS_CLOSE_RANGE, 3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	s.confine(script)
	script.add("enter "+c.Dir, unix.SYS_CHDIR, script.text(c.Dir))
	script.add("exec", unix.SYS_EXECVE, script.text(c.Path), pointer(script, &argv[0]), pointer(script, &env[0]))
	process, err := s.run(script)
	if err != nil {
		return nil, err
	}
	return &command{process, tag, s.proc}, nil
}

func (s *spawner) limit(script *script, tag child.Tag) {
	for _, cgroup := range s.cgroups {
		script.add("join a cgroup", unix.SYS_WRITE, cgroup.Fd(), script.text("0"), 1)
	}
	script.add("", unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP)
	// When the host runs out of memory, commands die before guests and the server.
	// A script cannot pass results on, so the file is opened as descriptor 0, the
	// lowest free one, before the standard streams are connected.
	script.add("", unix.SYS_CLOSE, 0)
	script.add("", unix.SYS_OPENAT, s.procDir.Fd(), script.text("self/oom_score_adj"), unix.O_WRONLY)
	script.add("", unix.SYS_WRITE, 0, script.text("1000"), 4)

	set := func(what string, resource uintptr, limit *unix.Rlimit) {
		script.add(what, unix.SYS_PRLIMIT64, 0, resource, pointer(script, limit))
	}
	set("mark the process", unix.RLIMIT_LOCKS, tag.Limit())
	set("", unix.RLIMIT_CORE, &unix.Rlimit{})
	set("", unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: maxOpenFiles, Max: maxOpenFiles}) // fails if the host's is lower
	set("", unix.RLIMIT_FSIZE, s.fileSizeLimit())
	if len(s.cgroups) == 0 {
		set("", unix.RLIMIT_NPROC, &unix.Rlimit{Cur: uint64(s.limits.Processes), Max: uint64(s.limits.Processes)})
		script.add("", unix.SYS_SETPRIORITY, unix.PRIO_PROCESS, 0, 5)
	}
	if s.cpus != nil {
		script.add("limit the CPUs", unix.SYS_SCHED_SETAFFINITY, 0, uintptr(len(s.cpus)*8), pointer(script, s.cpus))
	}
}

func (s *spawner) fileSizeLimit() *unix.Rlimit {
	return &unix.Rlimit{Cur: uint64(s.maxFileSize.Load()), Max: uint64(s.limits.Disk)}
}

func (s *spawner) confine(script *script) {
	for capability := range uintptr(64) {
		if capability > unix.CAP_CHECKPOINT_RESTORE {
			script.add("", unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability) // one that a later kernel adds
		} else if uint64(keptCapabilities)&(1<<capability) == 0 {
			script.add("drop a capability", unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability)
		}
	}
	script.add("drop capabilities", unix.SYS_CAPSET,
		pointer(script, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}),
		pointer(script, &[2]unix.CapUserData{{Effective: keptCapabilities, Permitted: keptCapabilities}}))
	script.add("forbid new privileges", unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	script.add("filter system calls", unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0,
		pointer(script, &unix.SockFprog{Len: uint16(len(s.filter)), Filter: &s.filter[0]}))
}

type command struct {
	process *forked
	tag     child.Tag
	proc    fs.FS
}

func (c *command) Wait() int { return child.ExitCode(c.process.wait()) }

func (c *command) Kill() { c.tag.Kill(c.proc) }
