package api

import (
	"context"
	"mime"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"fountain/client"
	"fountain/internal/agent"
	"fountain/internal/fault"
	"fountain/internal/picture"
	"fountain/internal/store"
)

type avatarUpload struct {
	ID          string `path:"id"`
	ContentType string `header:"Content-Type" doc:"The image's type; or application/json, for a body of {data, media_type} with data in base64."`
	RawBody     []byte `contentType:"image/*"`
}

func (in *avatarUpload) image() (mediaType string, image []byte, err error) {
	if declared, _, _ := mime.ParseMediaType(in.ContentType); declared != "application/json" {
		return in.ContentType, in.RawBody, nil
	}
	var encoded client.Image
	if err := decodeJSON(in.RawBody, &encoded); err != nil {
		return "", nil, fault.New(fault.BadRequest, "bad_request", "The body must be a JSON object with the strings data and media_type.")
	}
	if image, err = picture.Decode(encoded.Data); err != nil {
		return "", nil, fault.New(fault.Invalid, "invalid_base64", "data is not base64.")
	}
	return encoded.MediaType, image, nil
}

func (a *API) avatarRoutes() {
	const path = "/api/agents/{id}/avatar"

	register(a, route{pattern: "GET " + path, id: "getAvatar", summary: "Read an agent's avatar", access: anyKey, produces: "image/*"},
		func(ctx context.Context, who caller, in *byID) (*huma.StreamResponse, error) {
			mediaType, image, err := a.Agents.Avatar(ctx, a.Store.Read(), who.UserID, in.ID)
			if err != nil {
				return nil, err
			}
			return streamed(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", mediaType)
				w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
				w.Write(image)
			})
		})

	register(a, route{
		pattern: "PUT " + path, id: "setAvatar", summary: "Give an agent a PNG, JPEG, GIF or WebP avatar of up to 5 MiB", access: fullKey,
		maxBody: 2 * agent.MaxAvatarBytes, tooLarge: agent.ErrAvatarTooLarge,
	}, func(ctx context.Context, who caller, in *avatarUpload) (*data[client.Agent], error) {
		mediaType, image, err := in.image()
		if err != nil {
			return nil, err
		}
		return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (client.Agent, error) {
			return a.Agents.SetAvatar(ctx, tx, who.UserID, in.ID, mediaType, image)
		}))
	})

	register(a, route{pattern: "DELETE " + path, id: "deleteAvatar", summary: "Remove an agent's avatar", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return a.Agents.RemoveAvatar(ctx, tx, who.UserID, in.ID) })
		})

	register(a, route{pattern: "POST /api/avatars/generate", id: "generateAvatar", summary: "Draw an avatar on the account's OpenAI key", access: fullKey},
		func(ctx context.Context, who caller, in *body[client.AvatarWish]) (*data[client.Image], error) {
			held, err := a.Accounts.InferenceCredentials(ctx, a.Store.Read(), who.UserID)
			if err != nil {
				return nil, err
			}
			return enveloped(agent.DrawAvatar(ctx, a.Vendors.OpenAIURL("/images/generations"), a.Config.AvatarModel, held[client.OpenAIAPIKey], in.Body))
		})
}
