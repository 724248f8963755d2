package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/local/inside"
)

const bootTimeout = time.Minute

// socketAddress goes through a descriptor, as an address holds only 107 bytes.
func socketAddress(dir *os.File) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/socket", dir.Fd())}
}

func dial(ctx context.Context, dir *os.File) (io.ReadWriteCloser, error) {
	return new(net.Dialer).DialContext(ctx, "unix", socketAddress(dir).Name)
}

func nobodyListens(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED)
}

// boot starts a machine's guest, and returns when it is serving.
func (p *Provider) boot(ctx context.Context, name string, dir *os.File, mounts []sandbox.Mount) (err error) {
	plan, err := p.planDisk(name, mounts)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	log, err := os.OpenFile(p.path("machines", name, "guest.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	helper, err := p.launch(ctx, inside.RoleGuest, log)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			helper.end()
		} else {
			helper.release()
		}
	}()

	// All of this overlaps with the start of the guest's runtime.
	files, err := p.openGuestFiles(name, dir)
	defer func() { inside.CloseAll(files) }()
	if err != nil {
		return err
	}
	cgroups, err := p.cgroups.create(p.path("machines", name), p.limits)
	if files = append(files, cgroups...); err != nil {
		return err
	}
	order := inside.Order{
		Trees: plan.trees, Env: plan.env, Cgroups: len(cgroups), Limits: p.limits,
		Mounted: p.ids.mode == modeRoot, OneID: p.ids.mode == modeOneID,
	}
	if order.Mounted {
		trees, err := helper.mountAsRoot(plan.trees)
		if files = append(files, trees...); err != nil {
			return err
		}
	}
	_, err = helper.order(ctx, order, append(files, plan.holds...)...)
	return err
}

// openGuestFiles returns the lock, the listener and the disk, or as many of them
// as it opened.
func (p *Provider) openGuestFiles(name string, dir *os.File) (files []*os.File, err error) {
	lock, err := os.OpenFile(p.path("machines", name, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	files = append(files, lock)
	_ = os.Remove(p.path("machines", name, "socket")) // ListenUnix reports what matters
	listener, err := net.ListenUnix("unix", socketAddress(dir))
	if err != nil {
		return files, err
	}
	listener.SetUnlinkOnClose(false)
	defer func() { _ = listener.Close() }()
	socket, err := listener.File()
	if err != nil {
		return files, err
	}
	files = append(files, socket)
	disk, err := os.Open(p.path("machines", name, "upper"))
	if err != nil {
		return files, err
	}
	return append(files, disk), nil
}

// stop kills the guest, which takes every process of the sandbox with it, and
// waits until its mounts are gone.
func (p *Provider) stop(ctx context.Context, name string) error {
	lock, err := os.Open(p.path("machines", name, "lock"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := killHolder(ctx, lock); err != nil {
		return err
	}
	return removeCgroups(ctx, p.path("machines", name))
}

// killHolder asks the kernel who holds the lock. A stored process id could have
// passed to another process.
func killHolder(ctx context.Context, lock *os.File) error {
	pid, err := lockHolder(lock)
	if err != nil || pid == 0 {
		return err
	}
	process, err := openPidfd(pid)
	if errors.Is(err, unix.ESRCH) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = process.Close() }()
	if still, err := lockHolder(lock); err != nil || still != pid {
		return err
	}
	raw, err := process.SyscallConn()
	if err != nil {
		return err
	}
	_ = raw.Control(func(fd uintptr) { err = unix.PidfdSendSignal(int(fd), unix.SIGKILL, nil, 0) })
	if err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("kill the guest: %w", err)
	}
	return awaitExit(ctx, process)
}

func lockHolder(lock *os.File) (pid int, err error) {
	state := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(lock.Fd(), unix.F_GETLK, &state); err != nil || state.Type == unix.F_UNLCK {
		return 0, err
	}
	if state.Pid <= 0 {
		return 0, errors.New("its guest runs in a PID namespace that this server cannot see")
	}
	return int(state.Pid), nil
}

func openPidfd(pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "pidfd"), nil
}

func awaitExit(ctx context.Context, pidfd *os.File) error {
	defer context.AfterFunc(ctx, func() { _ = pidfd.SetDeadline(time.Now()) })()
	raw, err := pidfd.SyscallConn()
	if err != nil {
		return err
	}
	err = raw.Read(func(fd uintptr) bool {
		for {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return ready > 0
			}
		}
	})
	if err != nil {
		return errors.Join(ctx.Err(), err)
	}
	return nil
}
