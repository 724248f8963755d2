package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/conversation"
	"fountain/internal/store"
)

const embedTokenSeconds = 900

func (a *API) embedRoutes() {
	register(a, route{
		pattern: "POST /api/conversations/{id}/tokens", id: "createConversationToken", summary: "Make a short-lived token that reaches only this conversation",
		access: fullKey, status: http.StatusCreated,
	}, func(ctx context.Context, who caller, in *bodyByID[*client.TokenRequest]) (*data[client.ConversationToken], error) {
		asked := cmp.Or(in.Body, &client.TokenRequest{})
		grant, lifetime := cmp.Or(account.Grant(asked.Scope), account.GrantRead), time.Duration(cmp.Or(asked.TTLSeconds, embedTokenSeconds))*time.Second
		return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (token client.ConversationToken, err error) {
			if _, err := conversation.Get(ctx, tx.Queries, who, in.ID); err != nil {
				return token, err
			}
			key, err := a.Accounts.IssueGrant(ctx, tx, who.UserID, grant, in.ID, lifetime)
			if err != nil {
				return token, err
			}
			return client.ConversationToken{ID: key.ID, Token: key.Key, Scope: string(grant), ExpiresAt: *key.ExpiresAt}, nil
		}))
	})
}
