package cli

import (
	"io"
	"os"
	"regexp"

	"golang.org/x/term"
)

// controls matches escape sequences, and control characters other than layout.
var controls = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\x{80}-\x{9f}]`)

// terminal keeps an agent's text from driving the user's terminal.
type terminal struct {
	file *os.File
	// plain forbids colour and spinners.
	plain bool
}

func (t terminal) Write(text []byte) (int, error) {
	_, err := t.file.Write(controls.ReplaceAll(text, nil))
	return len(text), err
}

func (t terminal) size() (cols, rows int) {
	if cols, rows, _ = term.GetSize(int(t.file.Fd())); cols <= 0 {
		return 80, 24
	}
	return cols, rows
}

// forTerminal filters file if it is a terminal. A pipe gets the exact bytes.
func forTerminal(file *os.File) io.Writer {
	if isTerminal(file) {
		return terminal{file, os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb"}
	}
	return file
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// interactive reports whether a person is there to answer a question.
func (a *app) interactive() bool {
	_, shown := a.stderr.(terminal)
	return shown && isTerminal(a.stdin)
}

// style is the parameter of a terminal's graphic rendition.
type style string

const (
	unstyled style = ""
	bold     style = "1"
	dim      style = "2"
	red      style = "31"
	green    style = "32"
	yellow   style = "33"
	cyan     style = "36"
)

// paint writes text, in a style if to is a terminal that takes them.
func paint(to io.Writer, how style, text string) {
	if t, shown := to.(terminal); shown && !t.plain && how != unstyled {
		to, text = t.file, "\x1b["+string(how)+"m"+controls.ReplaceAllString(text, "")+"\x1b[0m"
	}
	io.WriteString(to, text)
}
