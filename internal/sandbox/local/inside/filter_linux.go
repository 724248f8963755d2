package inside

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's seccomp_data. Both architectures are little-endian, so
// an argument's low half comes first.
const (
	fieldNumber = 0
	fieldArch   = 4
	fieldArg0   = 16
	fieldArg1   = 24
	fieldArg2   = 32
)

const namespaceFlags = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
	unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET

type program = []unix.SockFilter

// syscallFilter builds the seccomp allow-list. With oneID, changing a file's
// owner seems to succeed, since there is nobody to give it to. With pinned, so
// does changing the CPUs.
func syscallFilter(oneID, pinned bool) program {
	allow, pretend := verdict(unix.SECCOMP_RET_ALLOW), refuse(0)
	// The guest keeps the disk limit and the mark of a process tree in these two
	// limits. su sets every limit, and gives up on an error.
	keepLimits := func(resource uint32) program {
		return slices.Concat(load(resource), ifEqual(unix.RLIMIT_FSIZE, pretend), ifEqual(unix.RLIMIT_LOCKS, pretend), allow)
	}
	sockets := slices.Concat(
		load(fieldArg0), ifEqual(unix.AF_UNIX, allow), ifEqual(unix.AF_INET, allow), ifEqual(unix.AF_INET6, allow),
		ifEqual(unix.AF_NETLINK, load(fieldArg2), ifEqual(unix.NETLINK_ROUTE, allow), ifEqual(unix.NETLINK_SOCK_DIAG, allow)),
		refuse(unix.EAFNOSUPPORT))

	filter := slices.Concat(
		load(fieldArch), ifEqual(auditArch,
			program{{Code: unix.BPF_JMP | unix.BPF_JA, K: 1}}),
		refuse(unix.ENOSYS),
		load(fieldNumber),
		ifEqual(unix.SYS_CLONE, load(fieldArg0), when(unix.BPF_JSET, namespaceFlags, refuse(unix.EPERM)), allow),
		// Its flags are out of a filter's sight. Programs fall back to clone.
		ifEqual(unix.SYS_CLONE3, refuse(unix.ENOSYS)),
		// It fills a disk faster than the limit is checked. Programs write instead.
		ifEqual(unix.SYS_FALLOCATE, refuse(unix.EOPNOTSUPP)),
		ifEqual(unix.SYS_SOCKET, sockets),
		ifEqual(unix.SYS_SOCKETPAIR, sockets),
		ifEqual(unix.SYS_SETRLIMIT, keepLimits(fieldArg0)),
		ifEqual(unix.SYS_PRLIMIT64, load(fieldArg2), ifEqual(0, load(fieldArg2+4), ifEqual(0, allow)), keepLimits(fieldArg1)),
	)
	if oneID {
		for _, number := range chownCalls {
			filter = append(filter, ifEqual(number, pretend)...)
		}
	}
	if pinned {
		filter = append(filter, ifEqual(unix.SYS_SCHED_SETAFFINITY, pretend)...)
	}

	// Runs of allowed numbers are tested from the top down.
	allowed := slices.Sorted(slices.Values(slices.Concat(allowedCalls, olderCalls)))
	filter = append(filter, when(unix.BPF_JGT, allowed[len(allowed)-1], refuse(unix.ENOSYS))...)
	for i, number := range slices.Backward(allowed) {
		if i < len(allowed)-1 && allowed[i+1] != number+1 {
			filter = append(filter, when(unix.BPF_JGT, number, refuse(unix.EPERM))...)
		}
		if i == 0 || allowed[i-1] != number-1 {
			filter = append(filter, when(unix.BPF_JGE, number, allow)...)
		}
	}
	return append(filter, refuse(unix.EPERM)...)
}

func load(field uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: field}}
}

func verdict(action uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

func refuse(errno unix.Errno) program { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

func ifEqual(value uint32, then ...program) program { return when(unix.BPF_JEQ, value, then...) }

// when runs then if the loaded field passes the test against value.
func when(test uint16, value uint32, then ...program) program {
	body := slices.Concat(then...)
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
}
