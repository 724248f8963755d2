package inside

import (
	"encoding/binary"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// The guest sends six fixed netlink messages. A library for them would add its
// start-up time to every launch.

func message(kind, flags uint16, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	header := make([]byte, unix.NLMSG_HDRLEN)
	binary.NativeEndian.PutUint32(header, uint32(len(header)+len(body)))
	binary.NativeEndian.PutUint16(header[4:], kind)
	binary.NativeEndian.PutUint16(header[6:], flags|unix.NLM_F_REQUEST)
	return append(header, body...)
}

func attribute(kind uint16, parts ...[]byte) []byte {
	value := slices.Concat(parts...)
	header := binary.NativeEndian.AppendUint16(nil, uint16(unix.NLA_HDRLEN+len(value)))
	header = binary.NativeEndian.AppendUint16(header, kind)
	return slices.Concat(header, value, make([]byte, -len(value)&3))
}

func nested(kind uint16, parts ...[]byte) []byte { return attribute(kind|unix.NLA_F_NESTED, parts...) }

func text(kind uint16, value string) []byte { return attribute(kind, []byte(value+"\x00")) }

func number(kind uint16, value uint32) []byte {
	return attribute(kind, binary.BigEndian.AppendUint32(nil, value))
}

func native(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }

// sendNetlink returns the first error that the kernel reports. The kernel
// handles the messages within the write, and is silent about successes.
func sendNetlink(protocol int, messages ...[]byte) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, protocol)
	if err != nil {
		return err
	}
	// The socket stays open: closing one of netfilter's waits for the kernel.
	if err := unix.Sendto(fd, slices.Concat(messages...), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return err
	}
	answer := make([]byte, 2048)
	if n, _ := unix.Read(fd, answer); n >= unix.NLMSG_HDRLEN+4 {
		return syscall.Errno(-int32(binary.NativeEndian.Uint32(answer[unix.NLMSG_HDRLEN:])))
	}
	return nil
}
