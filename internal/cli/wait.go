package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fountain/client"
)

func (a *app) convWait() *cobra.Command {
	var timeout time.Duration
	var asJSON bool
	cmd := a.remote("wait CONVERSATION...", "Wait for each one's latest turn, and print its reply", cobra.MinimumNArgs(1), func(ctx context.Context, c *client.Client, ids []string) error {
		waiting := ctx
		if timeout > 0 {
			var cancel context.CancelFunc
			waiting, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("still at work after %s", timeout))
			defer cancel()
		}
		var problems []error
		for _, id := range ids {
			if len(ids) > 1 && !asJSON {
				fmt.Fprintf(a.stdout, "== %s ==\n", id)
			}
			whole, err := conversations.ID(ctx, c, id)
			if err == nil {
				err = awaitRest(ctx, waiting, c, whole)
			}
			if err == nil {
				err = a.printLastReply(ctx, c, whole, asJSON)
			}
			if err != nil {
				problems = append(problems, errors.New(id+": "+err.Error())) // as text, so that the status is 1 whatever the turn's
			}
		}
		return errors.Join(problems...)
	})
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after this long, such as 10m")
	jsonFlag(&asJSON, cmd)
	return cmd
}

// awaitRest returns once a conversation has no turn that is running or waiting to.
// One that is at rest already is reported even after waiting has ended.
func awaitRest(ctx, waiting context.Context, c *client.Client, id string) error {
	busy := func() (bool, error) {
		conversation, err := c.Conversation(ctx, id)
		return conversation.Status == client.StatusPending || conversation.Status == client.StatusRunning, err
	}
	if busy, err := busy(); !busy {
		return err
	}
	// From the first event, so that an end just after that read is not missed.
	for event, err := range c.Stream(waiting, id, client.EventQuery{Streams: []string{"stage"}}) {
		if err != nil {
			return err
		}
		if !event.EndsTurn() {
			continue
		}
		if busy, err := busy(); !busy {
			return err
		}
	}
	return nil
}

func (a *app) printLastReply(ctx context.Context, c *client.Client, id string, asJSON bool) error {
	turns, err := c.Turns(ctx, id)
	if err != nil {
		return err
	}
	if len(turns) == 0 {
		return errors.New("it ended before any turn")
	}
	last := turns[len(turns)-1]
	if reply := text(last.Reply); asJSON {
		err = a.printJSONLine(struct {
			ConversationID string `json:"conversation_id"`
			client.Turn
		}{id, last})
	} else if reply != "" {
		fmt.Fprintln(a.stdout, strings.TrimSuffix(reply, "\n"))
	}
	if last.Status == client.TurnCompleted {
		return err
	}
	return &client.TurnError{State: last.Status, Reason: text(last.Failure)}
}
