package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"fountain/client"
)

var layerNames = client.Names[client.Layer]{Noun: "layer", List: (*client.Client).Layers, Identify: func(l client.Layer) (string, string) { return l.ID, "" }}

func (a *app) layerCommand() *cobra.Command {
	return group("layer", "List and drop the cached layers of environments", a.layerListCommand(), a.layerDropCommand())
}

func (a *app) layerListCommand() *cobra.Command {
	var asJSON bool
	var environment string
	cmd := a.remote("list", "List cached layers", cobra.NoArgs, func(ctx context.Context, c *client.Client, _ []string) error {
		id, err := environments.ID(ctx, c, environment)
		if err != nil {
			return err
		}
		var layers []client.Layer
		if id == "" {
			layers, err = c.Layers(ctx)
		} else {
			layers, err = c.EnvironmentLayers(ctx, id)
		}
		if err != nil {
			return err
		}
		all, err := c.Environments(ctx)
		if err != nil {
			return err
		}
		names := map[string]string{}
		for _, e := range all {
			names[e.ID] = e.Name
		}
		return printList(a, asJSON, layers, "ID\tENVIRONMENT\tKIND\tSTATUS\tSIZE\tEXPIRES", func(l client.Layer) []any {
			return []any{l.ID, names[text(l.EnvironmentID)], l.Kind, l.Status, fmt.Sprintf("%.1f MB", float64(l.SizeBytes)/1e6), l.ExpiresAt}
		})
	})
	cmd.Flags().StringVar(&environment, "environment", "", "only this environment's")
	jsonFlag(&asJSON, cmd)
	return cmd
}

func (a *app) layerDropCommand() *cobra.Command {
	var environment string
	cmd := a.remote("drop [ID]", "Drop a layer and those built on it, so that the next launch builds them afresh", cobra.MaximumNArgs(1),
		func(ctx context.Context, c *client.Client, args []string) error {
			if (environment == "") == (len(args) == 0) {
				return errors.New("name either a layer's id or --environment NAME")
			}
			if environment == "" {
				id, err := layerNames.ID(ctx, c, args[0])
				if err != nil {
					return err
				}
				return c.DropLayer(ctx, id)
			}
			id, err := environments.ID(ctx, c, environment)
			if err != nil {
				return err
			}
			return c.DropEnvironmentLayers(ctx, id)
		})
	cmd.Flags().StringVar(&environment, "environment", "", "drop all of this environment's")
	return cmd
}
