package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"fountain/client"
)

var errInterrupted = &client.TurnError{State: client.TurnInterrupted}

// followTurn prints a turn, and returns an error unless it completes. Ctrl-C stops the turn.
func (a *app) followTurn(ctx context.Context, c *client.Client, id string, turn client.Accepted) error {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	t := a.newTranscript(id)
	t.asks = a.interactive()
	defer t.endReply()
	t.wait()
	var outcome error
	for event, err := range c.FollowTurn(ctx, id, turn) {
		if ctx.Err() != nil {
			if err := c.CancelTurn(context.WithoutCancel(ctx), id, turn); err != nil {
				return fmt.Errorf("the turn may still be running: %w", err)
			}
			return errInterrupted
		}
		if err != nil {
			return fmt.Errorf("%w\nThe turn may still be running. To follow it: fountain conv stream %s", err, id)
		}
		turn.TurnID, outcome = cmp.Or(event.TurnID, turn.TurnID), event.TurnError()
		t.print(event)
		for _, block := range event.Blocks {
			if block.Kind == "permission_request" && t.asks && errors.Is(t.askPermission(ctx, c, event, block), io.EOF) {
				interrupt()
			}
		}
	}
	return outcome
}

// askPermission puts a request to the user, until it is answered here or elsewhere. Ctrl-C gives io.EOF.
func (t *transcript) askPermission(ctx context.Context, c *client.Client, asked client.Event, request client.Block) error {
	t.spinner.hide()
	defer t.wait()
	open, settle := context.WithCancel(ctx)
	defer settle()
	go func() {
		if c.AwaitSettled(open, t.conversationID, asked, request.RequestID) == nil {
			settle()
		}
	}()
	for q := (&question{prompt: "Allow? [y/n] ", fresh: true}); ; {
		answer, err := t.ask(open, q)
		if errors.Is(err, context.Canceled) && ctx.Err() == nil {
			t.note(dim, "▸ it was answered elsewhere, or timed out")
		}
		if err != nil {
			return err
		}
		option, chosen := chooseOption(request.Options, strings.ToLower(strings.TrimSpace(answer)))
		if !chosen {
			continue
		}
		if err = c.Answer(ctx, t.conversationID, request.RequestID, option.OptionID); err == nil {
			return nil
		}
		t.note(red, "%v", err)
	}
}

// chooseOption takes yes, no or an option's number.
func chooseOption(options []client.PermissionOption, answer string) (option client.PermissionOption, chosen bool) {
	number, _ := strconv.Atoi(answer)
	index := number - 1
	if isYes(answer) || answer == "n" || answer == "no" {
		index = slices.IndexFunc(options, func(o client.PermissionOption) bool { return strings.HasPrefix(o.Kind, "allow") == isYes(answer) })
	}
	if index < 0 || index >= len(options) {
		return option, false
	}
	return options[index], true
}

// awaitSandbox prints the building of a new conversation's own sandbox.
func (a *app) awaitSandbox(ctx context.Context, c *client.Client, id string) error {
	t := a.newTranscript(id)
	defer t.endReply()
	t.wait()
	for event, err := range c.Stream(ctx, id, client.EventQuery{}) {
		if err != nil {
			return err
		}
		if t.print(event); event.Stage == "provision" && event.State == "done" {
			return nil
		} else if event.Stage == "provision" && event.State == "failed" {
			return fmt.Errorf("the sandbox could not be built: %s", cmp.Or(event.StageData().Message, event.StageData().Reason))
		}
	}
	return errors.New("the conversation ended before its sandbox was ready")
}

// exitStatus is the status of a command that ran in a sandbox, passed on with no message.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// statusOf is 1, or the status of what failed in the sandbox.
func statusOf(err error) int {
	code := 1
	if status, passed := errors.AsType[exitStatus](err); passed {
		code = int(status)
	} else if turn, failed := errors.AsType[*client.TurnError](err); failed && turn.ExitCode != nil {
		code = *turn.ExitCode
	}
	if code < 1 || code > 255 {
		return 1
	}
	return code
}
