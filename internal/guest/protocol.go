// Package guest is the program that runs inside every sandbox, and the server's
// link to it.
//
// The guest runs processes, writes files and hands the sandbox's outbound
// connections to the server. It numbers each process's output and keeps it until
// the server acknowledges it, so a server that dies loses nothing: the next one
// attaches at the last position it stored. A process whose output is not
// acknowledged blocks once 8 MiB are waiting.
//
// Both ends first send a greeting that holds the protocol version. After that
// every call is a stream of package mux, which starts with a request and its
// reply. The Link treats all that it receives as hostile.
package guest

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"fountain/internal/guest/mux"
)

// Version is the protocol that this build speaks. Guests outlive the server
// that started them, so a change that an older guest cannot follow raises it.
const Version = 1

const (
	// MaxWrite is the most that one Link.Write takes.
	MaxWrite = 128 << 20

	magic            = "fountain"
	maxRequest       = 256 << 20
	maxReply         = 256 << 10
	maxID            = 200
	maxFrame         = 64 << 10
	maxBatch         = 256 << 10
	frameHeaderSize  = 13 // sequence number, kind, length
	rememberedWrites = 256
)

var (
	// ErrNoProcess means that the guest holds no process with that id.
	ErrNoProcess = errors.New("no such process in the sandbox")
	// ErrVersion means that the guest speaks another protocol. Stopping and
	// starting its machine replaces it.
	ErrVersion = errors.New("the sandbox's guest speaks another protocol version")
	// ErrStale means that a later owner has linked to the guest.
	ErrStale = errors.New("the sandbox has a newer owner")
	// ErrClosed is wrapped by every error that the loss of the link causes.
	ErrClosed = mux.ErrClosed
)

// Process describes a program to run.
type Process struct {
	ID string
	// Argv[0] is looked up on the PATH in Env.
	Argv []string
	// Env holds NAME=value pairs; the last of a name wins. PATH and HOME have
	// the sandbox's defaults.
	Env []string
	// Dir is made if it is missing. The default is the home directory.
	Dir string
	// Files are written first.
	Files       []File
	MergeStderr bool
}

// File is a file to write, with any missing parents. Mode 0 means 0644.
type File struct {
	Path string
	Data []byte
	Mode fs.FileMode
}

// FrameKind says what a Frame holds.
type FrameKind byte

// The kinds of frame. Exit is always a process's last.
const (
	Stdout FrameKind = iota + 1
	Stderr
	Exit
)

// Frame is a piece of a process's output. Seq counts from 1 without gaps.
type Frame struct {
	Seq  uint64
	Kind FrameKind
	Data []byte
	// Code is an Exit frame's status: 128 plus the signal, if one ended it.
	Code int
}

const (
	opSpawn     = "spawn"
	opAttach    = "attach"
	opWrite     = "write"
	opKill      = "kill"
	opForget    = "forget"
	opProcesses = "processes"
	opFiles     = "files"
	opExec      = "exec"
	opDial      = "dial"
	opConnect   = "connect" // the only call from the guest to the server
)

type request struct {
	Op string `json:"op"`
	ID string `json:"id,omitempty"`
	// Argv and Env are bytes because JSON strings cannot hold broken UTF-8.
	Argv        [][]byte `json:"argv,omitempty"`
	Env         [][]byte `json:"env,omitempty"`
	Dir         string   `json:"dir,omitempty"`
	Files       []File   `json:"files,omitempty"`
	MergeStderr bool     `json:"merge_stderr,omitempty"`
	After       uint64   `json:"after,omitempty"`
	WriteID     string   `json:"write_id,omitempty"`
	// Size bytes follow the request.
	Size int    `json:"size,omitempty"`
	Host string `json:"host,omitempty"`
	Port int    `json:"port,omitempty"`
}

type reply struct {
	Error     string   `json:"error,omitempty"`
	NoProcess bool     `json:"no_process,omitempty"`
	IDs       []string `json:"ids,omitempty"`
}

// greeting has the same shape in every version.
type greeting struct {
	Magic   [len(magic)]byte
	Version uint32
	// Epoch is the server's, and in the answer the highest that the guest has met.
	Epoch int64
	// Direct says that the server holds the other end of the guest's socket, so files can pass.
	Direct bool
}

func writeGreeting(w io.Writer, g greeting) error {
	g.Magic, g.Version = [len(magic)]byte([]byte(magic)), cmp.Or(g.Version, Version)
	return binary.Write(w, binary.BigEndian, g)
}

func readGreeting(r io.Reader) (g greeting, err error) {
	if err = binary.Read(r, binary.BigEndian, &g); err == nil && string(g.Magic[:]) != magic {
		err = errors.New("the peer does not speak the guest protocol")
	}
	return g, err
}

func writeMessage(w io.Writer, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

func readMessage(r io.Reader, limit uint32, message any) error {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > limit {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", size, limit)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	return json.Unmarshal(body, message)
}

func convert[To, From string | []byte](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}
