package cli

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
)

// kind is agents, environments or vaults, as the commands see them.
type kind[T any] struct {
	noun     string
	list     func(*client.Client, context.Context) ([]T, error)
	identify func(T) (id, name string)
	header   string
	row      func(T) []any
}

var agents = kind[client.Agent]{
	noun: "agent",
	list: func(c *client.Client, ctx context.Context) ([]client.Agent, error) {
		return c.Agents(ctx, client.AgentFilter{})
	},
	identify: func(a client.Agent) (string, string) { return a.ID, a.Name },
	header:   "ID\tNAME\tRUNTIME\tMODEL\tDESCRIPTION",
	row:      func(a client.Agent) []any { return []any{a.ID, a.Name, a.Runtime, a.Model, a.Description} },
}

var environments = kind[client.Environment]{
	noun:     "environment",
	list:     (*client.Client).Environments,
	identify: func(e client.Environment) (string, string) { return e.ID, e.Name },
	header:   "ID\tNAME\tNETWORK\tSECRETS\tAGENTS",
	row: func(e client.Environment) []any {
		return []any{e.ID, e.Name, e.NetworkingType, e.SecretCount, e.AgentCount}
	},
}

var vaults = kind[client.Vault]{
	noun:     "vault",
	list:     (*client.Client).Vaults,
	identify: func(v client.Vault) (string, string) { return v.ID, v.Name },
	header:   "ID\tNAME\tSECRETS\tDESCRIPTION",
	row:      func(v client.Vault) []any { return []any{v.ID, v.Name, v.SecretCount, v.Description} },
}

var idPattern = regexp.MustCompile(`^[0-9a-f-]{36}$`)

// find returns the one with an id or an exact name.
func (k kind[T]) find(ctx context.Context, c *client.Client, idOrName string) (found T, err error) {
	all, err := k.list(c, ctx)
	if err != nil {
		return found, err
	}
	var names []string
	for _, item := range all {
		id, name := k.identify(item)
		if id == idOrName || name == idOrName {
			return item, nil
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return found, fmt.Errorf("no %s is named %q; this account has none", k.noun, idOrName)
	}
	return found, fmt.Errorf("no %s is named %q; there are: %s", k.noun, idOrName, oneLine(strings.Join(names, ", ")))
}

// id turns a name into an id, and passes an id or "" through.
func (k kind[T]) id(ctx context.Context, c *client.Client, idOrName string) (string, error) {
	if idOrName == "" || idPattern.MatchString(idOrName) {
		return idOrName, nil
	}
	found, err := k.find(ctx, c, idOrName)
	id, _ := k.identify(found)
	return id, err
}

func (k kind[T]) commands(a *app) []*cobra.Command {
	var asJSON bool
	list := a.remote("list", "List "+k.noun+"s", cobra.NoArgs, func(ctx context.Context, c *client.Client, _ []string) error {
		all, err := k.list(c, ctx)
		if err != nil {
			return err
		}
		return printList(a, asJSON, all, k.header, k.row)
	})
	show := a.remote("show NAME", "Print one "+k.noun+" as JSON", cobra.ExactArgs(1), func(ctx context.Context, c *client.Client, args []string) error {
		found, err := k.find(ctx, c, args[0])
		if err != nil {
			return err
		}
		return a.printJSON(found)
	})
	jsonFlag(&asJSON, list, show)
	return []*cobra.Command{list, show}
}

func jsonFlag(asJSON *bool, commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.Flags().BoolVar(asJSON, "json", false, "print JSON")
	}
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

func (a *app) agentCommand() *cobra.Command {
	return group("agent", "Read agents", agents.commands(a)...)
}

func (a *app) envCommand() *cobra.Command {
	return group("env", "Read environments", environments.commands(a)...)
}

func (a *app) vaultCommand() *cobra.Command {
	return group("vault", "Read vaults", vaults.commands(a)...)
}
