package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
	"fountain/internal/cli/userfile"
)

var agents, environments, vaults = client.AgentNames, client.EnvironmentNames, client.VaultNames

// editable is a kind of resource, as the create and edit commands see them.
type editable[T, Input any] struct {
	client.Names[T]
	create func(*client.Client, context.Context, Input) (T, error)
	update func(*client.Client, context.Context, string, Input) (T, error)
	// texts has a flag for each of these keys, with its help. Any other is set with --set.
	texts map[string]string
	// addFlags may add flags of its own, and returns what applies them.
	addFlags func(*cobra.Command) func(context.Context, *client.Client, *Input) error
}

// writing returns a command that reads an Input from its flags, and prints what write makes of it.
func (e editable[T, Input]) writing(a *app, use, short string, write func(ctx context.Context, c *client.Client, name string, input *Input) (T, error)) *cobra.Command {
	var asJSON bool
	var settings, files []string
	var applyOwn func(context.Context, *client.Client, *Input) error
	var cmd *cobra.Command
	cmd = a.remote(use, short, arity(use), func(ctx context.Context, c *client.Client, args []string) error {
		for key := range e.texts {
			if flag := cmd.Flags().Lookup(strings.ReplaceAll(key, "_", "-")); flag != nil && flag.Changed {
				settings = append(settings, key+"="+flag.Value.String())
			}
		}
		input, err := inputFrom[Input](settings, files)
		if err == nil && applyOwn != nil {
			err = applyOwn(ctx, c, input)
		}
		if err != nil {
			return err
		}
		written, err := write(ctx, c, args[0], input)
		id, _ := e.Identify(written)
		return a.printValue(asJSON, written, id, err)
	})
	for key, help := range e.texts {
		cmd.Flags().StringP(strings.ReplaceAll(key, "_", "-"), map[string]string{"prompt": "p"}[key], "", help)
	}
	cmd.Flags().StringArrayVar(&settings, "set", nil, "any field, as `KEY=VALUE`; a list or a mapping is YAML")
	cmd.Flags().StringArrayVar(&files, "set-file", nil, "any field, from a file, as `KEY=PATH`")
	if jsonFlag(&asJSON, cmd); e.addFlags != nil {
		applyOwn = e.addFlags(cmd)
	}
	return cmd
}

func inputFrom[Input any](settings, files []string) (*Input, error) {
	paths, err := pairs("--set-file", files)
	if err != nil {
		return nil, err
	}
	for key, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		content, err := userfile.Text(path, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		settings = append(settings, key+"="+content)
	}
	values, err := pairs("--set", settings)
	input := new(Input)
	for key, value := range values {
		err = errors.Join(err, userfile.Set(input, key, value))
	}
	return input, err
}

func (e editable[T, Input]) createCommand(a *app) *cobra.Command {
	return e.writing(a, "create NAME", "Make one, and print its id", func(ctx context.Context, c *client.Client, name string, input *Input) (made T, err error) {
		if err := userfile.Set(input, "name", name); err != nil {
			return made, err
		}
		return e.create(c, ctx, *input)
	})
}

func (e editable[T, Input]) editCommand(a *app) *cobra.Command {
	cmd := e.writing(a, "edit "+strings.ToUpper(e.Noun), "Change the fields that are given; --set name=NEW renames it", func(ctx context.Context, c *client.Client, name string, input *Input) (changed T, err error) {
		id, err := requiredID(ctx, c, e.Names, name)
		if err != nil {
			return changed, err
		}
		return e.update(c, ctx, id, *input)
	})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().NFlag() == 0 {
			return fmt.Errorf("say what to change; `%s --help` lists the flags", cmd.CommandPath())
		}
		return nil
	}
	return cmd
}

func (a *app) agentCommand() *cobra.Command {
	e := editable[client.Agent, client.AgentInput]{agents, (*client.Client).CreateAgent, (*client.Client).UpdateAgent, map[string]string{
		"runtime": "claude, codex, gemini, opencode, acp or shell", "model": "as provider/model", "system": "the system prompt",
		"description": "what it is for", "sandbox_mode": "ephemeral or persistent", "check_script": "runs after each turn, and can fail it",
	}, agentFlags}
	return group("agent", "Manage agents",
		listing(a, "list", "List agents", "ID\tNAME\tRUNTIME\tMODEL\tDESCRIPTION", every(agents.List),
			func(a client.Agent) []any { return []any{a.ID, a.Name, a.Runtime, a.Model, a.Description} }),
		showing(a, "show AGENT", "Print an agent", agents, (*client.Client).Agent), e.createCommand(a), e.editCommand(a),
		a.confirmed("Delete the agent %s, with its schedules and persistent sandboxes?",
			acting(a, "delete AGENT", "Delete an agent, and keep its transcripts", agents, (*client.Client).DeleteAgent)))
}

