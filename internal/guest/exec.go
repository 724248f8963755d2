package guest

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"fountain/internal/guest/child"
	"fountain/internal/guest/mux"
)

// MaxArgument keeps one argument of a process under Linux's limit of 128 KiB.
const MaxArgument = 120 << 10

// Exec runs a process for as long as ctx and the link last. Unlike one that is
// spawned, it has its input and output streamed and not kept. If stdin, which may
// be nil, fails, the process is killed and never sees its input end. What it
// leaves in the background after a normal exit stays.
func (l *Link) Exec(ctx context.Context, p Process, stdin io.Reader, stdout, stderr io.Writer) (exitCode int, err error) {
	stream, _, err := l.open(ctx, p.request(opExec), nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = stream.Close() }()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		if stdin != nil {
			if _, err := io.Copy(stream, stdin); err != nil {
				if !stream.PeerClosed() { // else it has exited, and its status says more
					fail(err)
				}
				return
			}
		}
		_ = stream.CloseWrite()
	}()
	for output := (&Output{stream: stream}); ; {
		frames, err := output.Next(ctx)
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		for i := 0; i < len(frames) && err == nil; i++ {
			switch frame := frames[i]; frame.Kind {
			case Exit:
				return frame.Code, nil
			case Stdout:
				_, err = stdout.Write(frame.Data)
			default:
				_, err = stderr.Write(frame.Data)
			}
		}
		if err != nil {
			return 0, err
		}
	}
}

// exec starts a process, and returns what ties it to the stream.
func (g *Guest) exec(stream *mux.Stream, req request) (follow func(), err error) {
	process, pipes, err := g.launch(req)
	if err != nil {
		return nil, err
	}
	var exited atomic.Bool
	abandon := func() {
		if !exited.Load() {
			process.Kill()
		}
	}
	go func() {
		stream.AwaitClose()
		abandon()
	}()
	go func() {
		defer func() { _ = pipes[0].Close() }()
		// Half of an upload must not pass for the whole.
		if _, err := io.Copy(pipes[0], stream); errors.Is(err, ErrClosed) || stream.PeerClosed() {
			abandon()
		}
	}()

	out := &frameWriter{stream: stream}
	out.mu.Lock() // until the reply is written
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		var finishers []func()
		for i, pipe := range pipes[1:] {
			finishers = append(finishers, child.Follow(pipe, func(data []byte) { out.write(Frame{Kind: Stdout + FrameKind(i), Data: data}) }))
		}
		code := process.Wait()
		exited.Store(true)
		_ = pipes[0].Close()
		for _, finish := range finishers {
			finish()
		}
		out.write(Frame{Kind: Exit, Code: code})
	}()
	return func() {
		out.mu.Unlock()
		<-finished
	}, nil
}

type frameWriter struct {
	mu     sync.Mutex
	stream io.Writer
	sent   uint64
}

func (w *frameWriter) write(frame Frame) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent++
	frame.Seq = w.sent
	_, _ = w.stream.Write(appendFrame(nil, frame)) // a closed stream kills the process
}
