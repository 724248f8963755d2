package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fountain/client"
)

func (a *app) convCommand() *cobra.Command {
	return group("conv", "Start, follow and end conversations",
		a.convList(), a.convShow(), a.convCreate(), a.convPrompt(), a.convWait(), a.convStream(), a.convTree(),
		a.remote("answer ID REQUEST OPTION", "Answer a permission request", cobra.ExactArgs(3), func(ctx context.Context, c *client.Client, args []string) error {
			return c.Answer(ctx, args[0], args[1], args[2])
		}),
		a.convEach("interrupt", "Stop the running turn", func(c *client.Client, ctx context.Context, id string) error {
			err := c.Interrupt(ctx, id)
			if client.IsCode(err, "no_turn_running") {
				_, err = fmt.Fprintln(a.stderr, "no turn running")
			}
			return err
		}),
		a.convEach("terminate", "End conversations, and keep their transcripts", (*client.Client).Terminate),
		a.convEach("delete", "End conversations, and delete their transcripts", (*client.Client).DeleteConversation),
	)
}

// convEach returns a command that acts on every id, even after one fails.
func (a *app) convEach(verb, short string, act func(*client.Client, context.Context, string) error) *cobra.Command {
	return a.remote(verb+" ID...", short, cobra.MinimumNArgs(1), func(ctx context.Context, c *client.Client, ids []string) error {
		var problems []error
		for _, id := range ids {
			err := act(c, ctx, id)
			if err != nil && len(ids) > 1 {
				err = fmt.Errorf("%s: %w", id, err)
			}
			problems = append(problems, err)
		}
		return errors.Join(problems...)
	})
}

func (a *app) convList() *cobra.Command {
	var asJSON bool
	var agent string
	var filter client.ConversationFilter
	cmd := a.remote("list", "List conversations, the last updated first", cobra.NoArgs, func(ctx context.Context, c *client.Client, _ []string) (err error) {
		if filter.AgentID, err = agents.id(ctx, c, agent); err != nil {
			return err
		}
		all, err := c.Conversations(ctx, filter)
		if err != nil {
			return err
		}
		return printList(a, asJSON, all, "ID\tSTATUS\tTURNS\tUPDATED\tTITLE", func(c client.Conversation) []any {
			return []any{c.ID, c.Status, c.TurnCount, c.UpdatedAt.Local().Format(time.DateTime), cmp.Or(text(c.Title), text(c.FirstPrompt))}
		})
	})
	cmd.Flags().StringVar(&agent, "agent", "", "only this agent's")
	cmd.Flags().StringSliceVar(&filter.Statuses, "status", nil, "only these statuses")
	jsonFlag(&asJSON, cmd)
	return cmd
}

func (a *app) convShow() *cobra.Command {
	var asJSON bool
	cmd := a.remote("show ID", "Print a conversation and its turns", cobra.ExactArgs(1), func(ctx context.Context, c *client.Client, args []string) error {
		conversation, err := c.Conversation(ctx, args[0])
		if err != nil {
			return err
		}
		turns, err := c.Turns(ctx, args[0])
		if err != nil {
			return err
		}
		if asJSON {
			return a.printJSON(struct {
				client.Conversation
				Turns []client.Turn `json:"turns"`
			}{conversation, turns})
		}
		fmt.Fprintf(a.stdout, "id:      %s\ntitle:   %s\nstatus:  %s\nruntime: %s\nsandbox: %s (%s)\n", conversation.ID,
			text(conversation.Title), conversation.Status, conversation.Runtime, conversation.Sandbox.SpriteName, conversation.Sandbox.Status)
		for _, turn := range turns {
			fmt.Fprintf(a.stdout, "\nturn %d, %s\n> %s\n", turn.TurnNumber, turn.Status, strings.ReplaceAll(turn.Prompt, "\n", "\n> "))
			if result := strings.TrimSpace(text(turn.Reply) + "\n" + text(turn.Failure)); result != "" {
				fmt.Fprintln(a.stdout, result)
			}
		}
		return nil
	})
	jsonFlag(&asJSON, cmd)
	return cmd
}

