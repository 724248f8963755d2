package child

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// maxPipe is the most that a pipe can hold, on Linux's default settings.
const maxPipe = 1 << 20

// Follow passes a program's output to emit, up to 64 KiB at a time, in a buffer
// that it reuses. Call finish once the program has exited: it returns when all
// that the program wrote is emitted, even if a grandchild still holds the pipe.
// What comes later is discarded, so that a service left in the background does
// not die of a broken pipe. Follow closes the pipe at its end.
func Follow(pipe *os.File, emit func([]byte)) (finish func()) {
	drained := make(chan struct{})
	go func() {
		defer func() { _ = pipe.Close() }()
		buffer := make([]byte, 64<<10)
		n, err := pipe.Read(buffer)
		for ; err == nil; n, err = pipe.Read(buffer) {
			emit(buffer[:n])
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			_ = pipe.SetReadDeadline(time.Time{})
			drain(pipe, buffer, emit)
		}
		close(drained)
		_, _ = io.Copy(io.Discard, pipe)
	}()
	return func() {
		_ = pipe.SetReadDeadline(time.Now()) // fails if the pipe has ended
		<-drained
	}
}

// drain emits what is in the pipe, without waiting for more.
func drain(pipe *os.File, buffer []byte, emit func([]byte)) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for total := 0; total < maxPipe; {
			n, _ := syscall.Read(int(fd), buffer)
			if n <= 0 {
				return
			}
			emit(buffer[:n])
			total += n
		}
	})
}
