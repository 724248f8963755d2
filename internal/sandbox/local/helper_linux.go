package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"fountain/internal/guest/mux"
	"fountain/internal/sandbox/local/inside"
)

// helper is the executable, started in new namespaces and waiting for its order.
type helper struct {
	process *os.Process
	control *net.UnixConn
	scratch string
}

// launch starts a helper. log, unless nil, receives its standard error.
func (p *Provider) launch(ctx context.Context, role string, log *os.File) (*helper, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer inside.CloseAll([]*os.File{ours, theirs})
	// As root, the sandbox's user could not follow the path to the executable.
	executable, err := os.Open(p.guest.path(executablePath))
	if err != nil {
		return nil, err
	}
	defer func() { _ = executable.Close() }()

	cmd := &exec.Cmd{
		Path:        "/proc/self/fd/4",
		Args:        []string{inside.Program, role},
		Env:         []string{"GOMAXPROCS=2", "GOGC=50", "GORACE=atexit_sleep_ms=0"},
		Dir:         p.path("scratch"),
		ExtraFiles:  []*os.File{theirs, executable},
		SysProcAttr: p.ids.processAttributes(role),
	}
	if p.ids.mode == modeRoot {
		cmd.Dir = "/"
	}
	if log != nil {
		cmd.Stderr = log
	}
	if err := cmd.Start(); err != nil {
		var errno syscall.Errno
		if errors.As(err, &errno) {
			err = errno // the path says nothing
		}
		return nil, fmt.Errorf("start a process in new namespaces: %w", err)
	}
	h := &helper{process: cmd.Process, scratch: p.path("scratch")}
	control, err := net.FileConn(ours)
	if err == nil {
		h.control = control.(*net.UnixConn)
		if p.ids.mode == modeSubordinate {
			err = p.ids.writeSubordinateMaps(ctx, h.process.Pid)
		}
	}
	if err != nil {
		h.end()
		return nil, err
	}
	return h, nil
}

func (id identity) processAttributes(role string) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWUSER}
	if role == inside.RoleGuest || role == inside.RoleProbe {
		attr.Cloneflags |= unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
	}
	switch id.mode {
	case modeRoot:
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: id.uid, Size: idCount}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: id.gid, Size: idCount}}
		attr.GidMappingsEnableSetgroups, attr.Credential = true, &syscall.Credential{}
	case modeOneID:
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	case modeSubordinate:
		// The maps come after the exec, which would otherwise take these away.
		for capability := range uintptr(unix.CAP_CHECKPOINT_RESTORE + 1) {
			attr.AmbientCaps = append(attr.AmbientCaps, capability)
		}
	}
	return attr
}

func (h *helper) mountAsRoot(trees []inside.Tree) ([]*os.File, error) {
	userns, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", h.process.Pid))
	if err != nil {
		return nil, err
	}
	defer func() { _ = userns.Close() }()
	return inside.MountAsRoot(h.scratch, trees, userns)
}

// order sends the helper its order, and waits for the result.
func (h *helper) order(ctx context.Context, order inside.Order, files ...*os.File) (string, error) {
	defer context.AfterFunc(ctx, func() { _ = h.control.Close() })()
	body, err := json.Marshal(order)
	if err != nil {
		return "", err
	}
	// One that has failed already cannot be written to, but has said why.
	_, _, sendErr := h.control.WriteMsgUnix(body, mux.Rights(files), nil)
	if sendErr != nil && !errors.Is(sendErr, unix.EPIPE) && !errors.Is(sendErr, unix.ECONNRESET) {
		return "", errors.Join(ctx.Err(), sendErr)
	}
	answer := make([]byte, 4096)
	n, err := h.control.Read(answer)
	if errors.Is(err, unix.ECONNRESET) { // it left the order unread
		n, err = h.control.Read(answer)
	}
	if err != nil {
		return "", errors.Join(ctx.Err(), fmt.Errorf("the sandbox's first process gave no answer: %w", err))
	}
	result, ok := strings.CutPrefix(string(answer[:n]), inside.Ready)
	if !ok {
		return "", errors.New(result)
	}
	return result, nil
}

// end kills the helper if it still runs, and reaps it.
func (h *helper) end() {
	if h.control != nil {
		_ = h.control.Close()
	}
	_ = h.process.Kill()
	_, _ = h.process.Wait()
}

// release lets a guest run on, and reaps it when it ends, without a thread.
func (h *helper) release() {
	_ = h.control.Close()
	exit, err := openPidfd(h.process.Pid)
	go func() {
		if err == nil {
			_ = awaitExit(context.Background(), exit)
			_ = exit.Close()
		}
		_, _ = h.process.Wait()
	}()
}

// chore runs a role to its end.
func (p *Provider) chore(ctx context.Context, role string, order inside.Order, files ...*os.File) (string, error) {
	helper, err := p.launch(ctx, role, nil)
	if err != nil {
		return "", err
	}
	defer helper.end()
	return helper.order(ctx, order, files...)
}

// remove deletes a directory that a sandbox has written to. Without root that
// takes the sandbox's ids and capabilities.
func (p *Provider) remove(ctx context.Context, path string) error {
	if _, err := os.Lstat(path); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if p.ids.mode == modeRoot {
		return inside.Remove(path)
	}
	_, err := p.chore(ctx, inside.RoleRemove, inside.Order{Path: path})
	return err
}
