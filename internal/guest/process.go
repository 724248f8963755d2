package guest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fountain/internal/guest/child"
	"fountain/internal/guest/tool"
	"fountain/internal/sandbox"
)

type process struct {
	id      string
	started chan struct{} // closed once child is final
	child   child.Process // nil if it could not start
	stdin   stdin
	spool   *spool
}

func (p *process) kill() {
	<-p.started
	if p.child != nil {
		p.child.Kill()
	}
}

func (g *Guest) start(p *process, req request) error {
	started, pipes, err := g.launch(req)
	if err != nil {
		return err
	}
	p.child = started
	p.stdin.open(pipes[0])
	go p.supervise(pipes[1:])
	return nil
}

// launch starts a program, and returns the guest's ends of its input and outputs.
func (g *Guest) launch(req request) (child.Process, []*os.File, error) {
	command, err := g.prepare(req)
	if err != nil {
		return nil, nil, err
	}
	pipes := 3
	if req.MergeStderr {
		pipes = 2
	}
	var ours, theirs []*os.File
	defer func() { closeAll(theirs) }()
	for i := range pipes {
		mine, its, err := os.Pipe()
		if err != nil {
			closeAll(ours)
			return nil, nil, err
		}
		if i == 0 {
			mine, its = its, mine
		}
		// Lets a program that has switched user reopen /dev/stdout.
		_ = its.Chmod(0o666)
		ours, theirs = append(ours, mine), append(theirs, its)
	}
	command.Stdio = [3]*os.File{theirs[0], theirs[1], theirs[pipes-1]}
	started, err := g.config.Start(command)
	if err != nil {
		closeAll(ours)
		if _, missing := os.Stat(command.Path); missing == nil && errors.Is(err, os.ErrNotExist) {
			err = errors.New("the sandbox lacks its interpreter or its C library; agents need an image with glibc, such as debian:12")
		}
		return nil, nil, fmt.Errorf("cannot run %s: %w", command.Argv[0], err)
	}
	return started, ours, nil
}

func (g *Guest) prepare(req request) (child.Command, error) {
	command := child.Command{Argv: convert[string](req.Argv), Dir: g.path(cmp.Or(req.Dir, sandbox.Home))}
	if len(command.Argv) == 0 {
		return command, errors.New("the command is empty")
	}
	if g.config.Rewrite != nil {
		for i, file := range req.Files {
			req.Files[i].Data = []byte(g.config.Rewrite(string(file.Data)))
		}
	}
	if err := g.writeFiles(req.Files); err != nil {
		return command, err
	}
	if err := os.MkdirAll(command.Dir, 0o755); err != nil {
		return command, err
	}
	var searchPath string
	command.Env, searchPath = g.environment(convert[string](req.Env))
	if rewrite := g.config.Rewrite; rewrite != nil {
		searchPath = rewrite(searchPath)
		for _, list := range [][]string{command.Argv, command.Env} {
			for i := range list {
				list[i] = rewrite(list[i])
			}
		}
	}
	if isBuiltIn(command.Argv) {
		command.Path = g.config.Self
		return command, nil
	}
	var err error
	command.Path, err = lookPath(command.Argv[0], searchPath, command.Dir)
	return command, err
}

// environment lays env over the defaults, and also returns the resulting PATH.
func (g *Guest) environment(env []string) (merged []string, searchPath string) {
	values := map[string]string{"PATH": sandbox.Path, "HOME": sandbox.Home}
	machinePath := sandbox.Path
	for i, pair := range slices.Concat(g.config.Env, env) {
		name, value, _ := strings.Cut(pair, "=")
		if name == "PATH" && i < len(g.config.Env) {
			machinePath = value + ":" + sandbox.Path
		} else {
			values[name] = value
		}
	}
	values["PATH"] = strings.Replace(values["PATH"], sandbox.Path, machinePath, 1)
	if machinePath != sandbox.Path {
		values["FOUNTAIN_PATH"] = values["PATH"] // for a login shell, whose profile resets PATH
	}
	if g.config.Root != "" {
		values["HOME"], values[tool.RootVariable] = g.path(values["HOME"]), g.config.Root
	}
	for name, value := range values {
		merged = append(merged, name+"="+value)
	}
	slices.Sort(merged)
	return merged, values["PATH"]
}

// lookPath is exec.LookPath for a PATH and a directory other than our own.
func lookPath(name, searchPath, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, entry := range filepath.SplitList(searchPath) {
		if !filepath.IsAbs(entry) {
			entry = filepath.Join(dir, entry)
		}
		path := filepath.Join(entry, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: command not found in the sandbox", name)
}

// supervise spools the process's output, and then its exit.
func (p *process) supervise(outputs []*os.File) {
	var finishers []func()
	for i, pipe := range outputs {
		finishers = append(finishers, child.Follow(pipe, func(data []byte) {
			p.spool.add(Stdout+FrameKind(i), bytes.Clone(data))
		}))
	}
	code := p.child.Wait()
	p.stdin.close()
	p.spool.unbound()
	for _, finish := range finishers {
		finish()
	}
	p.spool.finish(code)
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
