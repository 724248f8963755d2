package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"fountain/internal/guest/mux"
)

type outboundFunc = func(context.Context, net.Conn, string, int)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unixPair(t testing.TB) (net.Conn, net.Conn) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	must(t, err)
	var conns [2]net.Conn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "pair")
		conns[i], err = net.FileConn(file)
		must(t, errors.Join(err, file.Close()))
	}
	return conns[0], conns[1]
}

func memoryPair(testing.TB) (net.Conn, net.Conn) { return net.Pipe() }

func newGuest(t testing.TB) *Guest {
	g := New(Config{Root: t.TempDir()})
	t.Cleanup(g.Close)
	return g
}

func connect(t testing.TB, g *Guest, pair func(testing.TB) (net.Conn, net.Conn), outbound outboundFunc) *Link {
	ours, theirs := pair(t)
	go g.Serve(theirs)
	link, err := Connect(t.Context(), ours, outbound)
	must(t, err)
	t.Cleanup(link.Close)
	return link
}

// impostor is a guest that answers every call with what answer writes.
func impostor(t *testing.T, outbound outboundFunc, answer func(*mux.Stream)) (*Link, *mux.Session) {
	ours, theirs := unixPair(t)
	must(t, writeGreeting(theirs, greeting{}))
	link, err := Connect(t.Context(), ours, outbound)
	must(t, err)
	t.Cleanup(link.Close)
	_, err = readGreeting(theirs)
	must(t, err)
	session := mux.New(theirs, mux.Server)
	go session.Serve(func(stream *mux.Stream, _ *os.File) { answer(stream) })
	return link, session
}

func TestAnotherVersionIsRefused(t *testing.T) {
	ours, theirs := unixPair(t)
	defer func() { _ = theirs.Close() }()
	err := writeGreeting(theirs, greeting{Version: Version + 1})
	must(t, err)
	if _, err := Connect(t.Context(), ours, nil); !errors.Is(err, ErrVersion) {
		t.Errorf("Connect = %v, want ErrVersion", err)
	}
}

func TestBadFramesAreRefused(t *testing.T) {
	for name, frame := range map[string]Frame{
		"gap":          {Seq: 2, Kind: Stdout, Data: []byte("a")},
		"repeat":       {Seq: 0, Kind: Stdout, Data: []byte("a")},
		"empty":        {Seq: 1, Kind: Stdout},
		"huge":         {Seq: 1, Kind: Stdout, Code: 1 << 30},
		"unknown kind": {Seq: 1, Kind: 9, Data: []byte("a")},
		"exit code":    {Seq: 1, Kind: Exit, Code: 256},
	} {
		t.Run(name, func(t *testing.T) {
			link, _ := impostor(t, nil, func(stream *mux.Stream) {
				_ = writeMessage(stream, reply{})
				_, _ = stream.Write(appendFrame(nil, frame))
			})
			out, err := link.Attach(t.Context(), "p", 0)
			must(t, err)
			defer out.Close()
			if got, err := out.Next(t.Context()); err == nil {
				t.Errorf("Next = %+v", got)
			}
		})
	}
}

func TestRepliesAreBounded(t *testing.T) {
	for name, answer := range map[string]reply{
		"long error": {Error: "\x00" + strings.Repeat("é", 50_000)},
		"many ids":   {IDs: make([]string, 1000)},
		"huge":       {IDs: []string{strings.Repeat("x", 1<<20)}},
	} {
		link, _ := impostor(t, nil, func(stream *mux.Stream) { _ = writeMessage(stream, answer) })
		if _, err := link.Processes(t.Context()); err == nil || len(err.Error()) > 1100 || strings.ContainsAny(err.Error(), "\x00\uFFFD") {
			t.Errorf("%s: Processes = %.100q", name, err)
		}
	}
}

func TestASilentGuestHoldsNobody(t *testing.T) {
	link, _ := impostor(t, nil, func(stream *mux.Stream) {
		var req request
		if readMessage(stream, maxRequest, &req) == nil && req.Op == opAttach {
			_ = writeMessage(stream, reply{})
			_, _ = stream.Write([]byte{0, 0}) // the start of a frame
		}
	})
	out, err := link.Attach(t.Context(), "p", 0)
	must(t, err)
	defer out.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := link.Write(ctx, "p", "1", make([]byte, 8<<20)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Write = %v", err)
	}
	ctx, cancel = context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := out.Next(ctx); err == nil {
		t.Error("Next returned half a frame")
	}
}

