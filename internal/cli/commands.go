package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
)

func jsonFlag(asJSON *bool, commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.Flags().BoolVar(asJSON, "json", false, "print JSON")
	}
}

// arity checks the arguments that a usage line names in capitals: [X] is optional, and X... repeats.
func arity(use string) cobra.PositionalArgs {
	least, most := 0, 0
	for _, word := range strings.Fields(use)[1:] {
		if strings.HasPrefix(strings.TrimPrefix(word, "["), "-") {
			break
		}
		if most++; !strings.HasPrefix(word, "[") {
			least++
		}
		if strings.Contains(word, "...") {
			return cobra.MinimumNArgs(least)
		}
	}
	if least == most {
		return cobra.ExactArgs(least)
	}
	return cobra.RangeArgs(least, most)
}

// remote returns a command that calls the configured server.
func (a *app) remote(use, short string, args cobra.PositionalArgs, action func(ctx context.Context, c *client.Client, args []string) error) *cobra.Command {
	return command(use, short, args, func(ctx context.Context, args []string) error {
		c, err := a.connect(ctx)
		if err != nil {
			return err
		}
		return action(ctx, c, args)
	})
}

// naming returns a command whose first argument names a resource.
func naming[T any](a *app, use, short string, names client.Names[T], action func(ctx context.Context, c *client.Client, id string, rest []string) error) *cobra.Command {
	return a.remote(use, short, arity(use), func(ctx context.Context, c *client.Client, args []string) error {
		id, err := requiredID(ctx, c, names, args[0])
		if err != nil {
			return err
		}
		return action(ctx, c, id, args[1:])
	})
}

func requiredID[T any](ctx context.Context, c *client.Client, names client.Names[T], ref string) (string, error) {
	if ref == "" {
		return "", fmt.Errorf("the %s's name is empty", names.Noun)
	}
	return names.ID(ctx, c, ref)
}

// acting returns a command that acts on each resource that it names, even after one fails.
func acting[T any](a *app, use, short string, names client.Names[T], act func(*client.Client, context.Context, string) error) *cobra.Command {
	return a.remote(use, short, arity(use), func(ctx context.Context, c *client.Client, refs []string) error {
		var problems []error
		for _, ref := range refs {
			id, err := requiredID(ctx, c, names, ref)
			if err == nil {
				err = act(c, ctx, id)
			}
			if err != nil && len(refs) > 1 {
				err = fmt.Errorf("%s: %w", ref, err)
			}
			problems = append(problems, err)
		}
		return errors.Join(problems...)
	})
}

// showing returns a command that prints the resource that it names.
func showing[T, Shown any](a *app, use, short string, names client.Names[T], read func(*client.Client, context.Context, string) (Shown, error)) *cobra.Command {
	var asJSON bool
	cmd := naming(a, use, short, names, func(ctx context.Context, c *client.Client, id string, _ []string) error {
		found, err := read(c, ctx, id)
		if err != nil {
			return err
		}
		return a.printRecord(asJSON, found)
	})
	jsonFlag(&asJSON, cmd)
	return cmd
}

type fetcher[T any] = func(ctx context.Context, c *client.Client, args []string) ([]T, error)

// listing returns a command that prints a table.
func listing[T any](a *app, use, short, header string, fetch fetcher[T], row func(T) []any) *cobra.Command {
	var asJSON bool
	cmd := a.remote(use, short, arity(use), func(ctx context.Context, c *client.Client, args []string) error {
		items, err := fetch(ctx, c, args)
		if err != nil {
			return err
		}
		return printList(a, asJSON, items, header, row)
	})
	jsonFlag(&asJSON, cmd)
	return cmd
}

// every fetches a whole list.
func every[T any](list func(*client.Client, context.Context) ([]T, error)) fetcher[T] {
	return func(ctx context.Context, c *client.Client, _ []string) ([]T, error) { return list(c, ctx) }
}

// within fetches a list that belongs to the resource that the first argument names.
func within[Parent, T any](names client.Names[Parent], list func(*client.Client, context.Context, string) ([]T, error)) fetcher[T] {
	return func(ctx context.Context, c *client.Client, args []string) ([]T, error) {
		id, err := requiredID(ctx, c, names, args[0])
		if err != nil {
			return nil, err
		}
		return list(c, ctx, id)
	}
}

// partsOf finds by the start of their ids the things that belong to one resource.
func partsOf[T any](noun, parentID string, list func(*client.Client, context.Context, string) ([]T, error), identify func(T) (id, name string)) client.Names[T] {
	return client.Names[T]{Noun: noun, Identify: identify, List: func(c *client.Client, ctx context.Context) ([]T, error) { return list(c, ctx, parentID) }}
}

// printValue prints whole as JSON, or else the one part that a script wants. It passes an error through.
func (a *app) printValue(asJSON bool, whole any, part string, err error) error {
	if err != nil {
		return err
	}
	if asJSON {
		return a.printJSON(whole)
	}
	_, err = fmt.Fprintln(a.stdout, part)
	return err
}

// completeNames completes the arguments and flags that name an agent, a vault and so on.
func (a *app) completeNames(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		a.completeNames(child)
	}
	for _, name := range []string{"agent", "environment", "vault"} {
		if cmd.Flags().Lookup(name) != nil {
			_ = cmd.RegisterFlagCompletionFunc(name, func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
				return a.completions(cmd.Context(), strings.ToUpper(name))
			}) // the flag is there
		}
	}
	if words := strings.Fields(cmd.Use)[1:]; len(words) > 0 && cmd.ValidArgs == nil {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 && !strings.Contains(words[0], "...") {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return a.completions(cmd.Context(), strings.Trim(words[0], "[]."))
		}
	}
}

func (a *app) completions(ctx context.Context, placeholder string) ([]string, cobra.ShellCompDirective) {
	complete := map[string]func(context.Context, *client.Client) []string{
		"AGENT": choicesOf(agents, true), "ENVIRONMENT": choicesOf(environments, true), "VAULT": choicesOf(vaults, true),
		"CONVERSATION": choicesOf(conversations, false), "SANDBOX": choicesOf(sandboxes, false),
		"TEAMMATE": choicesOf(teammates, true), "SCHEDULE": choicesOf(schedules, false), "KEY": choicesOf(apiKeys, false), "WEBHOOK": choicesOf(webhooks, false),
	}[placeholder]
	if complete == nil {
		return nil, cobra.ShellCompDirectiveDefault
	}
	c, err := a.connectIfUp(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return complete(ctx, c), cobra.ShellCompDirectiveNoFileComp
}

// choicesOf offers names, or else short ids that names describe.
func choicesOf[T any](names client.Names[T], byName bool) func(context.Context, *client.Client) []string {
	return func(ctx context.Context, c *client.Client) (choices []string) {
		all, _ := names.List(c, ctx) // a shell has nowhere to show an error
		for _, item := range all {
			if id, name := names.Identify(item); byName {
				choices = append(choices, name)
			} else {
				choices = append(choices, shortID(id)+"\t"+controls.ReplaceAllString(oneLine(name), ""))
			}
		}
		return choices
	}
}
