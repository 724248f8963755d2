package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"fountain/client"
)

var webhooks = client.Names[client.Webhook]{Noun: "webhook", List: (*client.Client).Webhooks, Identify: func(w client.Webhook) (string, string) { return w.ID, w.URL }}

func (a *app) webhooksCommand() *cobra.Command {
	setStatus := func(status string) func(*client.Client, context.Context, string) error {
		return func(c *client.Client, ctx context.Context, id string) error {
			_, err := c.UpdateWebhook(ctx, id, client.WebhookInput{Status: client.Set(status)})
			return err
		}
	}
	limit := 100
	deliveriesOf := func(c *client.Client, ctx context.Context, id string) ([]client.WebhookDelivery, error) {
		return c.WebhookDeliveries(ctx, id, limit)
	}
	deliveries := listing(a, "deliveries WEBHOOK", "List its latest attempts", "ID\tTIME\tEVENT\tTRY\tSTATUS\tERROR", within(webhooks, deliveriesOf),
		func(d client.WebhookDelivery) []any {
			return []any{d.ID, d.InsertedAt, d.EventType, d.Attempt, d.StatusCode, d.Error}
		})
	deliveries.Flags().IntVar(&limit, "limit", 20, "how many")
	redeliver := naming(a, "redeliver WEBHOOK DELIVERY", "Send a delivery's event again", webhooks, func(ctx context.Context, c *client.Client, id string, rest []string) error {
		limit = 100
		delivery, err := partsOf("delivery", id, deliveriesOf, func(d client.WebhookDelivery) (string, string) { return d.ID, "" }).ID(ctx, c, rest[0])
		if err == nil {
			_, err = c.RedeliverWebhook(ctx, id, delivery)
		}
		return err
	})
	return group("webhooks", "Manage the endpoints that are told of events", a.webhookCreate(), deliveries, redeliver,
		listing(a, "list", "List endpoints", "ID\tSTATUS\tURL\tEVENTS", every(webhooks.List),
			func(w client.Webhook) []any { return []any{w.ID, w.Status, w.URL, w.EventTypes} }),
		showing(a, "show WEBHOOK", "Print an endpoint", webhooks, (*client.Client).Webhook),
		acting(a, "pause WEBHOOK", "Stop sending to it", webhooks, setStatus(client.WebhookDisabled)),
		acting(a, "resume WEBHOOK", "Send to it again", webhooks, setStatus(client.WebhookActive)),
		acting(a, "test WEBHOOK", "Send it a test event", webhooks, func(c *client.Client, ctx context.Context, id string) error {
			_, err := c.TestWebhook(ctx, id)
			return err
		}),
		a.confirmed("Delete the webhook %s?", acting(a, "delete WEBHOOK", "Delete it with its deliveries", webhooks, (*client.Client).DeleteWebhook)),
		a.confirmed("Replace the secret of %s? The old one stops at once.",
			acting(a, "rotate-secret WEBHOOK", "Give it a new signing secret, and print that", webhooks, func(c *client.Client, ctx context.Context, id string) error {
				rotated, err := c.RotateWebhookSecret(ctx, id)
				return a.printValue(false, nil, rotated.Secret, err)
			})))
}

func (a *app) webhookCreate() *cobra.Command {
	var asJSON bool
	var description string
	var events []string
	cmd := a.remote("create URL", "Register an endpoint, and print its signing secret", cobra.ExactArgs(1), func(ctx context.Context, c *client.Client, args []string) error {
		made, err := c.CreateWebhook(ctx, client.WebhookInput{
			URL: client.Set(args[0]), Description: client.Optional[string]{Value: description, Present: description != ""},
			EventTypes: client.Optional[[]string]{Value: events, Present: len(events) > 0},
		})
		return a.printValue(asJSON, made, fmt.Sprintf("id:     %s\nsecret: %s", made.Data.ID, made.Secret), err)
	})
	cmd.Flags().StringVar(&description, "description", "", "what it is for")
	cmd.Flags().StringSliceVar(&events, "event", nil, "a `type`, such as conversation.turn.*; may be repeated")
	jsonFlag(&asJSON, cmd)
	return cmd
}