func agentFlags(cmd *cobra.Command) func(context.Context, *client.Client, *client.AgentInput) error {
	flags := cmd.Flags()
	environment := flags.String("environment", "", `its environment, or "" for none`)
	permission := flags.String("permission", "", permissionHelp)
	budget := flags.StringSlice("budget", nil, "`limits` for each conversation: tokens=N,seconds=N,conversations=N")
	return func(ctx context.Context, c *client.Client, input *client.AgentInput) error {
		badEnvironment := setReference(ctx, c, environments, flags.Changed("environment"), *environment, &input.EnvironmentID)
		policy, badPolicy := parsePolicy(*permission)
		if flags.Changed("permission") {
			input.PermissionPolicy = client.Set(policy)
		}
		limits, badBudget := parseBudget(*budget)
		if flags.Changed("budget") {
			input.Budget = client.Set(limits)
		}
		return errors.Join(badEnvironment, badPolicy, badBudget)
	}
}

// setReference gives a field the id that a flag names, or null for an empty name.
func setReference[T any](ctx context.Context, c *client.Client, names client.Names[T], given bool, name string, field *client.Optional[*string]) error {
	id, err := names.ID(ctx, c, name)
	if id != "" {
		*field = client.Set(&id)
	} else if given {
		*field = client.Set[*string](nil)
	}
	return err
}

func (a *app) envCommand() *cobra.Command {
	e := editable[client.Environment, client.EnvironmentInput]{environments, (*client.Client).CreateEnvironment, (*client.Client).UpdateEnvironment, map[string]string{
		"image": "an OCI image to build on", "setup_script": "runs once, and is cached", "start_script": "runs at every start and wake",
		"networking_type": "unrestricted or limited",
	}, nil}
	secrets := secretStore[client.Environment, client.EnvironmentSecret]{
		environments, (*client.Client).EnvironmentSecrets, (*client.Client).SetEnvironmentSecret, (*client.Client).DeleteEnvironmentSecret,
		func(s client.EnvironmentSecret) client.Secret { return s.Secret },
	}
	return group("env", "Manage environments and their secrets", append(secrets.commands(a),
		listing(a, "list", "List environments", "ID\tNAME\tNETWORK\tSECRETS\tAGENTS", every(environments.List),
			func(e client.Environment) []any {
				return []any{e.ID, e.Name, e.NetworkingType, e.SecretCount, e.AgentCount}
			}),
		showing(a, "show ENVIRONMENT", "Print an environment, and the names of its secrets", environments, secrets.withOwner), e.createCommand(a), e.editCommand(a),
		a.confirmed("Delete the environment %s, with its secrets?",
			acting(a, "delete ENVIRONMENT", "Delete an environment with its secrets", environments, (*client.Client).DeleteEnvironment)))...)
}

func (a *app) vaultCommand() *cobra.Command {
	e := editable[client.Vault, client.VaultInput]{vaults, (*client.Client).CreateVault, (*client.Client).UpdateVault, map[string]string{"description": "what it is for"}, nil}
	secrets := secretStore[client.Vault, client.VaultSecret]{
		vaults, (*client.Client).VaultSecrets, (*client.Client).SetVaultSecret, (*client.Client).DeleteVaultSecret,
		func(s client.VaultSecret) client.Secret { return s.Secret },
	}
	return group("vault", "Manage vaults and their secrets", append(secrets.commands(a),
		listing(a, "list", "List vaults", "ID\tNAME\tSECRETS\tDESCRIPTION", every(vaults.List),
			func(v client.Vault) []any { return []any{v.ID, v.Name, v.SecretCount, v.Description} }),
		showing(a, "show VAULT", "Print a vault, and the names of its secrets", vaults, secrets.withOwner), e.createCommand(a), e.editCommand(a),
		acting(a, "delete VAULT", "Delete a vault with its secrets", vaults, (*client.Client).DeleteVault))...)
}
