package client

import (
	"context"
	"net/http"
	"time"
)

// Layer is a cached step of an environment's build.
type Layer struct {
	ID            string    `json:"id"`
	EnvironmentID *string   `json:"environment_id" doc:"Null when it holds only a launch's own repositories."`
	ParentID      *string   `json:"parent_id" doc:"The layer that it was built on."`
	Kind          string    `json:"kind" enum:"image,packages,setup,refresh"`
	Status        string    `json:"status" enum:"building,ready,uncacheable" doc:"uncacheable records that the script leaves processes running, so each launch runs it."`
	Commits       []string  `json:"commits" doc:"The commit of each repository."`
	SizeBytes     int64     `json:"size_bytes"`
	InsertedAt    time.Time `json:"inserted_at"`
	LastUsedAt    time.Time `json:"last_used_at"`
	ExpiresAt     time.Time `json:"expires_at"`
}

// Layers lists cached layers, oldest first.
func (c *Client) Layers(ctx context.Context) ([]Layer, error) {
	return data[[]Layer](ctx, c, http.MethodGet, "/api/layers", nil)
}

// DropLayer removes a layer, and those built on it, from the cache.
func (c *Client) DropLayer(ctx context.Context, id string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("layers", id), nil, nil)
}

// EnvironmentLayers lists one environment's cached layers, oldest first.
func (c *Client) EnvironmentLayers(ctx context.Context, environmentID string) ([]Layer, error) {
	return data[[]Layer](ctx, c, http.MethodGet, apiPath("environments", environmentID)+"/layers", nil)
}

// DropEnvironmentLayers makes an environment's next launch build it afresh.
func (c *Client) DropEnvironmentLayers(ctx context.Context, environmentID string) error {
	return c.Do(ctx, http.MethodDelete, apiPath("environments", environmentID)+"/layers", nil, nil)
}
