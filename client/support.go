package client

import (
	"context"
	"net/http"
	"time"
)

// SupportReportInput reports a problem to the server's operator.
type SupportReportInput struct {
	Category   string   `json:"category" doc:"bug, stuck, question, idea or other."`
	Message    string   `json:"message" doc:"At most 20 KiB."`
	Context    Metadata `json:"context,omitempty" doc:"Facts for triage, never a secret. At most 64 KiB."`
	Client     string   `json:"client,omitempty" doc:"The client's name and version."`
	Screenshot *Image   `json:"screenshot,omitempty" doc:"At most 5 MiB."`
}

// SupportReport is a stored report.
type SupportReport struct {
	ID                  string     `json:"id"`
	Category            string     `json:"category"`
	Message             string     `json:"message"`
	Context             Metadata   `json:"context"`
	Client              *string    `json:"client"`
	HasScreenshot       bool       `json:"has_screenshot"`
	ScreenshotMediaType *string    `json:"screenshot_media_type"`
	Status              string     `json:"status" enum:"new,forwarded,failed"`
	ForwardedAt         *time.Time `json:"forwarded_at"`
	ExternalURL         *string    `json:"external_url"`
	ForwardError        *string    `json:"forward_error"`
	InsertedAt          time.Time  `json:"inserted_at"`
}

// CreateSupportReport reports a problem.
func (c *Client) CreateSupportReport(ctx context.Context, input SupportReportInput) (SupportReport, error) {
	return data[SupportReport](ctx, c, http.MethodPost, "/api/support/reports", input)
}

// SupportReports lists the account's reports, newest first.
func (c *Client) SupportReports(ctx context.Context) ([]SupportReport, error) {
	return data[[]SupportReport](ctx, c, http.MethodGet, "/api/support/reports", nil)
}

// SupportReport reads one report.
func (c *Client) SupportReport(ctx context.Context, id string) (SupportReport, error) {
	return data[SupportReport](ctx, c, http.MethodGet, apiPath("support", "reports", id), nil)
}
