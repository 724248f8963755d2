package shell

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"unicode/utf8"

	"fountain/internal/guest/child"
)

// maxArgument stays under the 128 KiB that Linux allows in one argument.
const maxArgument = 100 << 10

// run passes the script's output to emit, cut between characters.
func run(ctx context.Context, script string, emit func(string)) (code int, err error) {
	cmd := exec.Command("/bin/sh", "-c", script)
	if len(script) > maxArgument {
		file, err := os.CreateTemp("", "prompt-*.sh")
		if err != nil {
			return 0, err
		}
		defer func() { _ = os.Remove(file.Name()) }()
		_, err = file.WriteString(script)
		if err := errors.Join(err, file.Close()); err != nil {
			return 0, err
		}
		cmd = exec.Command("/bin/sh", file.Name())
	}
	output, theirs, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	cmd.Stdout, cmd.Stderr = theirs, theirs
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return 0, errors.Join(err, output.Close())
	}
	defer context.AfterFunc(ctx, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })()

	var held []byte
	finish := child.Follow(output, func(data []byte) {
		held = append(held, data...)
		if whole := wholeCharacters(held); whole > 0 {
			emit(string(held[:whole]))
			held = append(held[:0], held[whole:]...)
		}
	})
	_ = cmd.Wait() // the status says it all
	finish()
	if len(held) > 0 {
		emit(string(held))
	}
	return child.ExitCode(cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
}

// wholeCharacters is the length of data without an unfinished last character.
func wholeCharacters(data []byte) int {
	for i := len(data) - 1; i >= max(0, len(data)-utf8.UTFMax); i-- {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			return i
		}
	}
	return len(data)
}
