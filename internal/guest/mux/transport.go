package mux

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
)

const filesPerMessage = 16

// transport is a connection that also moves files when it is a Unix socket. A
// file arrives no later than the frame that names it.
type transport struct {
	io.ReadWriteCloser
	unix     *net.UnixConn
	control  []byte
	received []*os.File
}

func newTransport(conn io.ReadWriteCloser) *transport {
	unix, _ := conn.(*net.UnixConn)
	return &transport{ReadWriteCloser: conn, unix: unix, control: make([]byte, syscall.CmsgSpace(4*filesPerMessage))}
}

func (t *transport) Read(p []byte) (int, error) {
	if t.unix == nil {
		return t.ReadWriteCloser.Read(p)
	}
	n, controlSize, flags, _, err := t.unix.ReadMsgUnix(p, t.control)
	if err != nil {
		return 0, err
	}
	files, err := ParseFiles(t.control[:controlSize])
	t.received = append(t.received, files...)
	if flags&syscall.MSG_CTRUNC != 0 || len(t.received) > 2*MaxStreams {
		return 0, errors.New("too many passed files")
	}
	return n, err
}

// ParseFiles returns the files in a Unix socket's control messages.
func ParseFiles(control []byte) ([]*os.File, error) {
	messages, err := syscall.ParseSocketControlMessage(control)
	if err != nil {
		return nil, err
	}
	var files []*os.File
	for _, message := range messages {
		fds, err := syscall.ParseUnixRights(&message)
		if err != nil {
			return files, err
		}
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "passed"))
		}
	}
	return files, nil
}

// Rights is the control message that passes files. They must stay open until it
// is sent.
func Rights(files []*os.File) []byte {
	fds := make([]int, len(files))
	for i, file := range files {
		fds[i] = -1
		// File.Fd would switch the descriptor to blocking mode.
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { fds[i] = int(fd) })
		}
	}
	return syscall.UnixRights(fds...)
}

func (t *transport) takeFile() *os.File {
	if len(t.received) == 0 {
		return nil
	}
	file := t.received[0]
	t.received = t.received[1:]
	return file
}

func (t *transport) dropFiles() { closeFiles(t.received...) }

// write sends each batch of files with one byte of data, which there always is:
// every file has a frame of its own.
func (t *transport) write(data []byte, files []*os.File) error {
	for batch := range slices.Chunk(files, filesPerMessage) {
		if _, _, err := t.unix.WriteMsgUnix(data[:1], Rights(batch), nil); err != nil {
			return err
		}
		data = data[1:]
	}
	_, err := t.Write(data)
	return err
}
