package tool

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/creack/pty"

	"fountain/internal/guest/child"
)

// Input is a message to a terminal, in JSON: keys that were typed, or its new size.
type Input struct {
	Keys       []byte `json:",omitempty"`
	Cols, Rows uint16 `json:",omitempty"`
}

// terminal starts once its first Input has given a size.
func terminal(commandLine string) (exitCode int, err error) {
	inputs := json.NewDecoder(os.Stdin)
	var first Input
	if err := inputs.Decode(&first); err != nil {
		return 0, err
	}
	shell, _ := exec.LookPath("bash")
	cmd := exec.Command(cmp.Or(shell, "/bin/sh"), "-l")
	if commandLine != "" {
		cmd.Args = append(cmd.Args, "-c", commandLine)
	}
	screen, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: first.Cols, Rows: first.Rows})
	if err != nil {
		return 0, err
	}
	go func() {
		for in := new(Input); inputs.Decode(in) == nil; *in = (Input{}) {
			if _, _ = screen.Write(in.Keys); in.Cols > 0 { // both fail only once the shell has gone
				_ = pty.Setsize(screen, &pty.Winsize{Cols: in.Cols, Rows: in.Rows})
			}
		}
		_ = cmd.Process.Signal(syscall.SIGHUP)
	}()
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		_, _ = io.Copy(os.Stdout, screen) // ends with an error when nothing holds the terminal
	}()
	_ = cmd.Wait() // the status says it all
	select {
	case <-shown:
	case <-time.After(time.Second): // a job in the background holds it
	}
	return child.ExitCode(cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
}
