package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"fountain/internal/cli/userfile"
)

// newlineMark stands for a pasted line end, so that a paste is one answer.
const newlineMark = "␤"

// keyboard is a terminal as the line editor reads and writes it.
type keyboard struct {
	io.Writer
	fd int
	// ctx ends the read that is under way.
	ctx     context.Context
	pasting bool
	pending []byte
}

func (k *keyboard) ready(microseconds int64) bool {
	var files unix.FdSet
	files.Set(k.fd)
	timeout := unix.NsecToTimeval(microseconds * 1000)
	n, _ := unix.Select(k.fd+1, &files, nil, nil, &timeout) // a signal makes it return early
	return n > 0
}

func (k *keyboard) Read(p []byte) (int, error) {
	for len(k.pending) == 0 {
		if k.ctx.Err() != nil {
			return 0, context.Cause(k.ctx)
		}
		if !k.ready(50_000) {
			continue
		}
		typed := make([]byte, 64<<10)
		n, err := unix.Read(k.fd, typed)
		if n <= 0 {
			return 0, cmp.Or(err, io.EOF)
		}
		for i, key := range typed[:n] {
			k.pending = append(k.pending, key)
			switch recent := string(typed[max(0, i-5) : i+1]); {
			case recent == "\x1b[200~", recent == "\x1b[201~":
				k.pasting = recent == "\x1b[200~"
			case k.pasting && (key == '\r' || key == '\n'):
				k.pending = append(k.pending[:len(k.pending)-1], newlineMark...)
			}
		}
	}
	n := copy(p, k.pending)
	k.pending = k.pending[n:]
	return n, nil
}

// question is one line to read.
type question struct {
	prompt string
	hidden bool
	// fresh drops what was typed before it was asked.
	fresh   bool
	history term.History
}

// ask reads a line: with editing on a terminal, where Ctrl-C and Ctrl-D give
// io.EOF, and otherwise from whatever stdin is.
func (a *app) ask(ctx context.Context, q *question) (string, error) {
	if !a.interactive() {
		if a.piped == nil {
			a.piped = bufio.NewReader(a.stdin)
		}
		line, err := a.piped.ReadString('\n')
		if line != "" {
			err = nil
		}
		return strings.TrimRight(line, "\r\n"), err
	}
	window := a.stderr.(terminal)
	keys := &keyboard{Writer: window.file, fd: int(a.stdin.Fd()), ctx: ctx}
	before, err := term.MakeRaw(keys.fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(keys.fd, before) }()
	for q.fresh && keys.ready(0) {
		if n, _ := unix.Read(keys.fd, make([]byte, 4096)); n <= 0 {
			break
		}
	}
	editor := term.NewTerminal(keys, q.prompt)
	_ = editor.SetSize(window.size()) // nothing is drawn yet
	if q.history == nil {
		q.history = editor.History
	}
	editor.History = q.history
	editor.SetBracketedPasteMode(true)
	defer editor.SetBracketedPasteMode(false)
	var line string
	if q.hidden {
		line, err = editor.ReadPassword(q.prompt)
	} else {
		line, err = editor.ReadLine()
	}
	if errors.Is(err, term.ErrPasteIndicator) {
		err = nil
	} else if err != nil {
		io.WriteString(keys, "\r\n")
	}
	return strings.ReplaceAll(line, newlineMark, "\n"), err
}

// readSecret takes a value from a hidden prompt, or all of stdin less its last line end.
func (a *app) readSecret(ctx context.Context, name string) (value string, err error) {
	if a.interactive() {
		value, err = a.ask(ctx, &question{prompt: name + ": ", hidden: true})
	} else {
		value, err = userfile.Text("stdin", a.stdin)
	}
	if value = strings.TrimSuffix(value, "\n"); value == "" && (err == nil || errors.Is(err, io.EOF)) {
		return "", fmt.Errorf("no value was given for %s: type it when asked, or pipe it in", name)
	}
	return value, err
}

func (a *app) readDotEnv(path string) ([]userfile.Variable, error) {
	if path == "-" {
		return userfile.DotEnv("stdin", a.stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return userfile.DotEnv(path, file)
}

// confirmed makes a command ask first, unless it is given --yes. %s in what is its first argument.
func (a *app) confirmed(what string, cmd *cobra.Command) *cobra.Command {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if *yes {
			return nil
		}
		answer, _ := a.ask(cmd.Context(), &question{prompt: fmt.Sprintf(what, args[0]) + " [y/N] "}) // no answer is a no
		if !isYes(answer) {
			return errors.New("nothing was done: answer y, or add --yes")
		}
		return nil
	}
	return cmd
}

func isYes(answer string) bool {
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

// pairs reads a flag's KEY=VALUE arguments.
func pairs(flag string, given []string) (values map[string]string, err error) {
	for _, pair := range given {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return nil, fmt.Errorf("%s takes KEY=VALUE", flag)
		}
		if values == nil {
			values = map[string]string{}
		}
		values[key] = value
	}
	return values, nil
}
