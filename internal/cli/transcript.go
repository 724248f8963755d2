package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"fountain/client"
)

// transcript prints events: the reply on stdout, and everything else on stderr.
type transcript struct {
	*app
	conversationID string
	// unfinished is the stream whose last line has no end yet.
	unfinished io.Writer
	// replyOpen is set while the reply on stdout lacks a final newline.
	replyOpen bool
}

func (t *transcript) write(to io.Writer, text string) {
	if text == "" {
		return
	}
	if t.unfinished != to {
		t.endLine()
	}
	io.WriteString(to, text)
	open := !strings.HasSuffix(text, "\n")
	if t.unfinished = nil; open {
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

func (t *transcript) note(format string, args ...any) {
	t.endLine()
	fmt.Fprintf(t.stderr, format+"\n", args...)
}

// endReply ends stdout with a newline, as a shell expects.
func (t *transcript) endReply() {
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
	case event.Kind == "stage" && event.Stage != "turn" && event.Stage != "request":
		stage := event.StageData()
		if detail := cmp.Or(stage.Message, stage.Reason); detail != "" && event.State != "failed" {
			t.note("▸ %s: %s (%s)", event.Stage, event.State, detail)
		} else {
			t.note("▸ %s: %s", event.Stage, event.State)
		}
	case event.Stream == "stderr", event.Stream == "stdout" && event.Stage != "turn":
		t.write(t.stderr, event.Data)
	}
	for _, block := range event.Blocks {
		t.printBlock(block)
	}
}

func (t *transcript) printBlock(block client.Block) {
	switch block.Kind {
	case "text":
		t.write(t.stdout, block.Body)
	case "thinking":
		t.write(t.stderr, block.Body)
	case "tool_use":
		t.note("[%s] %s", oneLine(block.Name), oneLine(block.Summary))
	case "tool_result":
		if block.Error {
			t.note("[failed] %s", oneLine(block.Body))
		}
	case "permission_request":
		t.note("▸ the agent asks to use %s %s", oneLine(block.Name), oneLine(block.Summary))
		for _, option := range block.Options {
			t.note("    %s: fountain conv answer %s %s %s", oneLine(option.Name), t.conversationID, shellWord(block.RequestID), shellWord(option.OptionID))
		}
	}
}

// shellWord quotes an agent's text for a command that the user will paste.
func shellWord(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// followTurn prints a turn, and returns an error unless it completes. Ctrl-C interrupts it.
func (a *app) followTurn(ctx context.Context, c *client.Client, id string, turn client.Accepted) error {
	t := &transcript{app: a, conversationID: id}
	defer t.endReply()
	var last client.Event
	for event, err := range c.FollowTurn(ctx, id, turn) {
		if ctx.Err() != nil {
			if err := c.Interrupt(context.WithoutCancel(ctx), id); err != nil && !client.IsCode(err, "no_turn_running") {
				return fmt.Errorf("the turn may still be running: %w", err)
			}
			return errInterrupted
		}
		if err != nil {
			return err
		}
		t.print(event)
		last = event
	}
	stage := last.StageData()
	return outcome(last.State, cmp.Or(stage.Reason, stage.StopReason))
}

var errInterrupted = errors.New("the turn was interrupted")

// outcome takes a turn's status, or the state of its last event.
func outcome(state, reason string) error {
	switch state {
	case "done", client.TurnCompleted:
		return nil
	case client.TurnInterrupted:
		return errInterrupted
	}
	return fmt.Errorf("the turn failed: %s", reason)
}
