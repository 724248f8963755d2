package guest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"fountain/internal/guest/child"
	"fountain/internal/guest/mux"
)

const maxProcesses = 256

// Config fits a guest to the machine that it runs on.
type Config struct {
	// Start starts a program. The default is child.StartPlain.
	Start func(child.Command) (child.Process, error)
	// Self is the path of the fountain executable, as processes see it.
	Self string
	// Env holds defaults for every process. A PATH here is added to theirs.
	Env []string
	// Root, if set, is the directory that stands for / in the paths of files,
	// working directories and HOME. It isolates nothing.
	Root string
	// Rewrite, if set, moves the paths in a command's arguments, variables and files under Root.
	Rewrite func(string) string
}

// Guest is the sandbox's end of the link.
type Guest struct {
	config     Config
	closed     chan struct{}
	forwarding chan struct{}

	mu        sync.Mutex
	epoch     int64
	session   *mux.Session
	replaced  chan struct{} // closed when session changes
	processes map[string]*process
}

// New returns a guest with no processes and no link.
func New(config Config) *Guest {
	if config.Start == nil {
		config.Start = child.StartPlain
	}
	return &Guest{
		config:     config,
		closed:     make(chan struct{}),
		forwarding: make(chan struct{}, mux.MaxStreams),
		replaced:   make(chan struct{}),
		processes:  map[string]*process{},
	}
}

// Serve answers a server on conn until the stream ends or a newer one arrives.
func (g *Guest) Serve(conn io.ReadWriteCloser) {
	// It is for the server, which is never the older, to judge the versions.
	theirs, err := readGreeting(conn)
	g.mu.Lock()
	if err == nil {
		g.epoch = max(g.epoch, theirs.Epoch)
	}
	ours := greeting{Epoch: g.epoch}
	g.mu.Unlock()
	if err != nil || writeGreeting(conn, ours) != nil {
		_ = conn.Close()
		return
	}
	if !theirs.Direct {
		conn = struct{ io.ReadWriteCloser }{conn}
	}
	g.mu.Lock()
	if theirs.Epoch < g.epoch {
		g.mu.Unlock()
		_ = conn.Close()
		return
	}
	session := mux.New(conn, mux.Server)
	if g.session != nil {
		g.session.Close()
	}
	if g.processes == nil {
		session.Close()
	}
	g.session = session
	close(g.replaced)
	g.replaced = make(chan struct{})
	g.mu.Unlock()
	session.Serve(g.handle)
}

// Close ends the link and kills every process. Call it once.
func (g *Guest) Close() {
	g.mu.Lock()
	processes := g.processes
	g.processes = nil
	if g.session != nil {
		g.session.Close()
	}
	close(g.closed)
	g.mu.Unlock()
	for _, p := range processes {
		p.kill()
		p.spool.drop()
	}
}

// Announce adds a line to the standard error of every running process, to
// explain something that the sandbox did to it.
func (g *Guest) Announce(message string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.processes {
		p.spool.interject("[fountain] " + message + "\n")
	}
}

func (g *Guest) handle(stream *mux.Stream, file *os.File) {
	defer func() { _ = stream.Close() }()
	if file != nil {
		_ = file.Close()
	}
	var req request
	if readMessage(stream, maxRequest, &req) != nil {
		return
	}
	var answer reply
	var follow func()
	var err error
	switch req.Op {
	case opSpawn:
		err = g.spawn(req)
	case opAttach:
		answer.IDs, follow, err = g.attach(stream, req)
	case opWrite:
		err = g.write(stream, req)
	case opKill, opForget:
		if p := g.lookup(req.ID); p != nil {
			p.kill()
			if req.Op == opForget {
				g.forget(p)
			}
		}
	case opProcesses:
		g.mu.Lock()
		answer.IDs = slices.Sorted(maps.Keys(g.processes))
		g.mu.Unlock()
	case opExec:
		follow, err = g.exec(stream, req)
	case opDial:
		follow, err = dial(stream, req.Port)
	case opFiles:
		err = g.writeFiles(req.Files)
	default:
		err = fmt.Errorf("this guest does not know the call %q", req.Op)
	}
	if err != nil {
		answer = reply{Error: err.Error(), NoProcess: errors.Is(err, ErrNoProcess)}
	}
	// What follows meets a broken stream too, and cleans up.
	if _ = writeMessage(stream, answer); follow != nil {
		follow()
	}
}

func (g *Guest) lookup(id string) *process {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.processes[id]
}

func (g *Guest) forget(p *process) {
	g.mu.Lock()
	if g.processes[p.id] == p {
		delete(g.processes, p.id)
	}
	g.mu.Unlock()
	p.spool.drop()
}

func (g *Guest) spawn(req request) error {
	if req.ID == "" || len(req.ID) > maxID {
		return fmt.Errorf("a process id must have 1 to %d bytes", maxID)
	}
	p, isNew, err := g.register(req.ID)
	if err != nil {
		return err
	}
	if isNew {
		if err := g.start(p, req); err != nil {
			p.spool.interject("fountain: " + err.Error() + "\n")
			p.spool.finish(127)
		}
		close(p.started)
	}
	<-p.started
	return nil
}

func (g *Guest) register(id string) (p *process, isNew bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.processes == nil:
		return nil, false, errors.New("the sandbox is stopping")
	case g.processes[id] != nil:
		return g.processes[id], false, nil
	case len(g.processes) >= maxProcesses:
		return nil, false, fmt.Errorf("the sandbox already runs %d commands", maxProcesses)
	}
	p = &process{id: id, started: make(chan struct{}), spool: newSpool()}
	g.processes[id] = p
	return p, true, nil
}

func (g *Guest) write(body io.Reader, req request) error {
	if req.Size < 0 || req.Size > MaxWrite {
		return errors.New("the write is too large")
	}
	data := make([]byte, req.Size)
	if _, err := io.ReadFull(body, data); err != nil {
		return err
	}
	if len(req.WriteID) > maxID {
		return fmt.Errorf("a write id may have at most %d bytes", maxID)
	}
	p := g.lookup(req.ID)
	if p == nil {
		return ErrNoProcess
	}
	if g.config.Rewrite != nil { // an ACP session names its directory
		data = bytes.ReplaceAll(data, []byte(`"cwd":"/`), []byte(`"cwd":"`+g.config.Root+"/"))
	}
	<-p.started
	return p.stdin.write(req.WriteID, data)
}

// attach returns the accepted writes, and a function that streams the output.
func (g *Guest) attach(stream *mux.Stream, req request) (writes []string, follow func(), err error) {
	p := g.lookup(req.ID)
	if p == nil {
		return nil, nil, ErrNoProcess
	}
	if p.spool.ack(req.After) {
		g.forget(p)
		return nil, nil, ErrNoProcess
	}
	reader, err := p.spool.attach(req.After)
	if err != nil {
		return nil, nil, err
	}
	return p.stdin.accepted(), func() {
		go func() {
			reader.copyTo(stream)
			_ = stream.CloseWrite()
		}()
		defer reader.detach()
		for seq := range readAcks(stream) {
			if p.spool.ack(seq) {
				g.forget(p)
				return
			}
		}
	}, nil
}
