// Package runner serves sandboxes from machines that tenants own.
//
// A runner's daemon dials the server with a WebSocket, which carries the streams
// of package mux. The server opens one for each call to the daemon's provider: a
// line of JSON each way and then, for a start or a dial, the bytes themselves.
// Guests belong to that provider, so they outlive the link and the daemon.
package runner

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"fountain/internal/guest/mux"
	"fountain/internal/sandbox"
)

// Protocol is what a daemon must name when it connects.
const Protocol = "guest-1"

const (
	opCreate  = "create"
	opStart   = "start"
	opStop    = "stop"
	opDestroy = "destroy"
	opList    = "list"
	opDial    = "dial"

	maxLine = 4 << 20
)

type request struct {
	Op   string `json:"op"`
	Name string `json:"name,omitempty"`
	// Mounts are paths in the sandbox. The daemon installs what belongs at each.
	Mounts []string `json:"mounts,omitempty"`
	Host   string   `json:"host,omitempty"`
	Port   int      `json:"port,omitempty"`
}

type reply struct {
	Error    string   `json:"error,omitempty"`
	NotFound bool     `json:"not_found,omitempty"`
	Names    []string `json:"names,omitempty"`
}

// readLine leaves what follows the line in the stream.
func readLine(stream io.Reader, message any) error {
	line, err := bufio.NewReader(io.LimitReader(bytewise{stream}, maxLine)).ReadBytes('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, message)
}

type bytewise struct{ io.Reader }

func (b bytewise) Read(p []byte) (int, error) { return b.Reader.Read(p[:1]) }

// Link is the server's end of one daemon's connection, and a sandbox.Provider of its machines.
type Link struct {
	session *mux.Session
	trusted bool
}

// NewLink takes over conn.
func NewLink(conn io.ReadWriteCloser, trusted bool) *Link {
	l := &Link{mux.New(conn, mux.Client), trusted}
	go l.session.Serve(func(stream *mux.Stream, _ *os.File) { _ = stream.Close() })
	return l
}

func (l *Link) open(ctx context.Context, req request) (*mux.Stream, reply, error) {
	var answer reply
	stream, err := l.session.Open(nil)
	if err != nil {
		return nil, answer, err
	}
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	if err = json.NewEncoder(stream).Encode(req); err == nil {
		err = readLine(stream, &answer)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("call the runner: %w", errors.Join(ctx.Err(), err))
	case answer.NotFound:
		err = sandbox.ErrNotFound
	case answer.Error != "":
		err = fmt.Errorf("the runner says: %.1000q", answer.Error)
	default:
		return stream, answer, nil
	}
	_ = stream.Close()
	return nil, answer, err
}

func (l *Link) call(ctx context.Context, op, name string) ([]string, error) {
	stream, answer, err := l.open(ctx, request{Op: op, Name: name})
	if err != nil {
		return nil, err
	}
	return answer.Names, stream.Close()
}

func (l *Link) connect(ctx context.Context, req request) (net.Conn, error) {
	stream, _, err := l.open(ctx, req)
	if err != nil {
		return nil, err
	}
	return stream, nil
}

// Name implements sandbox.Provider.
func (*Link) Name() string { return ProviderName }

// Capabilities implements sandbox.Provider.
func (l *Link) Capabilities() sandbox.Capabilities {
	return sandbox.Capabilities{Suspend: true, NetworkPolicy: !l.trusted}
}

// Create implements sandbox.Provider.
func (l *Link) Create(ctx context.Context, name string, _ sandbox.Disk) error {
	_, err := l.call(ctx, opCreate, name)
	return err
}

// Start implements sandbox.Provider.
func (l *Link) Start(ctx context.Context, name string, mounts []sandbox.Mount) (io.ReadWriteCloser, error) {
	req := request{Op: opStart, Name: name}
	for _, mount := range mounts {
		req.Mounts = append(req.Mounts, mount.Path)
	}
	return l.connect(ctx, req)
}

// Stop implements sandbox.Provider.
func (l *Link) Stop(ctx context.Context, name string) error {
	_, err := l.call(ctx, opStop, name)
	return err
}

// Destroy implements sandbox.Provider.
func (l *Link) Destroy(ctx context.Context, name string) error {
	_, err := l.call(ctx, opDestroy, name)
	return err
}

// List implements sandbox.Provider.
func (l *Link) List(ctx context.Context) ([]string, error) { return l.call(ctx, opList, "") }
