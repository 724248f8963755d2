package api

import (
	"context"
	"net/http"

	"fountain/client"
	"fountain/internal/comms"
	"fountain/internal/store"
)

type phoneDelivery struct {
	ID        string `header:"X-Webhook-ID"`
	Timestamp string `header:"X-Webhook-Timestamp"`
	Signature string `header:"X-Webhook-Signature"`
	RawBody   []byte
}

func (a *API) contactRoutes() {
	const contact = oneTeammate + "/contact"

	register(a, route{pattern: "GET /api/team/comms", id: "getCommsStatus", summary: "Tell whether teammates can have email and phone", access: fullKey},
		func(context.Context, caller, *none) (*data[client.CommsStatus], error) {
			return enveloped(a.Comms.Status(), nil)
		})

	register(a, route{pattern: "POST " + contact, id: "giveContact", summary: "Buy a teammate an inbox and a number", access: fullKey, status: http.StatusCreated},
		func(ctx context.Context, who caller, in *bodyByAgent[client.ContactInput]) (*data[client.Teammate], error) {
			if err := a.Comms.Give(ctx, who.UserID, in.AgentID, in.Body.PromptFromNumber); err != nil {
				return nil, err
			}
			return enveloped(a.Team.Get(ctx, a.Store.Read(), who.UserID, in.AgentID))
		})

	register(a, route{pattern: "PATCH " + contact, id: "changeContact", summary: "Change the phone whose texts are prompts", access: fullKey},
		func(ctx context.Context, who caller, in *bodyByAgent[client.ContactInput]) (*data[client.Teammate], error) {
			return a.changeTeammate(ctx, who, in.AgentID, func(tx *store.Tx) error {
				return a.Comms.Change(ctx, tx, who.UserID, in.AgentID, in.Body.PromptFromNumber)
			})
		})

	register(a, route{pattern: "DELETE " + contact, id: "releaseContact", summary: "Give up a teammate's inbox and number", access: fullKey},
		func(ctx context.Context, who caller, in *byAgent) (*none, error) {
			return nil, a.Comms.Release(ctx, who.UserID, in.AgentID)
		})

	register(a, route{pattern: "POST /api/webhooks/agentphone", id: "receiveText", summary: "Take a signed delivery from AgentPhone", access: public},
		func(ctx context.Context, _ caller, in *phoneDelivery) (*body[comms.Receipt], error) {
			return bare(a.Comms.Receive(ctx, comms.Delivery{ID: in.ID, Timestamp: in.Timestamp, Signature: in.Signature, Body: in.RawBody}))
		})
}
