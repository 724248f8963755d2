// Package support stores users' problem reports, and forwards them to the operator.
package support

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/config"
	"fountain/internal/fault"
	"fountain/internal/mail"
	"fountain/internal/picture"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	maxMessageBytes    = 20 << 10
	maxContextBytes    = 64 << 10
	maxScreenshotBytes = 5 << 20
)

var categories = []string{"bug", "stuck", "question", "idea", "other"}

// Service manages reports.
type Service struct {
	Store  *store.Store
	Mailer *mail.Mailer
	Config config.Config
}

// Create stores a report, and forwards it once that has committed.
func (s *Service) Create(ctx context.Context, userID string, input client.SupportReportInput) (client.SupportReport, error) {
	row := db.InsertSupportReportParams{
		ID: uuid.NewString(), UserID: userID, Category: input.Category, Message: input.Message, Client: db.Null(input.Client), InsertedAt: db.Now(),
	}
	screenshot, err := check(input, &row)
	if err != nil {
		return client.SupportReport{}, err
	}
	var stored db.SupportReport
	err = s.Store.Write(ctx, userID, func(tx *store.Tx) (err error) {
		if stored, err = tx.InsertSupportReport(ctx, row); err != nil {
			return err
		}
		if screenshot != nil {
			if err := tx.InsertSupportScreenshot(ctx, db.InsertSupportScreenshotParams{ReportID: row.ID, Image: screenshot}); err != nil {
				return err
			}
		}
		if s.Config.SupportEmail != "" || s.Config.SupportGitHubRepo != "" {
			if err := tx.Enqueue(ctx, forwardJob{userID, row.ID}, mail.JobOptions); err != nil {
				return err
			}
		}
		return audit.Record(ctx, tx, audit.Entry{
			UserID: userID, Action: "support.report.created", ResourceType: "support_report", ResourceID: row.ID,
			Metadata: map[string]any{
				"category": row.Category, "message_bytes": len(row.Message), "screenshot_bytes": len(screenshot),
				"context_keys": slices.Sorted(maps.Keys(input.Context)),
			},
		})
	})
	return describe(stored), err
}

// check completes row, and returns the decoded screenshot.
func check(input client.SupportReportInput, row *db.InsertSupportReportParams) (screenshot []byte, err error) {
	problems := fault.Fields{}
	limit := func(field string, size, most int) {
		if size > most {
			problems.Add(field, fmt.Sprintf("should be at most %d bytes", most))
		}
	}
	if !slices.Contains(categories, input.Category) {
		problems.Add("category", "must be one of: "+strings.Join(categories, ", "))
	}
	if strings.TrimSpace(input.Message) == "" {
		problems.Add("message", fault.Blank)
	}
	limit("message", len(input.Message), maxMessageBytes)
	problems.Limit("client", input.Client, fault.MaxName)

	if input.Context == nil {
		input.Context = client.Metadata{}
	}
	encoded, err := json.Marshal(input.Context)
	if err != nil {
		return nil, err
	}
	row.Context = string(encoded)
	limit("context", len(encoded), maxContextBytes)

	if input.Screenshot != nil {
		mediaType, accepted := picture.MediaType(input.Screenshot.MediaType)
		if screenshot, err = picture.Decode(input.Screenshot.Data); err != nil || len(screenshot) == 0 || !accepted {
			problems.Add("screenshot", "must be base64 of one of: "+strings.Join(picture.MediaTypes, ", "))
		}
		row.ScreenshotMediaType = &mediaType
		limit("screenshot", len(screenshot), maxScreenshotBytes)
	}
	return screenshot, problems.Err()
}

// Get reads one of the account's reports.
func (s *Service) Get(ctx context.Context, userID, id string) (client.SupportReport, error) {
	row, err := s.Store.Read().GetSupportReport(ctx, db.GetSupportReportParams{UserID: userID, ID: id})
	return describe(row), store.OrMissing(err, "report")
}

// List returns the account's reports, newest first.
func (s *Service) List(ctx context.Context, userID string) ([]client.SupportReport, error) {
	rows, err := s.Store.Read().ListSupportReports(ctx, userID)
	reports := make([]client.SupportReport, len(rows))
	for i, row := range rows {
		reports[i] = describe(row)
	}
	return reports, err
}

func describe(row db.SupportReport) client.SupportReport {
	report := client.SupportReport{
		ID: row.ID, Category: row.Category, Message: row.Message, Client: row.Client, Status: "new",
		HasScreenshot: row.ScreenshotMediaType != nil, ScreenshotMediaType: row.ScreenshotMediaType,
		ForwardedAt: row.ForwardedAt.SecondsOrNil(), ExternalURL: row.ExternalUrl, ForwardError: row.ForwardError, InsertedAt: row.InsertedAt.Seconds(),
	}
	_ = json.Unmarshal([]byte(row.Context), &report.Context) // Create encoded it
	if row.ForwardedAt != 0 {
		report.Status = "forwarded"
	} else if row.ForwardError != nil {
		report.Status = "failed"
	}
	return report
}
