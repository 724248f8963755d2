package client

import (
	"context"
	"net/http"
	"strconv"
	"time"
)

// AuditEvent is one row of an account's trail.
type AuditEvent struct {
	ID           int64     `json:"id"`
	InsertedAt   time.Time `json:"inserted_at"`
	Actor        string    `json:"actor" enum:"ui,api,sprite,system"`
	Action       string    `json:"action"`
	ResourceType string    `json:"resource_type"`
	ResourceID   *string   `json:"resource_id"`
	Metadata     Metadata  `json:"metadata"`
	RequestIP    *string   `json:"request_ip"`
}

// AuditFilter chooses a page of the trail.
type AuditFilter struct {
	Limit        int    `query:"limit" minimum:"0" doc:"100 by default, and at most 500."`
	Before       int64  `query:"before" doc:"The previous page's next_cursor."`
	ActionPrefix string `query:"action_prefix" doc:"Literal text, such as vault."`
	ResourceType string `query:"resource_type"`
	Since        string `query:"since" doc:"An ISO 8601 time or date, inclusive."`
	Until        string `query:"until" doc:"An ISO 8601 time or date, inclusive."`
}

// AuditPage is part of the trail, newest first.
type AuditPage struct {
	Data []AuditEvent  `json:"data"`
	Meta AuditPageMeta `json:"meta"`
}

// AuditPageMeta tells how to read on.
type AuditPageMeta struct {
	Limit      int    `json:"limit"`
	HasMore    bool   `json:"has_more"`
	NextCursor *int64 `json:"next_cursor" doc:"The last row's id, to pass as before."`
}

// Audit reads one page of the account's trail.
func (c *Client) Audit(ctx context.Context, f AuditFilter) (AuditPage, error) {
	path := withQuery("/api/audit", "limit", number(f.Limit), "before", number(f.Before),
		"action_prefix", f.ActionPrefix, "resource_type", f.ResourceType, "since", f.Since, "until", f.Until)
	return bare[AuditPage](ctx, c, http.MethodGet, path, nil)
}

// number is an integer for withQuery, which leaves it out when zero.
func number[N int | int64](n N) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}
