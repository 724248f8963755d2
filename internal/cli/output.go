package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"
)

// controls matches escape sequences, and control characters other than layout.
var controls = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\x{80}-\x{9f}]`)

// terminal keeps an agent's text from driving the user's terminal.
type terminal struct{ file *os.File }

func (t terminal) Write(text []byte) (int, error) {
	_, err := t.file.Write(controls.ReplaceAll(text, nil))
	return len(text), err
}

// forTerminal filters file if it is a terminal. A pipe gets the exact bytes.
func forTerminal(file *os.File) io.Writer {
	if isTerminal(file) {
		return terminal{file}
	}
	return file
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printList prints items as JSON, or as a table with the tab-separated header.
func printList[T any](a *app, asJSON bool, items []T, header string, row func(T) []any) error {
	if asJSON {
		return a.printJSON(items)
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	for _, item := range items {
		var cells []string
		for _, cell := range row(item) {
			cells = append(cells, oneLine(fmt.Sprint(cell)))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

const maxCellRunes = 80

func oneLine(text string) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > maxCellRunes {
		return string(runes[:maxCellRunes-1]) + "…"
	}
	return string(runes)
}

func text(optional *string) string {
	if optional == nil {
		return ""
	}
	return *optional
}
