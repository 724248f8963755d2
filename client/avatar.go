package client

import (
	"context"
	"io"
	"net/http"
)

// AvatarWish describes an avatar to draw, in the catalog's words.
type AvatarWish struct {
	Base string `json:"base" required:"false"`
	Mood string `json:"mood" required:"false"`
}

// GenerateAvatar draws an avatar on the account's OpenAI key, and attaches it to nothing.
func (c *Client) GenerateAvatar(ctx context.Context, wish AvatarWish) (Image, error) {
	return data[Image](ctx, c, http.MethodPost, "/api/avatars/generate", wish)
}

// SetAvatar gives an agent a picture of up to 5 MiB.
func (c *Client) SetAvatar(ctx context.Context, agentID string, image Image) (Agent, error) {
	return data[Agent](ctx, c, http.MethodPut, apiPath("agents", agentID, "avatar"), image)
}

// DeleteAvatar removes an agent's picture.
func (c *Client) DeleteAvatar(ctx context.Context, agentID string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("agents", agentID, "avatar"), nil, nil)
}

// Avatar returns an agent's picture, which the caller closes.
func (c *Client) Avatar(ctx context.Context, agentID string) (io.ReadCloser, error) {
	return c.download(ctx, apiPath("agents", agentID, "avatar"))
}
