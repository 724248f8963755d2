package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// asYAML lays out value as the API would encode it, in the same order.
func asYAML(value any) string {
	var document yaml.Node
	encoded, _ := json.Marshal(value) // wire types always encode
	// YAML refuses a few characters that JSON allows.
	if yaml.Unmarshal(encoded, &document) != nil {
		return string(encoded) + "\n"
	}
	unstyle(&document)
	var laidOut strings.Builder
	encoder := yaml.NewEncoder(&laidOut)
	encoder.SetIndent(2)
	_ = encoder.Encode(&document) // it has just been parsed
	return laidOut.String()
}

func unstyle(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		unstyle(child)
	}
}

// printRecord prints one resource as JSON, or for a person as YAML.
func (a *app) printRecord(asJSON bool, value any) error {
	if asJSON {
		return a.printJSON(value)
	}
	_, err := fmt.Fprint(a.stdout, asYAML(value))
	return err
}

var wholeID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// shortID is enough of an id for any command to find it by.
func shortID(id string) string {
	if wholeID.MatchString(id) {
		return id[:8]
	}
	return id
}

// printList prints items as JSON, or as a table with the tab-separated header.
// On a terminal, ids are cut short and the table is fitted to the window.
func printList[T any](a *app, asJSON bool, items []T, header string, row func(T) []any) error {
	if asJSON {
		return a.printJSON(items)
	}
	window, shown := a.stdout.(terminal)
	table := [][]string{strings.Split(header, "\t")}
	for _, item := range items {
		var cells []string
		for _, value := range row(item) {
			if cell := cellText(value, shown); shown {
				cells = append(cells, shortID(cell))
			} else {
				cells = append(cells, cell)
			}
		}
		table = append(table, cells)
	}
	widths := make([]int, len(table[0]))
	for _, cells := range table {
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	if shown {
		cols, _ := window.size()
		fit(widths, cols)
	}
	var lines []string
	for _, cells := range table {
		var line strings.Builder
		for i, cell := range cells {
			fmt.Fprintf(&line, "%-*s", widths[i]+columnGap, clip(cell, widths[i]))
		}
		lines = append(lines, strings.TrimRight(line.String(), " ")+"\n")
	}
	paint(a.stdout, bold, lines[0])
	_, err := fmt.Fprint(a.stdout, strings.Join(lines[1:], ""))
	return err
}

const columnGap = 2

// fit narrows the widest columns until all fit in cols, or none can give more.
func fit(widths []int, cols int) {
	const narrowest = 12
	excess := -columnGap - cols
	for _, width := range widths {
		excess += width + columnGap
	}
	for ; excess > 0 && slices.Max(widths) > narrowest; excess-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
}

func cellText(value any, forPerson bool) string {
	switch value := value.(type) {
	case *string:
		return cellText(text(value), forPerson)
	case *int64:
		if value != nil {
			return fmt.Sprint(*value)
		}
	case *time.Time:
		if value != nil {
			return cellText(*value, forPerson)
		}
	case time.Time:
		if forPerson && value.Year() == time.Now().Year() {
			return value.Local().Format("Jan 02 15:04")
		} else if forPerson {
			return value.Local().Format(time.DateOnly)
		}
		return value.Local().Format(time.RFC3339)
	case []string:
		return cellText(strings.Join(value, ","), forPerson)
	default:
		return cmp.Or(clip(strings.Join(strings.Fields(fmt.Sprint(value)), " "), maxCellRunes), "-")
	}
	return "-"
}

const maxCellRunes = 200

// oneLine is text on one line of at most 80 characters.
func oneLine(text string) string { return clip(strings.Join(strings.Fields(text), " "), 80) }

func clip(text string, width int) string {
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	return string([]rune(text)[:max(0, width-1)]) + "…"
}

func text(optional *string) string {
	if optional == nil {
		return ""
	}
	return *optional
}

// printJSONLine prints one of a stream of values.
func (a *app) printJSONLine(value any) error { return json.NewEncoder(a.stdout).Encode(value) }
