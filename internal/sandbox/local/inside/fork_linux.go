package inside

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// script is what a forked process does: a list of system calls, since no Go code
// can run after a fork.
//
// os/exec will not do. It has no place for a cgroup, a limit or a filter before
// the program starts, it cannot make an init without a second Go runtime, and it
// shares memory with a child that the sandbox could stop, and the guest with it.
type script struct {
	calls []call
	// keep holds what the calls point to. Storing a pointer here also moves its
	// target to the heap, where its address is stable.
	keep []unsafe.Pointer
}

type call struct {
	what string // names the step in an error; a step without a name may fail
	trap uintptr
	args [6]uintptr
}

func (s *script) add(what string, trap uintptr, args ...uintptr) {
	c := call{what: what, trap: trap}
	copy(c.args[:], args)
	s.calls = append(s.calls, c)
}

func pointer[T any](s *script, target *T) uintptr {
	s.keep = append(s.keep, unsafe.Pointer(target))
	return uintptr(unsafe.Pointer(target))
}

func (s *script) text(value string) uintptr { return pointer(s, &append([]byte(value), 0)[0]) }

// newScript starts with undoing the Go runtime's handling of signals.
func newScript() *script {
	s := &script{calls: make([]call, 0, 128)}
	byDefault := pointer(s, new([4]uint64))
	for signal := uintptr(1); signal <= 64; signal++ {
		s.add("", unix.SYS_RT_SIGACTION, signal, byDefault, 0, 8)
	}
	s.add("unblock signals", unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, pointer(s, new(uint64)), 0, 8)
	return s
}

// forked is a process that a script started.
type forked struct {
	pid    int
	pidfd  *os.File
	report *os.File
	script *script
}

// fork must be called on a locked thread, whose namespaces the process gets.
func (s *script) fork() (*forked, error) {
	report, reporter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reporter.Close() }()
	all, before := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, unix.Sigset_t{}
	state := &forkState{calls: s.calls, reporter: reporter.Fd()}
	pointer(s, state)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before) // fails only on bad arguments
	pid, errno := state.run()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	runtime.KeepAlive(s)
	if errno != 0 {
		_ = report.Close()
		return nil, wrap("fork", errno)
	}
	_ = unix.SetNonblock(int(state.pidfd), true) // so that waiting takes no thread
	return &forked{int(pid), os.NewFile(uintptr(state.pidfd), "pidfd"), report, s}, nil
}

type forkState struct {
	calls    []call
	reporter uintptr
	pidfd    int32
	failure  [2]uint32 // the call and its error
}

//go:nosplit
//go:norace
//go:nocheckptr
func (f *forkState) run() (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD)|unix.CLONE_PIDFD, 0, uintptr(unsafe.Pointer(&f.pidfd)), 0, 0, 0)
	if errno != 0 || pid != 0 {
		return pid, errno
	}
	for i := range f.calls {
		c := &f.calls[i]
		_, _, errno = syscall.RawSyscall6(c.trap, c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], c.args[5])
		if errno != 0 && c.what != "" {
			f.failure[0], f.failure[1] = uint32(i), uint32(errno)
			_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, f.reporter, uintptr(unsafe.Pointer(&f.failure)), 8, 0, 0, 0)
			break
		}
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 127, 0, 0, 0, 0, 0)
	}
}

// started waits until the script has closed the report, as exec does, or failed.
func (f *forked) started() error {
	defer func() { _, f.script = f.report.Close(), nil }()
	var failure [8]byte
	if n, _ := io.ReadFull(f.report, failure[:]); n == 0 {
		return nil
	}
	f.wait()
	step := f.script.calls[binary.NativeEndian.Uint32(failure[:])]
	return fmt.Errorf("%s: %w", step.what, syscall.Errno(binary.NativeEndian.Uint32(failure[4:])))
}

func (f *forked) wait() (status syscall.WaitStatus) {
	defer func() { _ = f.pidfd.Close() }()
	if raw, err := f.pidfd.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool {
			pid, err := syscall.Wait4(f.pid, &status, syscall.WNOHANG, nil)
			return pid != 0 || err != nil
		})
	}
	return status
}