func (a *app) convCreate() *cobra.Command {
	var asJSON bool
	var flags launchFlags
	cmd := a.remote("create AGENT [-p TEXT]", "Start a conversation, print its id, and do not wait", cobra.ExactArgs(1), func(ctx context.Context, c *client.Client, args []string) error {
		prompt, err := flags.read(a.stdin)
		if err != nil && (flags.text != "" || len(flags.images) > 0) {
			return err
		}
		agentID, err := agents.id(ctx, c, args[0])
		if err != nil {
			return err
		}
		launched, err := flags.start(ctx, c, agentID, prompt)
		if err != nil {
			return err
		}
		if asJSON {
			return a.printJSON(launched.Data)
		}
		_, err = fmt.Fprintln(a.stdout, launched.Data.ID)
		return err
	})
	flags.addTo(cmd)
	jsonFlag(&asJSON, cmd)
	return cmd
}

func (a *app) convPrompt() *cobra.Command {
	var flags promptFlags
	var noWait bool
	cmd := a.remote("prompt ID -p TEXT", "Start the next turn, and print its reply", cobra.ExactArgs(1), func(ctx context.Context, c *client.Client, args []string) error {
		prompt, err := flags.read(a.stdin)
		if err != nil {
			return err
		}
		accepted, err := c.Prompt(ctx, args[0], prompt)
		if err != nil || noWait {
			return err
		}
		return a.followTurn(ctx, c, args[0], accepted)
	})
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return once the prompt is stored")
	return cmd
}

func (a *app) convStream() *cobra.Command {
	var history bool
	cmd := a.remote("stream ID", "Print a conversation's events until a turn ends", cobra.ExactArgs(1), func(ctx context.Context, c *client.Client, args []string) (err error) {
		newest, err := newestEvent(ctx, c, args[0])
		if err != nil {
			return err
		}
		query := client.EventQuery{After: newest, Blocks: true}
		if history {
			query.After = 0
		}
		t := &transcript{app: a, conversationID: args[0]}
		defer t.endReply()
		for event, err := range c.Stream(ctx, args[0], query) {
			if err != nil {
				return err
			}
			if t.print(event); event.EndsTurn() && event.ID >= newest {
				return outcome(event.State, event.StageData().Reason)
			}
		}
		return nil
	})
	cmd.Flags().BoolVar(&history, "history", false, "start from the first event")
	return cmd
}

// newestEvent skips ahead by the stage events, which are few, before it reads the rest.
func newestEvent(ctx context.Context, c *client.Client, id string) (newest int64, err error) {
	for _, streams := range [][]string{{"stage"}, nil} {
		for more := true; more; {
			page, err := c.Events(ctx, id, client.EventQuery{After: newest, Streams: streams, Limit: 1000})
			if err != nil {
				return 0, err
			}
			if more = page.Meta.HasMore; page.Meta.NextCursor != nil {
				newest = *page.Meta.NextCursor
			}
		}
	}
	return newest, nil
}

func (a *app) convTree() *cobra.Command {
	var asJSON bool
	cmd := a.remote("tree [ID]", "List the conversations that agents started; in a sandbox, its own by default", cobra.MaximumNArgs(1), func(ctx context.Context, c *client.Client, args []string) error {
		id := cmp.Or(strings.Join(args, ""), a.getenv("FOUNTAIN_CONVERSATION_ID"))
		if id == "" {
			return errors.New("name a conversation: fountain conv tree ID")
		}
		nodes, err := c.Tree(ctx, id)
		if err != nil {
			return err
		}
		return printList(a, asJSON, nodes, "ID\tSTATUS\tPARENT\tTITLE", func(n client.TreeNode) []any {
			return []any{n.ID, n.Status, cmp.Or(text(n.ParentID), "-"), text(n.Title)}
		})
	})
	jsonFlag(&asJSON, cmd)
	return cmd
}
