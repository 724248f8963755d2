package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
)

// teammates knows each by its own name, and by its agent's.
var teammates = client.Names[client.Teammate]{Noun: "teammate", List: underBothNames, Identify: func(t client.Teammate) (string, string) { return t.AgentID, t.Name }}

func underBothNames(c *client.Client, ctx context.Context) ([]client.Teammate, error) {
	team, err := c.Team(ctx)
	for _, mate := range team {
		if !strings.EqualFold(mate.Name, mate.Agent.Name) {
			mate.Name = mate.Agent.Name
			team = append(team, mate)
		}
	}
	return team, err
}

func (a *app) teamCommand() *cobra.Command {
	return group("team", "Manage teammates: agents whose thread and machine last", a.teamAdd(), a.teamMessage(),
		listing(a, "list", "List teammates", "ID\tNAME\tAGENT\tPRESENCE\tLATEST", every((*client.Client).Team), func(t client.Teammate) []any {
			return []any{t.AgentID, t.Name, t.Agent.Name, t.Presence.State, cmp.Or(t.Preview, &client.Preview{}).Text}
		}),
		showing(a, "show TEAMMATE", "Print a teammate", teammates, (*client.Client).Teammate),
		listing(a, "history TEAMMATE", "List its threads, newest first", "ID\tSTATUS\tTURNS\tUPDATED\tCURRENT", within(teammates, (*client.Client).Threads),
			func(t client.Thread) []any { return []any{t.ID, t.Status, t.TurnCount, t.UpdatedAt, t.Current} }),
		naming(a, "rename TEAMMATE NAME", "Rename it", teammates, func(ctx context.Context, c *client.Client, id string, rest []string) error {
			_, err := c.RenameTeammate(ctx, id, rest[0])
			return err
		}),
		naming(a, "fresh TEAMMATE", "Start a new thread, with a blank memory, on the same machine", teammates, func(ctx context.Context, c *client.Client, id string, _ []string) error {
			mate, err := c.StartOver(ctx, id)
			return a.printValue(false, nil, mate.Conversation.ID, err)
		}),
		a.confirmed("Remove %s, with its machine and schedules?",
			acting(a, "remove TEAMMATE", "End its thread, machine and schedules; transcripts stay", teammates, (*client.Client).RemoveTeammate)))
}

func (a *app) teamAdd() *cobra.Command {
	var asJSON bool
	var name, environment, vault string
	cmd := naming(a, "add AGENT", "Put an agent on the team, and print its thread's id", agents, func(ctx context.Context, c *client.Client, id string, _ []string) error {
		environmentID, badEnvironment := environments.ID(ctx, c, environment)
		vaultID, badVault := vaults.ID(ctx, c, vault)
		if err := errors.Join(badEnvironment, badVault); err != nil {
			return err
		}
		mate, err := c.AddTeammate(ctx, client.NewTeammate{AgentID: id, Name: name, EnvironmentID: environmentID, VaultID: vaultID})
		return a.printValue(asJSON, mate, mate.Conversation.ID, err)
	})
	cmd.Flags().StringVar(&name, "name", "", "by default, the agent's")
	cmd.Flags().StringVar(&environment, "environment", "", "an environment in place of the agent's own")
	cmd.Flags().StringVar(&vault, "vault", "", "a vault whose secrets it gets")
	jsonFlag(&asJSON, cmd)
	return cmd
}

func (a *app) teamMessage() *cobra.Command {
	return prompting(a, "message TEAMMATE -p TEXT", "Prompt a teammate, and print its reply", teammates, (*client.Client).MessageTeammate)
}
