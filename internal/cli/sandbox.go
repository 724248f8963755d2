package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fountain/client"
)

var sandboxes = client.Names[client.Sandbox]{
	Noun:     "sandbox",
	List:     func(c *client.Client, ctx context.Context) ([]client.Sandbox, error) { return c.Sandboxes(ctx) },
	Identify: func(s client.Sandbox) (string, string) { return s.ID, s.SpriteName },
}

func (a *app) sandboxCommand() *cobra.Command {
	var statuses []string
	list := listing(a, "list", "List sandboxes, newest first", "ID\tSTATUS\tMODE\tPROVIDER\tCONVERSATIONS\tCREATED",
		func(ctx context.Context, c *client.Client, _ []string) ([]client.Sandbox, error) {
			return c.Sandboxes(ctx, statuses...)
		},
		func(s client.Sandbox) []any {
			return []any{s.ID, s.Status, s.Mode, s.Provider, len(s.Conversations), s.InsertedAt}
		})
	list.Flags().StringSliceVar(&statuses, "status", nil, "only these statuses")
	return group("sandbox", "List and reset sandboxes", list,
		showing(a, "show SANDBOX", "Print a sandbox", sandboxes, (*client.Client).Sandbox),
		acting(a, "reset SANDBOX", "Destroy a persistent sandbox; the next prompt gets a new one", sandboxes, (*client.Client).ResetSandbox))
}

// workplace is a sandbox, and the directory where a conversation works in it.
type workplace struct{ sandboxID, cwd string }

// findWorkplace takes a conversation or a sandbox.
func findWorkplace(ctx context.Context, c *client.Client, ref string) (workplace, error) {
	var conversation client.Conversation
	id, err := conversations.ID(ctx, c, ref)
	if err == nil {
		conversation, err = c.Conversation(ctx, id)
	}
	if errors.Is(err, client.ErrNotFound) {
		if found, err := sandboxes.Find(ctx, c, ref); err == nil {
			return workplace{sandboxID: found.ID}, nil
		}
	}
	return workplace{conversation.SandboxID, text(conversation.Cwd)}, err
}

// inSandbox returns a command whose first argument is a conversation or a sandbox.
func (a *app) inSandbox(use, short string, args cobra.PositionalArgs, action func(ctx context.Context, c *client.Client, at workplace, rest []string) error) *cobra.Command {
	return a.remote(use, short, args, func(ctx context.Context, c *client.Client, args []string) error {
		at, err := findWorkplace(ctx, c, args[0])
		if err != nil {
			return err
		}
		return action(ctx, c, at, args[1:])
	})
}

func (a *app) diffCommand() *cobra.Command {
	var query client.DiffQuery
	var redacted, asJSON bool
	cmd := a.inSandbox("diff CONVERSATION", "Print an agent's work, as a patch for git apply", cobra.ExactArgs(1), func(ctx context.Context, c *client.Client, at workplace, _ []string) error {
		if query.Path == "" && strings.HasPrefix(at.cwd, checkoutsDir) {
			query.Path = at.cwd
		}
		diff, err := c.Diff(ctx, at.sandboxID, query)
		switch {
		case err != nil:
			return err
		case diff.Truncated:
			return errors.New("the patch is larger than 64 MiB: have the agent push its work, or take the files with `fountain cp`")
		case diff.Redacted && !redacted:
			return errors.New("the patch holds the value of a secret: add --reveal to get the work as it is, or --redacted to read it with the secret hidden")
		case asJSON:
			return a.printJSON(diff)
		}
		patch, err := diff.Bytes()
		if err != nil {
			return err
		}
		if len(patch) == 0 {
			fmt.Fprintln(a.stderr, "Nothing has changed.")
		}
		if _, shown := a.stdout.(terminal); !shown {
			_, err = a.stdout.Write(patch)
			return err
		}
		for line := range strings.Lines(string(patch)) {
			paint(a.stdout, map[byte]style{'+': green, '-': red, '@': cyan, 'd': bold}[line[0]], line)
		}
		return nil
	})
	flags := cmd.Flags()
	flags.StringVar(&query.Path, "path", "", "the repository, where the sandbox has several")
	flags.StringVar(&query.Ref, "ref", "", "compare with this, instead of with how the work began")
	flags.BoolVar(&query.Staged, "staged", false, "only what is staged")
	flags.BoolVar(&query.Reveal, "reveal", false, "leave secrets' values in it")
	flags.BoolVar(&redacted, "redacted", false, "print it with secrets hidden, which is then not the work")
	jsonFlag(&asJSON, cmd)
	return cmd
}

func (a *app) previewCommand() *cobra.Command {
	var ttl time.Duration
	var asJSON bool
	cmd := a.inSandbox("preview CONVERSATION [PORT]", "Print a link to what a sandbox serves", cobra.RangeArgs(1, 2), func(ctx context.Context, c *client.Client, at workplace, rest []string) (err error) {
		request := client.PreviewRequest{TTLSeconds: int(ttl.Seconds())}
		if len(rest) > 0 {
			if request.Port, err = strconv.Atoi(rest[0]); err != nil {
				return fmt.Errorf("the port must be a number, not %q", rest[0])
			}
		}
		link, err := c.PreviewLink(ctx, at.sandboxID, request)
		return a.printValue(asJSON, link, link.URL, err)
	})
	cmd.Flags().DurationVar(&ttl, "ttl", 0, "how long the link works, for whoever has it (default 12h)")
	jsonFlag(&asJSON, cmd)
	return cmd
}
