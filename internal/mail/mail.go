// Package mail sends plain-text mail through SMTP or Resend.
package mail

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/riverqueue/river"
	gomail "github.com/wneessen/go-mail"

	"fountain/internal/config"
	"fountain/internal/outbound"
	"fountain/internal/store"
)

// Message is one mail.
type Message struct {
	To          string
	Subject     string
	Text        string
	Attachments []Attachment `json:",omitempty"`
}

// Attachment is a file in a mail. Its name's extension gives its type.
type Attachment struct {
	Name    string `json:"filename"`
	Content []byte `json:"content"`
}

// Kind makes a Message the job that sends it.
func (Message) Kind() string { return "mail" }

// Queue is where mail jobs wait, so that a slow mail server delays no other work.
const Queue = "mail"

// JobOptions retries for about four hours.
var JobOptions = &river.InsertOpts{Queue: Queue, MaxAttempts: 10}

// Mailer sends mail.
type Mailer struct{ config config.Mail }

// New returns a mailer, which is off unless cfg names a way to send.
func New(cfg config.Mail) *Mailer { return &Mailer{cfg} }

// Enabled reports whether mail is sent.
func (m *Mailer) Enabled() bool { return m.config.SMTPHost != "" || m.config.ResendAPIKey != "" }

// AddWorkers registers the job behind SendLater.
func (m *Mailer) AddWorkers(workers *river.Workers) {
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[Message]) error { return m.Send(ctx, job.Args) }))
}

// SendLater sends a message once tx commits, if mail is on. The message is
// stored in the clear until then, so it must hold no secret.
func (m *Mailer) SendLater(ctx context.Context, tx *store.Tx, message Message) error {
	if !m.Enabled() {
		return nil
	}
	return tx.Enqueue(ctx, message, JobOptions)
}

// Send sends a message now, if mail is on.
func (m *Mailer) Send(ctx context.Context, message Message) error {
	message.Subject = strings.Join(strings.Fields(message.Subject), " ") // a header is one line
	switch {
	case m.config.ResendAPIKey != "":
		body := map[string]any{"from": m.config.EmailFrom, "to": []string{message.To}, "subject": message.Subject, "text": message.Text}
		if len(message.Attachments) > 0 {
			body["attachments"] = message.Attachments
		}
		return outbound.Call{URL: m.config.ResendBaseURL + "/emails", Bearer: m.config.ResendAPIKey, JSON: body}.Do(ctx, nil)
	case m.config.SMTPHost != "":
		return m.sendSMTP(ctx, message)
	}
	return nil
}

const implicitTLSPort = 465

var tlsPolicies = map[string]gomail.TLSPolicy{"always": gomail.TLSMandatory, "if_available": gomail.TLSOpportunistic, "never": gomail.NoTLS}

func (m *Mailer) sendSMTP(ctx context.Context, message Message) error {
	msg := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	if err := msg.From(m.config.EmailFrom); err != nil {
		return err
	}
	if err := msg.To(message.To); err != nil {
		return err
	}
	msg.Subject(message.Subject)
	msg.SetBodyString(gomail.TypeTextPlain, message.Text)
	for _, attachment := range message.Attachments {
		if err := msg.AttachReader(attachment.Name, bytes.NewReader(attachment.Content)); err != nil {
			return err
		}
	}
	options := []gomail.Option{gomail.WithPort(m.config.SMTPPort), gomail.WithTLSPolicy(tlsPolicies[m.config.SMTPTLS]), gomail.WithTimeout(30 * time.Second)}
	if m.config.SMTPPort == implicitTLSPort {
		options = append(options, gomail.WithSSL())
	}
	if m.config.SMTPUsername != "" {
		mechanism := gomail.SMTPAuthAutoDiscover
		if m.config.SMTPTLS == "never" {
			mechanism = gomail.SMTPAuthPlainNoEnc // discovery would offer only challenges, which few servers have
		}
		options = append(options, gomail.WithSMTPAuth(mechanism), gomail.WithUsername(m.config.SMTPUsername), gomail.WithPassword(m.config.SMTPPassword))
	}
	smtp, err := gomail.NewClient(m.config.SMTPHost, options...)
	if err != nil {
		return err
	}
	return smtp.DialAndSendWithContext(ctx, msg)
}
