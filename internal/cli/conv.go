package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
)

var conversations = client.Names[client.Conversation]{
	Noun: "conversation",
	List: func(c *client.Client, ctx context.Context) ([]client.Conversation, error) {
		return c.Conversations(ctx, client.ConversationFilter{})
	},
	Identify: func(c client.Conversation) (string, string) { return c.ID, text(c.Title) },
}

func (a *app) convCommand() *cobra.Command {
	var tree bool
	terminate := acting(a, "terminate CONVERSATION...", "End conversations, and keep their transcripts", conversations, func(c *client.Client, ctx context.Context, id string) error {
		if tree {
			return c.TerminateTree(ctx, id)
		}
		return c.Terminate(ctx, id)
	})
	terminate.Flags().BoolVar(&tree, "tree", false, "and all that they started")
	return group("conv", "Start, follow and end conversations",
		a.convList(), a.convShow(), a.convCreate(), a.convPrompt(), a.convWait(), a.convStream(), a.convTree(), a.convQueue(), a.convWithdraw(),
		a.convLabel(), a.convBudget(), a.convToken(), a.forkCommand(), terminate,
		naming(a, "answer CONVERSATION REQUEST OPTION", "Answer a permission request", conversations, func(ctx context.Context, c *client.Client, id string, rest []string) error {
			return c.Answer(ctx, id, rest[0], rest[1])
		}),
		acting(a, "interrupt CONVERSATION...", "Stop the running turn", conversations, func(c *client.Client, ctx context.Context, id string) error {
			err := c.Interrupt(ctx, id)
			if client.IsCode(err, "no_turn_running") {
				_, err = fmt.Fprintln(a.stderr, "no turn running")
			}
			return err
		}),
		acting(a, "delete CONVERSATION...", "End conversations, and delete their transcripts", conversations, (*client.Client).DeleteConversation),
	)
}

func (a *app) convList() *cobra.Command {
	var agent string
	var limit int
	var filter client.ConversationFilter
	cmd := listing(a, "list", "List conversations, the last updated first", "ID\tSTATUS\tTURNS\tUPDATED\tTITLE",
		func(ctx context.Context, c *client.Client, _ []string) (all []client.Conversation, err error) {
			if filter.AgentID, err = agents.ID(ctx, c, agent); err != nil {
				return nil, err
			}
			for i, label := range filter.Labels {
				if at := strings.IndexAny(label, "=:"); at >= 0 {
					filter.Labels[i] = label[:at] + ":" + label[at+1:]
				}
			}
			for all = []client.Conversation{}; ; {
				filter.Limit = min(limit-len(all), 500)
				page, err := c.ConversationPage(ctx, filter)
				if all = append(all, page.Data...); err != nil || !page.Meta.HasMore || len(all) >= limit {
					return all, err
				}
				filter.Cursor = text(page.Meta.NextCursor)
			}
		},
		func(c client.Conversation) []any {
			return []any{c.ID, c.Status, c.TurnCount, c.UpdatedAt, cmp.Or(text(c.Title), text(c.FirstPrompt))}
		})
	flags := cmd.Flags()
	flags.StringVar(&agent, "agent", "", "only this agent's")
	flags.StringSliceVar(&filter.Statuses, "status", nil, "only these statuses")
	flags.StringArrayVar(&filter.Labels, "label", nil, "only those with this `KEY=VALUE`; may be repeated")
	flags.BoolVar(&filter.RootsOnly, "roots", false, "leave out those that agents started")
	flags.IntVar(&limit, "limit", 0, "at most so many")
	return cmd
}

func (a *app) convShow() *cobra.Command {
	var asJSON bool
	cmd := naming(a, "show CONVERSATION", "Print a conversation and its turns", conversations, func(ctx context.Context, c *client.Client, id string, _ []string) error {
		conversation, err := c.Conversation(ctx, id)
		if err != nil {
			return err
		}
		turns, err := c.Turns(ctx, id)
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
		for _, key := range slices.Sorted(maps.Keys(conversation.Labels)) {
			fmt.Fprintf(a.stdout, "label:   %s=%s\n", key, conversation.Labels[key])
		}
		for _, turn := range turns {
			a.printTurn(a.stdout, turn)
		}
		return nil
	})
	jsonFlag(&asJSON, cmd)
	return cmd
}

