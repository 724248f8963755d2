package local

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"fountain/internal/guest"
)

// TestMain lets tests run "fountain probe NAME" in a sandbox, where fountain is
// this binary. Every probe is bounded, whether or not a limit holds.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "probe" {
		os.Exit(m.Run())
	}
	if err := probes[os.Args[2]](os.Args[3:]); err != nil {
		fmt.Println(err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

var probes = map[string]func(args []string) error{
	"hello":   func([]string) error { _, err := fmt.Println("hello"); return err },
	"open":    func(args []string) error { _, err := New(Config{Dir: args[0]}); return err },
	"env":     probeEnv,
	"server":  probeServer,
	"dial":    probeDial,
	"calls":   probeCalls,
	"signals": probeSignals,
	"memory":  probeMemory,
}

func probeEnv([]string) error {
	_, err := os.Stat("/usr/bin/env")
	fmt.Println(os.Getenv("FROM_IMAGE"), os.Getenv("PATH"), err == nil)
	return nil
}

// probeServer starts a process in a sandbox, and dies.
func probeServer(args []string) error {
	ctx := context.Background()
	p, err := New(Config{Dir: args[0]})
	if err != nil {
		return err
	}
	conn, err := p.Start(ctx, args[1], nil)
	if err != nil {
		return err
	}
	link, err := guest.Connect(ctx, conn, nil)
	if err != nil {
		return err
	}
	if err := link.Spawn(ctx, guest.Process{ID: "survivor", Argv: []string{"sh", "-c", "echo before; head -n 1"}}); err != nil {
		return err
	}
	return syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

// probeDial sends its input, half-closes, and prints the answer.
func probeDial(args []string) error {
	conn, err := net.Dial(args[0], args[1])
	if err != nil {
		return err
	}
	fmt.Println("connected")
	if _, err := io.Copy(conn, os.Stdin); err != nil {
		return err
	}
	_ = conn.(interface{ CloseWrite() error }).CloseWrite()
	_, err = io.Copy(os.Stdout, conn)
	return err
}

// probeCalls prints each call that the filter let through. The arguments are
// such that the kernel would answer with another error.
func probeCalls([]string) error {
	for name, call := range map[string][4]uintptr{
		"unshare": {unix.SYS_UNSHARE}, "setns": {unix.SYS_SETNS}, "mount": {unix.SYS_MOUNT}, "open_tree": {unix.SYS_OPEN_TREE},
		"keyctl": {unix.SYS_KEYCTL}, "bpf": {unix.SYS_BPF}, "io_uring_setup": {unix.SYS_IO_URING_SETUP},
		"perf_event_open": {unix.SYS_PERF_EVENT_OPEN}, "userfaultfd": {unix.SYS_USERFAULTFD, 1},
		"name_to_handle_at": {unix.SYS_NAME_TO_HANDLE_AT}, "clone": {unix.SYS_CLONE, unix.CLONE_NEWUSER | unix.CLONE_FS},
	} {
		if _, _, errno := unix.Syscall(call[0], call[1], call[2], call[3]); errno != unix.EPERM {
			fmt.Println(name, errno)
		}
	}
	for _, socket := range [][3]int{{unix.AF_VSOCK, unix.SOCK_STREAM}, {unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_NETFILTER}, {unix.AF_INET, unix.SOCK_RAW, 1}} {
		if _, err := unix.Socket(socket[0], socket[1], socket[2]); err == nil {
			fmt.Println("socket", socket)
		}
	}
	return nil
}

// probeSignals tries every signal, and more, on all else in its sandbox.
func probeSignals([]string) error {
	if name, _ := os.Hostname(); name != "sandbox" || os.Getpid() > 1000 {
		return fmt.Errorf("refusing to run outside a sandbox")
	}
	for _, pid := range []int{1, os.Getppid()} {
		if pid == 0 {
			continue // the parent is out of sight
		}
		for signal := range 65 {
			_ = unix.Kill(pid, syscall.Signal(signal))
			info := unix.Siginfo{Signo: int32(signal), Code: -1}
			_, _, _ = unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(pid), uintptr(signal), uintptr(unsafe.Pointer(&info)))
		}
		_ = unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{}, nil)
		if unix.PtraceSeize(pid) == nil {
			fmt.Println("traced", pid)
		}
		if file, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid)); err == nil {
			fmt.Println("opened", file.Name())
		}
	}
	_ = unix.Kill(-1, unix.SIGKILL)
	return nil
}

// probeMemory takes args[1] MiB in one of several ways, and holds it a while.
func probeMemory(args []string) error {
	size, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	size <<= 20
	var memory []byte
	if args[0] == "memfd" {
		fd, err := unix.MemfdCreate("probe", 0)
		for block := make([]byte, 1<<20); err == nil && size > 0; size -= len(block) {
			_, err = unix.Write(fd, block)
		}
		if err != nil {
			return err
		}
	} else {
		flags := map[string]int{"private": unix.MAP_PRIVATE, "shared": unix.MAP_SHARED}[args[0]]
		if memory, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags|unix.MAP_ANONYMOUS); err != nil {
			return err
		}
	}
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	hold, err := time.ParseDuration(args[2])
	time.Sleep(hold)
	return err
}
