package inside

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"fountain/internal/guest"
	"fountain/internal/guest/mux"
	"fountain/internal/sandbox"
)

// Program is the name under which the provider starts the executable, with one
// of the roles below as its argument and a control socket as descriptor 3. It
// reads one Order there, and answers Ready or the text of an error.
const Program = "fountain-sandbox"

// The roles that Program can take.
const (
	RoleGuest  = "guest"
	RoleMerge  = "merge"
	RoleProbe  = "probe"
	RoleRemove = "remove"
	RoleUnpack = "unpack"
	RoleUsage  = "usage"
)

// Ready starts the answer of a role that succeeded.
const Ready = "ready:"

// MaxMessage bounds a message on the control socket.
const MaxMessage = 128 << 10

// Order is what a role needs to know. Files come with it; a guest's are, in
// order, its lock, listener and disk, then its cgroups, its trees, and any that
// it only has to keep open.
type Order struct {
	// Path is the directory that a chore works on.
	Path string

	Trees []Tree
	// Mounted says that the trees come as files, because the server made them.
	Mounted bool
	Cgroups int
	Limits  Limits
	// OneID says that only root exists in the user namespace.
	OneID bool
	Env   []string
}

// Limits bound the commands of one sandbox together.
type Limits struct {
	Memory    int64
	Disk      int64
	CPUs      float64
	Processes int
}

func init() {
	if len(os.Args) < 2 || os.Args[0] != Program {
		return
	}
	control := os.NewFile(3, "control")
	if err := play(os.Args[1], control); err != nil {
		_, _ = control.WriteString(err.Error())
		os.Exit(1)
	}
	os.Exit(0)
}

func play(role string, control *os.File) error {
	unix.Umask(0o022)
	_ = os.WriteFile("/proc/self/comm", []byte("fountain-"+role), 0) // only for ps
	closeInherited()
	if role == RoleGuest {
		return boot(control)
	}
	order, files, err := receive(control)
	if err != nil {
		return err
	}
	result, err := chore(role, order, files)
	if err == nil {
		_, err = control.WriteString(Ready + result)
	}
	return err
}

// closeInherited drops what the server's own parent left open, such as a lock.
func closeInherited() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 3 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

func receive(control *os.File) (order Order, files []*os.File, err error) {
	body, rights := make([]byte, MaxMessage), make([]byte, unix.CmsgSpace(4*253))
	n, rightsSize := 0, 0
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		n, rightsSize, _, _, err = unix.Recvmsg(int(control.Fd()), body, rights, unix.MSG_CMSG_CLOEXEC)
	}
	if err != nil {
		return order, nil, err
	}
	if files, err = mux.ParseFiles(rights[:rightsSize]); err != nil {
		return order, nil, err
	}
	return order, files, json.Unmarshal(body[:n], &order)
}

func boot(control *os.File) error {
	// The network needs no order, so it is made while the server mounts the disk.
	network, err := newNetwork()
	if err != nil {
		return err
	}
	order, files, err := receive(control)
	if err != nil {
		return err
	}
	defer CloseAll(files) // until then the collector must not, or the locks would go
	lock, socket, diskDir := files[0], files[1], files[2]
	cgroups, trees := files[3:3+order.Cgroups], files[3+order.Cgroups:]
	if err := unix.FcntlFlock(lock.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return fmt.Errorf("another guest holds this disk: %w", err)
	}
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	if err := makeMountsPrivate(); err != nil {
		return err
	}
	if !order.Mounted {
		if trees, err = makeTrees(order.Trees, nil); err != nil {
			return err
		}
	}
	proc, err := enterRoot(order, trees)
	if err != nil {
		return err
	}
	spawner, err := newSpawner(order, proc, cgroups)
	if err != nil {
		return err
	}
	g := guest.New(guest.Config{Start: spawner.start, Self: sandbox.Bin + "/fountain", Env: order.Env})
	network.serve(g)
	watch(g, order, spawner, diskDir)

	_, _ = control.WriteString(Ready) // a server that died meanwhile finds the socket later
	_ = control.Close()
	acceptAll(listener, func(conn net.Conn) { g.Serve(conn) })
	return nil
}

// acceptAll never returns. An error can only be a passing lack of resources.
func acceptAll(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		go handle(conn)
	}
}