func TestBadConnectionsAreRefused(t *testing.T) {
	_, session := impostor(t, func(_ context.Context, conn net.Conn, host string, port int) {
		t.Errorf("%q port %d was passed on", host, port)
		_ = conn.Close()
	}, nil)
	notASocket, err := os.Open(os.DevNull)
	must(t, err)
	for _, c := range []struct {
		host string
		port int
		file *os.File
	}{{"a\r\nb", 80, nil}, {"a b", 80, nil}, {"", 80, nil}, {"a", 0, nil}, {"a", 65536, nil}, {strings.Repeat("a", 254), 80, nil}, {"a", 80, notASocket}} {
		stream, err := session.Open(c.file)
		must(t, err)
		_ = writeMessage(stream, request{Op: opConnect, Host: c.host, Port: c.port}) // it may be refused already
		if _, err := stream.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("%q: Read = %v, want the stream closed", c.host, err)
		}
	}
}

// dialThrough returns a connection that the guest forwards.
func dialThrough(t testing.TB, g *Guest) *net.TCPConn {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer func() { _ = listener.Close() }()
	client, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	accepted, err := listener.AcceptTCP()
	must(t, err)
	go g.Forward(accepted, "example.test", 443)
	return client
}

func TestForward(t *testing.T) {
	for name, pair := range map[string]func(testing.TB) (net.Conn, net.Conn){"passed": unixPair, "relayed": memoryPair} {
		t.Run(name+" half-close", func(t *testing.T) {
			g := newGuest(t)
			client := dialThrough(t, g) // held until there is a link
			connect(t, g, pair, func(_ context.Context, conn net.Conn, host string, port int) {
				defer func() { _ = conn.Close() }()
				body, _ := io.ReadAll(conn)
				_, _ = fmt.Fprintf(conn, "%s:%d %s", host, port, body)
			})
			sent := bytes.Repeat([]byte("0123456789"), 300_000)
			_, err := client.Write(sent)
			must(t, errors.Join(err, client.CloseWrite()))
			if got, err := io.ReadAll(client); err != nil || string(got) != "example.test:443 "+string(sent) {
				t.Errorf("read %d bytes, error %v", len(got), err)
			}
		})
		t.Run(name+" client leaves", func(t *testing.T) {
			g, stopped := newGuest(t), make(chan struct{})
			connect(t, g, pair, func(_ context.Context, conn net.Conn, _ string, _ int) {
				for err := error(nil); err == nil; {
					_, err = conn.Write(make([]byte, 4096))
				}
				_ = conn.Close()
				close(stopped)
			})
			client := dialThrough(t, g)
			_, err := client.Read(make([]byte, 1))
			must(t, errors.Join(err, client.Close()))
			<-stopped
		})
		t.Run(name+" link ends", func(t *testing.T) {
			g, accepted := newGuest(t), make(chan context.Context)
			link := connect(t, g, pair, func(ctx context.Context, _ net.Conn, _ string, _ int) { accepted <- ctx })
			client := dialThrough(t, g)
			ctx := <-accepted
			link.Close()
			<-ctx.Done()
			if _, err := client.Read(make([]byte, 1)); err == nil {
				t.Error("the connection outlived the link")
			}
		})
	}
}

func follow(b *testing.B, argv ...string) (*Link, *Output) {
	link := connect(b, newGuest(b), unixPair, nil)
	must(b, link.Spawn(b.Context(), Process{ID: "p", Argv: argv}))
	out, err := link.Attach(b.Context(), "p", 0)
	must(b, err)
	b.Cleanup(out.Close)
	return link, out
}

// BenchmarkRoundTrip times a write to a process and the reading of its echo.
func BenchmarkRoundTrip(b *testing.B) {
	link, out := follow(b, "cat")
	for b.Loop() {
		must(b, link.Write(b.Context(), "p", "", []byte("line\n")))
		frames, err := out.Next(b.Context())
		must(b, err)
		out.Ack(frames[0].Seq)
	}
}

// BenchmarkLines reads lines that a process writes one at a time.
func BenchmarkLines(b *testing.B) {
	_, out := follow(b, "sh", "-c", "while :; do echo "+strings.Repeat("x", 150)+"; done")
	lines := 0
	for b.Loop() {
		frames, err := out.Next(b.Context())
		must(b, err)
		for _, frame := range frames {
			lines += bytes.Count(frame.Data, []byte("\n"))
			out.Ack(frame.Seq)
		}
	}
	b.ReportMetric(float64(lines)/b.Elapsed().Seconds(), "lines/s")
}

// BenchmarkIdleLink reports the server's memory for a link with nothing to say.
func BenchmarkIdleLink(b *testing.B) {
	const links = 500
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	for b.Loop() {
		before := inUse()
		var open []io.Closer
		for range links {
			ours, theirs := unixPair(b)
			must(b, writeGreeting(theirs, greeting{}))
			_, err := Connect(b.Context(), ours, nil)
			must(b, err)
			open = append(open, theirs)
		}
		b.ReportMetric((inUse()-before)/links/1024, "KiB/link")
		for _, conn := range open {
			must(b, conn.Close())
		}
		time.Sleep(50 * time.Millisecond)
	}
}
