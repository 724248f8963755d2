package client

import (
	"context"
	"io"
	"net/http"
	"time"
)

// Export is a copy of an account's data.
type Export struct {
	ID           string     `json:"id"`
	Status       string     `json:"status" enum:"pending,completed,failed"`
	ByteSize     *int64     `json:"byte_size" doc:"Compressed."`
	Error        *string    `json:"error"`
	ExpiresAt    *time.Time `json:"expires_at"`
	Downloadable bool       `json:"downloadable"`
	InsertedAt   time.Time  `json:"inserted_at"`
	UpdatedAt    time.Time  `json:"updated_at"`
}

// AccountDeletion confirms that an account is to be deleted.
type AccountDeletion struct {
	Confirm string `json:"confirm,omitempty" doc:"The account's email address."`
}

// AccountDeleted says that an account is gone.
type AccountDeleted struct {
	Deleted          bool   `json:"deleted"`
	UserID           string `json:"user_id"`
	SpritesDestroyed int    `json:"sprites_destroyed" doc:"The sandboxes that it had."`
}

// RequestExport begins an export, which replaces any earlier one.
func (c *Client) RequestExport(ctx context.Context) (Export, error) {
	return data[Export](ctx, c, http.MethodPost, "/api/account/exports", nil)
}

// Exports lists the account's export, if it has one.
func (c *Client) Exports(ctx context.Context) ([]Export, error) {
	return data[[]Export](ctx, c, http.MethodGet, "/api/account/exports", nil)
}

// DeleteAccount deletes the caller's account for good. email must be its address.
func (c *Client) DeleteAccount(ctx context.Context, email string) (AccountDeleted, error) {
	return bare[AccountDeleted](ctx, c, http.MethodDelete, "/api/account", AccountDeletion{email})
}

// Export reads an export's status.
func (c *Client) Export(ctx context.Context, id string) (Export, error) {
	return data[Export](ctx, c, http.MethodGet, apiPath("account", "exports", id), nil)
}

// DownloadExport returns a completed export as gzipped JSON, which the caller closes.
func (c *Client) DownloadExport(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.download(ctx, apiPath("account", "exports", id, "download"))
}
