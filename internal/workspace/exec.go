package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/guest/tool"
)

const (
	// MaxOutput is the most that is kept of each of a command's two streams.
	MaxOutput      = 4 << 20
	defaultSeconds = 60
	// loginShell runs $1 where the profile has been read.
	loginShell = `exec "$(command -v bash || echo sh)" -lc "$1"`
	// isDirectory exits with tool.ExitNotFound unless $1 is one.
	isDirectory = `[ -d "${FOUNTAIN_ROOT:-}$1" ] || { echo "$1 is not a directory." >&2; exit 2; }`
)

var errTimedOut = errors.New("the command timed out")

// Exec runs a command line to its end. What it leaves in the background stays.
func (w Workspace) Exec(ctx context.Context, command client.Command) (result client.CommandResult, err error) {
	if strings.TrimSpace(command.Command) == "" {
		return result, fault.Fields{"command": {fault.Blank}}
	}
	if len(command.Command) > guest.MaxArgument {
		return result, fault.Fields{"command": {fmt.Sprintf("must have at most %d bytes; send a longer script as stdin", guest.MaxArgument)}}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(cmp.Or(command.TimeoutSeconds, defaultSeconds))*time.Second, errTimedOut)
	defer cancel()
	if command.Cwd != "" { // the guest would make it, and a mistyped one would pass for empty
		if err := w.run(ctx, []string{"/bin/sh", "-c", isDirectory, "sh", w.resolve(command.Cwd)}, nil, io.Discard); err != nil {
			return result, err
		}
	}
	process, stdout, stderr := w.Base, &capture{limit: MaxOutput}, &capture{limit: MaxOutput}
	process.Argv, process.Dir = []string{"/bin/sh", "-c", loginShell, "sh", command.Command}, w.resolve(command.Cwd)
	code, err := w.Link.Exec(ctx, process, strings.NewReader(command.Stdin), stdout, stderr)
	if result.TimedOut = errors.Is(err, errTimedOut); err == nil {
		result.ExitCode = &code
	} else if !result.TimedOut {
		return result, explain(err)
	}
	stdout.truncated, stderr.truncated, result.Truncated = stdout.truncated || result.TimedOut, stderr.truncated || result.TimedOut, stdout.truncated || stderr.truncated
	result.Stdout, _ = w.hide(stdout)
	result.Stderr, _ = w.hide(stderr)
	return result, nil
}

// Terminal runs a command line, or with "" a login shell, on a terminal until
// either ends. The first of inputs gives its size. Nothing is hidden in screen:
// holding back what could start a secret would hold back the echo of typing.
func (w Workspace) Terminal(ctx context.Context, commandLine string, inputs <-chan tool.Input, screen io.Writer) (exitCode int, err error) {
	keys, typing := io.Pipe()
	defer func() { _ = keys.Close() }()
	go func() {
		defer func() { _ = typing.Close() }()
		for input := range inputs {
			_ = json.NewEncoder(typing).Encode(input) // fails once the terminal has ended
		}
	}()
	process := w.Base
	process.Argv, process.Env = guest.Tool(tool.Terminal, commandLine), append(slices.Clone(process.Env), "TERM=xterm-256color")
	if exitCode, err = w.Link.Exec(ctx, process, keys, screen, screen); err != nil {
		err = explain(err)
	}
	return exitCode, err
}
