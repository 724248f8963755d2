package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fountain/client"
)

func (a *app) convQueue() *cobra.Command {
	return listing(a, "queue CONVERSATION", "List the prompts that wait for their turn", "TURN\tQUEUED\tPROMPT", within(conversations, (*client.Client).Queue),
		func(t client.Turn) []any { return []any{t.ID, t.InsertedAt, t.Prompt} })
}

func (a *app) convWithdraw() *cobra.Command {
	return naming(a, "withdraw CONVERSATION TURN", "Take a prompt out of the queue", conversations, func(ctx context.Context, c *client.Client, id string, rest []string) error {
		turn, err := requiredID(ctx, c, partsOf("queued prompt", id, (*client.Client).Queue, func(t client.Turn) (string, string) { return t.ID, "" }), rest[0])
		if err != nil {
			return err
		}
		return c.Withdraw(ctx, id, turn)
	})
}

func (a *app) convLabel() *cobra.Command {
	return naming(a, "label CONVERSATION KEY=VALUE...", "Set labels; KEY- removes one", conversations, func(ctx context.Context, c *client.Client, id string, changes []string) error {
		labels := map[string]*string{}
		for _, change := range changes {
			if key, value, sets := strings.Cut(change, "="); sets {
				labels[key] = &value
			} else if key, removes := strings.CutSuffix(change, "-"); removes {
				labels[key] = nil
			} else {
				return fmt.Errorf("write %[1]s=VALUE to set that label, or %[1]s- to remove it", change)
			}
		}
		_, err := c.Relabel(ctx, id, client.LabelChange{Labels: labels})
		return err
	})
}

func (a *app) convBudget() *cobra.Command {
	share := func(used, limit int64) any {
		if limit == 0 {
			return used
		}
		return fmt.Sprintf("%d/%d", used, limit)
	}
	return listing(a, "budget CONVERSATION", "Show how much of its budgets is used", "SET ON\tTOKENS\tSECONDS\tCONVERSATIONS\tEXHAUSTED", within(conversations, (*client.Client).Budgets),
		func(b client.BudgetUse) []any {
			return []any{b.ConversationID, share(b.Used.Tokens, b.Limit.Tokens), share(b.Used.Seconds, b.Limit.Seconds), share(b.Used.Conversations, b.Limit.Conversations), b.Exhausted}
		})
}

func (a *app) convToken() *cobra.Command {
	var asJSON bool
	var scope string
	var ttl time.Duration
	cmd := naming(a, "token CONVERSATION", "Print a token that lets a browser read it", conversations, func(ctx context.Context, c *client.Client, id string, _ []string) error {
		token, err := c.ConversationToken(ctx, id, client.TokenRequest{Scope: scope, TTLSeconds: int(ttl.Seconds())})
		return a.printValue(asJSON, token, token.Token, err)
	})
	cmd.Flags().StringVar(&scope, "scope", "read", "read, or prompt")
	cmd.Flags().DurationVar(&ttl, "ttl", 15*time.Minute, "how long it works")
	jsonFlag(&asJSON, cmd)
	return cmd
}

func (a *app) forkCommand() *cobra.Command {
	var asJSON bool
	var flags promptFlags
	var fork client.Fork
	cmd := naming(a, "fork CONVERSATION [-p TEXT]", "Copy an idle conversation, disk and all, and print the new id", conversations, func(ctx context.Context, c *client.Client, id string, _ []string) error {
		prompt, err := flags.readIfGiven(a.stdin)
		if err != nil {
			return err
		}
		fork.Prompt, fork.Images = prompt.Prompt, prompt.Images
		forked, err := client.Repeat(ctx, func(ctx context.Context) (client.Launched, error) { return c.Fork(ctx, id, fork) })
		return a.printValue(asJSON, forked.Data, forked.Data.ID, err)
	})
	flags.addTo(cmd)
	cmd.Flags().StringVar(&fork.Title, "title", "", "the copy's title")
	cmd.Flags().BoolVar(&fork.Queue, "queue", false, "at the sandbox cap, wait for room instead of failing")
	jsonFlag(&asJSON, cmd)
	return cmd
}