func (a *app) printTurn(to io.Writer, turn client.Turn) {
	paint(to, dim, fmt.Sprintf("\nturn %d, %s\n", turn.TurnNumber, turn.Status))
	paint(to, bold, "> "+strings.ReplaceAll(turn.Prompt, "\n", "\n> ")+"\n")
	if result := strings.TrimSpace(text(turn.Reply) + "\n" + text(turn.Failure)); result != "" {
		fmt.Fprintln(to, result)
	}
}

func (a *app) convCreate() *cobra.Command {
	var asJSON bool
	var flags launchFlags
	cmd := a.remote("create AGENT [-p TEXT]", "Start a conversation, print its id, and do not wait", cobra.ExactArgs(1), func(ctx context.Context, c *client.Client, args []string) error {
		prompt, err := flags.readIfGiven(a.stdin)
		if err != nil {
			return err
		}
		launched, err := a.startConversation(ctx, c, &flags, args[0], prompt)
		var conversation client.Conversation
		if err == nil && asJSON {
			conversation, err = c.Conversation(ctx, launched.id)
		}
		return a.printValue(asJSON, conversation, launched.id, err)
	})
	flags.addTo(cmd)
	jsonFlag(&asJSON, cmd)
	return cmd
}

func (a *app) convPrompt() *cobra.Command {
	return prompting(a, "prompt CONVERSATION -p TEXT", "Start the next turn, and print its reply", conversations,
		func(c *client.Client, ctx context.Context, id string, prompt client.Prompt) (client.TeamMessage, error) {
			accepted, err := c.Prompt(ctx, id, prompt)
			return client.TeamMessage{Accepted: accepted, ConversationID: id}, err
		})
}

// prompting returns a command that prompts a conversation or a teammate, and follows the turn.
func prompting[T any](a *app, use, short string, names client.Names[T], send func(*client.Client, context.Context, string, client.Prompt) (client.TeamMessage, error)) *cobra.Command {
	var flags promptFlags
	var noWait, queue, steer bool
	cmd := naming(a, use, short, names, func(ctx context.Context, c *client.Client, id string, _ []string) error {
		prompt, err := flags.read(a.stdin)
		if err != nil {
			return err
		}
		prompt.Queue, prompt.Steer = queue, steer
		sent, err := client.Repeat(context.WithoutCancel(ctx), func(ctx context.Context) (client.TeamMessage, error) { return send(c, ctx, id, prompt) })
		if err != nil || noWait {
			return a.printValue(false, nil, sent.TurnID, err)
		}
		return a.followTurn(ctx, c, sent.ConversationID, sent.Accepted)
	})
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "print the turn's id once the prompt is stored")
	cmd.Flags().BoolVar(&queue, "queue", false, "wait behind a running turn instead of failing")
	cmd.Flags().BoolVar(&steer, "steer", false, "hand the text to the running turn")
	return cmd
}

func (a *app) convStream() *cobra.Command {
	var history, asJSON bool
	cmd := naming(a, "stream CONVERSATION", "Print a conversation's events until a turn ends", conversations, func(ctx context.Context, c *client.Client, id string, _ []string) error {
		page, err := c.Events(ctx, id, client.EventQuery{NewestFirst: true, Limit: 1})
		if err != nil {
			return err
		}
		query, newest := client.EventQuery{Blocks: true}, *cmp.Or(page.Meta.NextCursor, new(int64))
		if !history {
			query.After = newest
		}
		t := a.newTranscript(id)
		defer t.endReply()
		for event, err := range c.Stream(ctx, id, query) {
			if err == nil && asJSON {
				err = a.printJSONLine(event)
			} else if err == nil {
				t.print(event)
			}
			if err != nil {
				return err
			}
			if event.EndsTurn() && event.ID >= newest && !slices.Contains([]string{"withdrawn", "steered", "superseded"}, event.State) {
				return event.TurnError()
			}
		}
		return nil
	})
	cmd.Flags().BoolVar(&history, "history", false, "start from the first event")
	jsonFlag(&asJSON, cmd)
	return cmd
}

func (a *app) convTree() *cobra.Command {
	tree := within(conversations, (*client.Client).Tree)
	return listing(a, "tree [CONVERSATION]", "List those that agents started; in a sandbox, its own by default", "ID\tSTATUS\tPARENT\tTITLE",
		func(ctx context.Context, c *client.Client, args []string) ([]client.TreeNode, error) {
			if args = append(args, a.getenv("FOUNTAIN_CONVERSATION_ID")); args[0] == "" {
				return nil, errors.New("name a conversation: fountain conv tree ID")
			}
			return tree(ctx, c, args)
		},
		func(n client.TreeNode) []any { return []any{n.ID, n.Status, n.ParentID, n.Title} })
}
