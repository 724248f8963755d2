package api

import (
	"context"
	"net/http"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/webhook"
)

var errWebhooksOff = fault.New(fault.NotFound, "webhooks_disabled", "This server sends no webhooks. Its operator can set WEBHOOKS_ENABLED.")

// registerWebhook is register for a route under /api/webhooks that exists only with webhooks on.
func registerWebhook[I, O any](a *API, r route, handler func(context.Context, caller, *I) (*O, error)) {
	r.access = fullKey
	register(a, r, func(ctx context.Context, who caller, in *I) (*O, error) {
		if !a.Config.WebhooksEnabled {
			return nil, errWebhooksOff
		}
		return handler(ctx, who, in)
	})
}

type deliveriesQuery struct {
	ID     string `path:"id"`
	Limit  int    `query:"limit" minimum:"0" doc:"50 by default, and at most 200."`
	Before string `query:"before" doc:"The id of the previous page's last delivery."`
}

type byDelivery struct {
	ID         string `path:"id"`
	DeliveryID string `path:"delivery_id"`
}

func (a *API) webhookRoutes() {
	const all, one = "/api/webhooks", "/api/webhooks/{id}"

	registerWebhook(a, route{pattern: "GET " + all, id: "listWebhooks", summary: "List webhook endpoints, newest first"},
		func(ctx context.Context, who caller, _ *none) (*data[[]client.Webhook], error) {
			return enveloped(webhook.List(ctx, a.Store.Read(), who.UserID))
		})

	registerWebhook(a, route{pattern: "POST " + all, id: "createWebhook", summary: "Register an endpoint; its secret is shown once", status: http.StatusCreated},
		func(ctx context.Context, who caller, in *body[client.WebhookInput]) (*body[client.WebhookWithSecret], error) {
			input, err := a.Webhooks.Check(ctx, in.Body)
			if err != nil {
				return nil, err
			}
			return bare(write(ctx, a, who.UserID, func(tx *store.Tx) (client.WebhookWithSecret, error) {
				return a.Webhooks.Create(ctx, tx, who.UserID, input)
			}))
		})

	registerWebhook(a, route{pattern: "GET " + one, id: "getWebhook", summary: "Read an endpoint"},
		func(ctx context.Context, who caller, in *byID) (*data[client.Webhook], error) {
			return enveloped(webhook.Get(ctx, a.Store.Read(), who.UserID, in.ID))
		})

	registerWebhook(a, route{pattern: "PATCH " + one, id: "updateWebhook", summary: "Change the fields that are sent, or pause or resume it"},
		func(ctx context.Context, who caller, in *bodyByID[client.WebhookInput]) (*data[client.Webhook], error) {
			input, err := a.Webhooks.Check(ctx, in.Body)
			if err != nil {
				return nil, err
			}
			return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (client.Webhook, error) {
				return a.Webhooks.Update(ctx, tx, who.UserID, in.ID, input)
			}))
		})

	registerWebhook(a, route{pattern: "DELETE " + one, id: "deleteWebhook", summary: "Delete an endpoint"},
		func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return a.Webhooks.Delete(ctx, tx, who.UserID, in.ID) })
		})

	registerWebhook(a, route{pattern: "POST " + one + "/rotate-secret", id: "rotateWebhookSecret", summary: "Replace its secret"},
		func(ctx context.Context, who caller, in *byID) (*body[client.WebhookWithSecret], error) {
			return bare(write(ctx, a, who.UserID, func(tx *store.Tx) (client.WebhookWithSecret, error) {
				return a.Webhooks.RotateSecret(ctx, tx, who.UserID, in.ID)
			}))
		})

	registerWebhook(a, route{pattern: "POST " + one + "/test", id: "testWebhook", summary: "Send it a webhook.test event", status: http.StatusAccepted},
		func(ctx context.Context, who caller, in *byID) (*body[client.WebhookQueued], error) {
			return bare(write(ctx, a, who.UserID, func(tx *store.Tx) (client.WebhookQueued, error) { return a.Webhooks.Test(ctx, tx, who.UserID, in.ID) }))
		})

	registerWebhook(a, route{pattern: "GET " + one + "/deliveries", id: "listWebhookDeliveries", summary: "List its attempts, newest first"},
		func(ctx context.Context, who caller, in *deliveriesQuery) (*data[[]client.WebhookDelivery], error) {
			return enveloped(webhook.Deliveries(ctx, a.Store.Read(), who.UserID, in.ID, in.Before, in.Limit))
		})

	registerWebhook(a, route{pattern: "POST " + one + "/deliveries/{delivery_id}/redeliver", id: "redeliverWebhook", summary: "Send an event again", status: http.StatusAccepted},
		func(ctx context.Context, who caller, in *byDelivery) (*body[client.WebhookQueued], error) {
			return bare(write(ctx, a, who.UserID, func(tx *store.Tx) (client.WebhookQueued, error) {
				return a.Webhooks.Redeliver(ctx, tx, who.UserID, in.ID, in.DeliveryID)
			}))
		})
}
