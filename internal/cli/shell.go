package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"fountain/client"
	"fountain/internal/cli/userfile"
)

func (a *app) shellCommand() *cobra.Command {
	var withStdin bool
	cmd := a.inSandbox("shell CONVERSATION [-- COMMAND...]", "Open a shell in a sandbox, or run a command there", cobra.MinimumNArgs(1),
		func(ctx context.Context, c *client.Client, at workplace, words []string) (err error) {
			if window, shown := a.stdout.(terminal); shown && isTerminal(a.stdin) {
				return a.openTerminal(ctx, c, at.sandboxID, commandLine(words), window)
			}
			command := client.Command{Command: commandLine(words), TimeoutSeconds: 3600}
			if len(words) == 0 {
				command.Command, withStdin = "sh", true
			}
			if withStdin {
				if command.Stdin, err = userfile.Text("stdin", a.stdin); err != nil {
					return err
				}
			}
			return a.exec(ctx, c, at.sandboxID, command)
		})
	cmd.Long = cmd.Short + ".\n\nOne word is a command line for the shell; several are a program and its arguments."
	cmd.Flags().BoolVar(&withStdin, "stdin", false, "away from a terminal, give the command the text on stdin")
	return cmd
}

func commandLine(words []string) string {
	if len(words) == 1 {
		return words[0]
	}
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, shellWord(word))
	}
	return strings.Join(quoted, " ")
}

func (a *app) exec(ctx context.Context, c *client.Client, sandboxID string, command client.Command) error {
	result, err := c.Exec(ctx, sandboxID, command)
	if err != nil {
		return err
	}
	io.WriteString(a.stdout, result.Stdout)
	io.WriteString(a.stderr, result.Stderr)
	if strings.Contains(result.Stdout, "[REDACTED]") {
		fmt.Fprintln(a.stderr, "▸ a secret is hidden in this output; `fountain cp` gives files as they are")
	}
	switch {
	case result.ExitCode == nil:
		return errors.New("the command was stopped after an hour")
	case result.Truncated:
		return errors.New("the output was cut at 4 MiB: write it to a file, and take that with `fountain cp`")
	case *result.ExitCode != 0:
		return exitStatus(*result.ExitCode)
	}
	return nil
}

// openTerminal hands the window to the sandbox, as ssh would.
func (a *app) openTerminal(ctx context.Context, c *client.Client, sandboxID, command string, window terminal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cols, rows := window.size()
	remote, err := c.Terminal(ctx, sandboxID, command, cols, rows)
	if err != nil {
		return err
	}
	fd := int(a.stdin.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return err
	}
	defer func() { _ = term.Restore(fd, before) }()

	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	// Show reports a connection that has failed.
	go func() {
		for range resized {
			cols, rows := window.size()
			_ = remote.Resize(ctx, cols, rows)
		}
	}()
	go func() { _, _ = io.Copy(remote, a.stdin) }()
	code, err := remote.Show(ctx, window.file)
	if err == nil && code != 0 {
		return exitStatus(code)
	}
	return err
}
