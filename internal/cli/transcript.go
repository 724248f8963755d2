package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"fountain/client"
)

// transcript prints events: the reply on stdout, and everything else on stderr.
type transcript struct {
	*app
	conversationID string
	// asks is set when permission requests are put to the user, and so need no instructions.
	asks    bool
	spinner *spinner
	// doing is the spinner's label.
	doing string
	// unfinished is the stream whose last line has no end yet, and voice is that line's style.
	unfinished io.Writer
	voice      style
	// replyOpen is set while the reply on stdout lacks a final newline.
	replyOpen bool
}

func (a *app) newTranscript(conversationID string) *transcript {
	return &transcript{app: a, conversationID: conversationID, spinner: newSpinner(a.stderr), doing: "waiting"}
}

func (t *transcript) write(to io.Writer, how style, text string) {
	if text == "" {
		return
	}
	t.spinner.hide()
	if t.unfinished != to || t.voice != how {
		t.endLine()
	}
	paint(to, how, text)
	open := !strings.HasSuffix(text, "\n")
	if t.unfinished, t.voice = nil, how; open {
		t.unfinished = to
	}
	if to == t.stdout {
		t.replyOpen = open
	}
}

// endLine keeps the two streams apart on a terminal. It adds nothing to stdout,
// which holds the reply alone.
func (t *transcript) endLine() {
	if t.unfinished != nil {
		fmt.Fprintln(t.stderr)
	}
	t.unfinished = nil
}

func (t *transcript) note(how style, format string, args ...any) {
	t.spinner.hide()
	t.endLine()
	paint(t.stderr, how, fmt.Sprintf(format, args...)+"\n")
}

// brief is a note that is cut to one line of the window.
func (t *transcript) brief(how style, line string) {
	cols := maxCellRunes
	if window, shown := t.stderr.(terminal); shown {
		cols, _ = window.size()
	}
	t.note(how, "%s", clip(strings.Join(strings.Fields(line), " "), cols-1))
}

// wait shows the spinner, unless a line is unfinished.
func (t *transcript) wait() {
	if t.unfinished == nil {
		t.spinner.show(t.doing)
	}
}

// endReply ends stdout with a newline, as a shell expects.
func (t *transcript) endReply() {
	t.spinner.hide()
	if _, shown := t.stdout.(terminal); t.replyOpen && (!shown || t.unfinished == t.stdout) {
		fmt.Fprintln(t.stdout)
		if t.unfinished == t.stdout {
			t.unfinished = nil
		}
	}
	t.replyOpen = false
	t.endLine()
}

func (t *transcript) print(event client.Event) {
	switch {
	case event.EndsTurn():
		t.endReply()
		return
	case event.Kind == "stage":
		t.printStage(event)
	case event.Stream == "stderr" && event.Stage == "turn":
		t.write(t.stderr, red, event.Data)
	case event.Stream == "stderr", event.Stream == "stdout" && event.Stage != "turn":
		t.write(t.stderr, dim, event.Data)
	}
	for _, block := range event.Blocks {
		t.printBlock(block)
	}
	t.wait()
}

func (t *transcript) printStage(event client.Event) {
	stage := event.StageData()
	line := fmt.Sprintf("▸ %s: %s", event.Stage, event.State)
	if event.State == "started" {
		t.doing = cmp.Or(map[string]string{"turn": "working", "request": "working", "queue": "queued"}[event.Stage], event.Stage)
	}
	switch detail := cmp.Or(stage.Message, stage.Reason); {
	case event.Stage == "turn", event.Stage == "request":
	case event.State == "failed":
		t.note(red, "%s", line)
	case detail != "":
		t.note(dim, "%s (%s)", line, detail)
	case t.spinner == nil:
		t.note(dim, "%s", line)
	case event.DurationMS != nil && *event.DurationMS >= 100:
		t.note(dim, "%s in %.1fs", line, float64(*event.DurationMS)/1000)
	case event.State != "started":
		t.note(dim, "%s", line)
	}
}

func (t *transcript) printBlock(block client.Block) {
	switch block.Kind {
	case "text":
		t.write(t.stdout, unstyled, block.Body)
	case "thinking":
		t.write(t.stderr, dim, block.Body)
	case "tool_use":
		t.brief(cyan, "["+block.Name+"] "+detailOf(block))
	case "tool_result":
		if block.Error {
			t.brief(red, "[failed] "+block.Body)
		}
	case "permission_request":
		// Whole, and with no carriage return to hide a part of it.
		t.note(yellow, "▸ the agent asks to use: %s", strings.TrimSpace(strings.ReplaceAll(block.Name+"\n  "+detailOf(block), "\r", " ")))
		for i, option := range block.Options {
			if t.asks {
				t.note(unstyled, "  %d. %s", i+1, oneLine(option.Name))
			} else {
				t.note(unstyled, "    %s: fountain conv answer %s %s %s", oneLine(option.Name), t.conversationID, shellWord(block.RequestID), shellWord(option.OptionID))
			}
		}
	}
}

// detailOf is a tool call's summary, unless that only repeats its name.
func detailOf(call client.Block) string {
	command, isCommand := strings.CutPrefix(call.Summary, "command=")
	if strings.Contains(call.Name, call.Summary) || (isCommand && strings.HasPrefix(command, call.Name[:min(len(call.Name), 30)])) {
		return ""
	}
	return call.Summary
}

// shellWord quotes text for a shell.
func shellWord(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
