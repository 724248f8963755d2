package support

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/riverqueue/river"

	"fountain/internal/mail"
	"fountain/internal/outbound"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

type forwardJob struct{ UserID, ReportID string }

func (forwardJob) Kind() string { return "support_forward" }

// AddWorkers registers the job that forwards reports.
func (s *Service) AddWorkers(workers *river.Workers) {
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[forwardJob]) error { return s.forward(ctx, job.Args) }))
}

// forward does whichever of its two steps an earlier try has not.
func (s *Service) forward(ctx context.Context, job forwardJob) error {
	report, err := s.Store.Read().GetSupportReport(ctx, db.GetSupportReportParams{UserID: job.UserID, ID: job.ReportID})
	if store.IsNoRows(err) {
		return nil // its account was deleted
	}
	if err != nil {
		return err
	}
	var causes []error
	var failed []string // the user sees these, and only the log has the causes
	if s.Config.SupportGitHubRepo != "" && report.ExternalUrl == nil {
		if report.ExternalUrl, err = s.openIssue(ctx, report); err != nil {
			causes, failed = append(causes, err), append(failed, "the issue could not be opened")
		}
	}
	if s.Config.SupportEmail != "" && report.MailedAt == 0 {
		if err := s.sendMail(ctx, report); err != nil {
			causes, failed = append(causes, err), append(failed, "the mail could not be sent")
		} else {
			report.MailedAt = db.Now()
		}
	}
	if len(failed) == 0 {
		report.ForwardedAt = db.Now()
	}
	ctx = context.WithoutCancel(ctx) // or a shutdown now would open the issue twice
	return errors.Join(append(causes, s.Store.Write(ctx, job.UserID, func(tx *store.Tx) error {
		return tx.SaveSupportForwarding(ctx, db.SaveSupportForwardingParams{
			UserID: job.UserID, ID: report.ID, ExternalUrl: report.ExternalUrl, MailedAt: report.MailedAt,
			ForwardedAt: report.ForwardedAt, ForwardError: db.Null(strings.Join(failed, "; ")),
		})
	}))...)
}

func title(report db.SupportReport) string {
	return fmt.Sprintf("[%s] Report %.8s", report.Category, report.ID)
}

// maxIssueContext keeps an issue under GitHub's 65,536 characters, beside the longest message.
const maxIssueContext = 30_000

func (s *Service) openIssue(ctx context.Context, report db.SupportReport) (*string, error) {
	// The repository may be public, so the account is named by its id.
	body := fmt.Sprintf("Report `%s` from account `%s`.\n\n%s\nClient:\n\n%s\nContext:\n\n%s", report.ID, report.UserID,
		fenced(report.Message), fenced(db.String(report.Client)), fenced(fmt.Sprintf("%.*s", maxIssueContext, report.Context)))
	var issue struct {
		URL string `json:"html_url"`
	}
	err := outbound.Call{
		URL: s.Config.GitHubAPIURL + "/repos/" + s.Config.SupportGitHubRepo + "/issues", Bearer: s.Config.SupportGitHubToken,
		Header: http.Header{"X-Github-Api-Version": {"2022-11-28"}},
		JSON:   map[string]any{"title": title(report), "body": body, "labels": []string{"support", report.Category}},
	}.Do(ctx, &issue)
	return db.Null(issue.URL), err
}

var longFence = regexp.MustCompile("`{16,}")

// fenced makes text a code block that it cannot close, so that it mentions
// nobody, links nowhere and loads no image.
func fenced(text string) string {
	text = longFence.ReplaceAllString(text, strings.Repeat("`", 15))
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + "text\n" + text + "\n" + fence + "\n"
}

func (s *Service) sendMail(ctx context.Context, report db.SupportReport) error {
	user, err := s.Store.Read().GetUser(ctx, report.UserID)
	if err != nil {
		return err
	}
	message := mail.Message{To: s.Config.SupportEmail, Subject: s.Config.ProductName + ": " + title(report), Text: fmt.Sprintf(
		"From: %s\nIssue: %s\nClient: %q\n\n%s\n\nContext:\n%s\n", user.Email, db.String(report.ExternalUrl), db.String(report.Client), report.Message, report.Context)}
	if report.ScreenshotMediaType != nil {
		image, err := s.Store.Read().GetSupportScreenshot(ctx, db.GetSupportScreenshotParams{UserID: report.UserID, ID: report.ID})
		if err != nil {
			return err
		}
		message.Attachments = []mail.Attachment{{Name: "screenshot." + strings.TrimPrefix(*report.ScreenshotMediaType, "image/"), Content: image}}
	}
	return s.Mailer.Send(ctx, message)
}
