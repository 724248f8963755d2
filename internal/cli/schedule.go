package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"fountain/client"
)

var schedules = client.Names[client.Schedule]{
	Noun:     "schedule",
	List:     func(c *client.Client, ctx context.Context) ([]client.Schedule, error) { return c.Schedules(ctx, "") },
	Identify: func(s client.Schedule) (string, string) { return s.ID, text(s.Name) },
}

// onSchedule finds the teammate that a schedule's routes are under.
func onSchedule[T any](call func(c *client.Client, ctx context.Context, agentID, id string) (T, error)) func(*client.Client, context.Context, string) (T, error) {
	return func(c *client.Client, ctx context.Context, id string) (answer T, err error) {
		found, err := schedules.Find(ctx, c, id)
		if err != nil {
			return answer, err
		}
		return call(c, ctx, found.AgentID, id)
	}
}

func (a *app) scheduleCommand() *cobra.Command {
	e := editable[client.Schedule, client.ScheduleInput]{Names: schedules, addFlags: scheduleFlags, texts: map[string]string{
		"cron": `five fields, such as "0 9 * * mon-fri", or @daily`, "prompt": "what to ask each time", "name": "its name", "timezone": "an IANA name; UTC by default",
	}}
	e.update = func(c *client.Client, ctx context.Context, id string, input client.ScheduleInput) (client.Schedule, error) {
		return onSchedule(func(c *client.Client, ctx context.Context, agentID, id string) (client.Schedule, error) {
			return c.UpdateSchedule(ctx, agentID, id, input)
		})(c, ctx, id)
	}
	create := e.writing(a, "create TEAMMATE --cron TIMES -p TEXT", "Prompt a teammate at set times", func(ctx context.Context, c *client.Client, mate string, input *client.ScheduleInput) (client.Schedule, error) {
		agentID, err := requiredID(ctx, c, teammates, mate)
		if err != nil {
			return client.Schedule{}, err
		}
		return c.CreateSchedule(ctx, agentID, *input)
	})
	list := listing(a, "list [TEAMMATE]", "List schedules", "ID\tNAME\tCRON\tNEXT\tLAST ERROR", func(ctx context.Context, c *client.Client, args []string) ([]client.Schedule, error) {
		if len(args) == 0 {
			return schedules.List(c, ctx)
		}
		return within(teammates, (*client.Client).Schedules)(ctx, c, args)
	}, func(s client.Schedule) []any {
		if !s.Enabled {
			return []any{s.ID, s.Name, s.Cron, "paused", s.LastError}
		}
		return []any{s.ID, s.Name, s.Cron, s.NextRunAt, s.LastError}
	})
	return group("schedule", "Manage teammates' schedules", create, list, e.editCommand(a),
		showing(a, "show SCHEDULE", "Print a schedule", schedules, onSchedule((*client.Client).Schedule)),
		acting(a, "run SCHEDULE", "Run it now, and print the conversation's id", schedules, func(c *client.Client, ctx context.Context, id string) error {
			sent, err := onSchedule((*client.Client).RunSchedule)(c, ctx, id)
			return a.printValue(false, nil, sent.ConversationID, err)
		}),
		acting(a, "delete SCHEDULE", "Delete a schedule", schedules, func(c *client.Client, ctx context.Context, id string) error {
			found, err := schedules.Find(ctx, c, id)
			if err != nil {
				return err
			}
			return c.DeleteSchedule(ctx, found.AgentID, id)
		}))
}

func scheduleFlags(cmd *cobra.Command) func(context.Context, *client.Client, *client.ScheduleInput) error {
	flags := cmd.Flags()
	oneOff := flags.Bool("one-off", false, "run in a new conversation each time, not in the thread")
	enabled := flags.Bool("enabled", true, "--enabled=false pauses it")
	environment := flags.String("environment", "", "for one-off runs; by default the teammate's")
	vault := flags.String("vault", "", "for one-off runs; by default the teammate's")
	return func(ctx context.Context, c *client.Client, input *client.ScheduleInput) error {
		if flags.Changed("one-off") {
			input.OneOff = client.Set(*oneOff)
		}
		if flags.Changed("enabled") {
			input.Enabled = client.Set(*enabled)
		}
		return errors.Join(
			setReference(ctx, c, environments, flags.Changed("environment"), *environment, &input.EnvironmentID),
			setReference(ctx, c, vaults, flags.Changed("vault"), *vault, &input.VaultID))
	}
}
