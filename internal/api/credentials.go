package api

import (
	"context"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/store"
)

type byProvider struct {
	Provider string `path:"provider" doc:"anthropic_api_key, claude_code_oauth_token, openai_api_key or gemini_api_key."`
}

type credentialInput struct {
	Provider string `path:"provider"`
	Body     client.InferenceCredentialInput
}

func (a *API) credentialRoutes() {
	const path = "/api/account/inference-credentials"

	register(a, route{pattern: "GET " + path, id: "listInferenceCredentials", summary: "See which model credentials are set", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[[]client.InferenceCredential], error) {
			held, err := a.Accounts.InferenceCredentials(ctx, a.Store.Read(), who.UserID)
			var list []client.InferenceCredential
			for _, provider := range account.Providers {
				list = append(list, client.InferenceCredential{Provider: provider, Set: held[provider] != ""})
			}
			return enveloped(list, err)
		})

	register(a, route{pattern: "PUT " + path + "/{provider}", id: "setInferenceCredential", summary: "Check a model credential with its provider, and store it", access: fullKey},
		func(ctx context.Context, who caller, in *credentialInput) (*data[client.InferenceCredential], error) {
			value, err := account.CleanCredential(in.Provider, in.Body.Value)
			if err == nil && (in.Body.Validate == nil || *in.Body.Validate) {
				err = a.Vendors.Check(ctx, in.Provider, value)
			}
			if err != nil {
				return nil, err
			}
			return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (client.InferenceCredential, error) {
				return client.InferenceCredential{Provider: in.Provider, Set: true}, a.Accounts.SetInferenceCredential(ctx, tx, who.UserID, in.Provider, value)
			}))
		})

	register(a, route{pattern: "DELETE " + path + "/{provider}", id: "deleteInferenceCredential", summary: "Clear a model credential", access: fullKey},
		func(ctx context.Context, who caller, in *byProvider) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error {
				return a.Accounts.DeleteInferenceCredential(ctx, tx, who.UserID, in.Provider)
			})
		})
}
