// Package child starts programs, follows their output and kills their trees.
package child

import (
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
)

// Command is a program that is ready to start.
type Command struct {
	Path      string
	Argv, Env []string
	Dir       string
	Stdio     [3]*os.File
}

// Process is a started program.
type Process interface {
	// Wait returns the exit code. It is called once.
	Wait() int
	// Kill ends the program and all that it started, even after it has exited.
	Kill()
}

// ExitCode is a shell's view of a status: 128 plus the signal, if there was one.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// StartPlain starts a program in a session of its own, and confines nothing.
func StartPlain(c Command) (Process, error) {
	cmd := &exec.Cmd{
		Path: c.Path, Args: c.Argv, Env: c.Env, Dir: c.Dir,
		Stdin: c.Stdio[0], Stdout: c.Stdio[1], Stderr: c.Stdio[2],
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &plain{cmd: cmd, tag: NewTag()}
	p.tag.Mark(cmd.Process.Pid)
	return p, nil
}

type plain struct {
	cmd    *exec.Cmd
	tag    Tag
	reaped atomic.Bool
}

func (c *plain) Wait() int {
	_ = c.cmd.Wait() // the status says it all
	c.reaped.Store(true)
	return ExitCode(c.cmd.ProcessState.Sys().(syscall.WaitStatus))
}

func (c *plain) Kill() {
	if !c.reaped.Load() { // afterwards the number may be someone else's
		_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL)
	}
	c.tag.Kill(os.DirFS("/proc"))
}
