package guest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"fountain/internal/guest/mux"
)

const greetingTimeout = 30 * time.Second

// Link is the server's end of the stream to one guest. It is safe for
// concurrent use. A call that fails with ErrClosed, or with its context's error,
// may or may not have taken effect; every call can be repeated.
type Link struct {
	session *mux.Session
}

// Connect greets the guest on conn, and closes conn if that fails. The new link
// replaces any older one. ctx bounds the greeting only.
//
// outbound is called, in a goroutine of its own, with each connection that the
// sandbox opens. It owns the connection, which has a CloseWrite method. Its
// context ends, and the connection is closed, when the link ends. A nil outbound
// refuses everything.
func Connect(ctx context.Context, conn io.ReadWriteCloser, outbound func(ctx context.Context, conn net.Conn, host string, port int)) (*Link, error) {
	return ConnectAt(ctx, 0, conn, outbound)
}

// ConnectAt is Connect for an owner that took the sandbox over. A guest refuses
// an epoch that is lower than one it has met.
func ConnectAt(ctx context.Context, epoch int64, conn io.ReadWriteCloser, outbound func(ctx context.Context, conn net.Conn, host string, port int)) (*Link, error) {
	if err := greet(ctx, epoch, conn); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("greet the guest: %w", err)
	}
	link := &Link{session: mux.New(conn, mux.Client)}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer end()
		link.session.Serve(acceptOutbound(life, outbound))
	}()
	return link, nil
}

func greet(ctx context.Context, epoch int64, conn io.ReadWriteCloser) error {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var theirs greeting
	_, direct := conn.(*net.UnixConn)
	err := writeGreeting(conn, greeting{Epoch: epoch, Direct: direct})
	if err == nil {
		theirs, err = readGreeting(conn)
	}
	switch {
	case !stop():
		return ctx.Err()
	case err == nil && theirs.Version != Version:
		return fmt.Errorf("%w: %d, not %d", ErrVersion, theirs.Version, Version)
	case err == nil && theirs.Epoch > epoch:
		return ErrStale
	}
	return err
}

// Done is closed when the link has ended.
func (l *Link) Done() <-chan struct{} { return l.session.Done() }

// Close ends the link. The guest and its processes carry on.
func (l *Link) Close() { l.session.Close() }

// Spawn starts a process, unless the guest already holds one with its id. One
// that cannot start gives a Stderr frame with the reason, and exit code 127.
func (l *Link) Spawn(ctx context.Context, p Process) error {
	_, err := l.call(ctx, p.request(opSpawn), nil)
	return err
}

func (p Process) request(op string) request {
	return request{
		Op: op, ID: p.ID, Argv: convert[[]byte](p.Argv), Env: convert[[]byte](p.Env),
		Dir: p.Dir, Files: p.Files, MergeStderr: p.MergeStderr,
	}
}

// Attach acknowledges a process's frames up to after, and follows the rest. It
// ends any earlier Output of that process.
func (l *Link) Attach(ctx context.Context, id string, after uint64) (*Output, error) {
	stream, answer, err := l.open(ctx, request{Op: opAttach, ID: id, After: after}, nil)
	if err != nil {
		return nil, err
	}
	return &Output{Writes: answer.IDs, stream: stream, received: after, acked: after}, nil
}

// Write queues data for a process's standard input, whole or not at all. It
// does not wait for the process to read. The guest drops a write whose id is
// among the last 256 it accepted, and any write to a process that has exited.
func (l *Link) Write(ctx context.Context, id, writeID string, data []byte) error {
	if len(data) > MaxWrite {
		return fmt.Errorf("a write of %d bytes is over the limit of %d", len(data), MaxWrite)
	}
	_, err := l.call(ctx, request{Op: opWrite, ID: id, WriteID: writeID, Size: len(data)}, data)
	return err
}

// Kill ends a process and all that it started. An unknown id is no error.
func (l *Link) Kill(ctx context.Context, id string) error {
	_, err := l.call(ctx, request{Op: opKill, ID: id}, nil)
	return err
}

// Forget kills a process and drops its output.
func (l *Link) Forget(ctx context.Context, id string) error {
	_, err := l.call(ctx, request{Op: opForget, ID: id}, nil)
	return err
}

// Processes lists the processes whose Exit frame is not yet acknowledged.
func (l *Link) Processes(ctx context.Context) ([]string, error) {
	answer, err := l.call(ctx, request{Op: opProcesses}, nil)
	return answer.IDs, err
}

// WriteFiles replaces each file atomically.
func (l *Link) WriteFiles(ctx context.Context, files []File) error {
	_, err := l.call(ctx, request{Op: opFiles, Files: files}, nil)
	return err
}

// Run spawns a process, copies both its streams to output and waits for it. What
// it leaves running in the background stays. If ctx ends first, the process is
// killed. An empty id is filled in.
func (l *Link) Run(ctx context.Context, p Process, output io.Writer) (exitCode int, err error) {
	if p.ID == "" {
		p.ID = "run-" + rand.Text()
	}
	defer func() {
		if err != nil {
			cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			defer cancel()
			_ = l.Forget(cleanup, p.ID) // the first error says more
		}
	}()
	if err := l.Spawn(ctx, p); err != nil {
		return 0, err
	}
	out, err := l.Attach(ctx, p.ID, 0)
	if err != nil {
		return 0, err
	}
	defer out.Close()
	for {
		frames, err := out.Next(ctx)
		if err != nil {
			return 0, err
		}
		for _, frame := range frames {
			if frame.Kind == Exit {
				out.Ack(frame.Seq)
				return frame.Code, nil
			}
			if _, err := output.Write(frame.Data); err != nil {
				return 0, err
			}
		}
		out.Ack(frames[len(frames)-1].Seq)
	}
}

func (l *Link) call(ctx context.Context, req request, body []byte) (reply, error) {
	stream, answer, err := l.open(ctx, req, body)
	if err == nil {
		_ = stream.Close()
	}
	return answer, err
}

// open makes a call and leaves its stream open.
func (l *Link) open(ctx context.Context, req request, body []byte) (*mux.Stream, reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, reply{}, err
	}
	stream, err := l.session.Open(nil)
	if err != nil {
		return nil, reply{}, err
	}
	stop := context.AfterFunc(ctx, func() { _ = stream.Close() })
	answer, err := exchange(stream, req, body)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = stream.Close()
		return nil, reply{}, fmt.Errorf("guest %s: %w", req.Op, err)
	}
	return stream, answer, nil
}

func exchange(stream *mux.Stream, req request, body []byte) (answer reply, err error) {
	if err := writeMessage(stream, req); err != nil {
		return answer, err
	}
	if _, err := stream.Write(body); err != nil {
		return answer, err
	}
	if err := readMessage(stream, maxReply, &answer); err != nil {
		return answer, err
	}
	switch {
	case answer.NoProcess:
		return answer, ErrNoProcess
	case answer.Error != "":
		text := answer.Error[:min(len(answer.Error), 1024)]
		return answer, errors.New(strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), ""))
	case len(answer.IDs) > max(maxProcesses, rememberedWrites):
		return answer, errors.New("the reply lists too many ids")
	}
	return answer, nil
}
