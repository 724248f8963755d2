// Package mailtest runs a real SMTP server on loopback for a test.
package mailtest

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	gomail "github.com/wneessen/go-mail"
)

const username, password = "fountain", "smtp-password"

// Mail is one that the server received.
type Mail struct {
	Recipients  []string // of the envelope
	Subject     string
	Text        string
	Attachments []string // their names
}

// Server demands a password, and keeps what it is sent.
type Server struct {
	t     testing.TB
	port  string
	inbox chan Mail
}

// Start runs a server until the test ends.
func Start(t testing.TB) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, inbox: make(chan Mail, 100)}
	_, s.port, _ = net.SplitHostPort(listener.Addr().String())
	daemon := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{inbox: s.inbox}, nil }))
	daemon.AllowInsecureAuth = true
	go func() { _ = daemon.Serve(listener) }() // ends with Close
	t.Cleanup(func() { _ = daemon.Close() })
	return s
}

// Env adds to env the settings that point Fountain at this server.
func (s *Server) Env(env map[string]string) map[string]string {
	env["SMTP_HOST"], env["SMTP_PORT"], env["SMTP_TLS"] = "127.0.0.1", s.port, "never"
	env["SMTP_USERNAME"], env["SMTP_PASSWORD"], env["EMAIL_FROM"] = username, password, "Fountain <fountain@example.com>"
	return env
}

// Next waits for the next mail, which must be for one address alone.
func (s *Server) Next(to string) Mail {
	s.t.Helper()
	select {
	case mail := <-s.inbox:
		if len(mail.Recipients) != 1 || mail.Recipients[0] != to {
			s.t.Fatalf("want a mail to %s, got %+v", to, mail)
		}
		return mail
	case <-time.After(time.Minute):
		s.t.Fatalf("no mail came for %s", to)
		return Mail{}
	}
}

// Unread counts the mails that Next has not returned.
func (s *Server) Unread() int { return len(s.inbox) }

type session struct {
	inbox      chan<- Mail
	signedIn   bool
	recipients []string
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, name, secret string) error {
		if s.signedIn = name == username && secret == password; !s.signedIn {
			return errors.New("wrong password")
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if !s.signedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.recipients = append(s.recipients, to)
	return nil
}

func (s *session) Data(content io.Reader) error {
	parsed, err := gomail.EMLToMsgFromReader(content)
	if err != nil {
		return err
	}
	text, err := parsed.GetParts()[0].GetContent()
	mail := Mail{Recipients: s.recipients, Subject: parsed.GetGenHeader(gomail.HeaderSubject)[0], Text: string(text)}
	for _, file := range parsed.GetAttachments() {
		mail.Attachments = append(mail.Attachments, file.Name)
	}
	s.inbox <- mail
	return err
}

func (s *session) Reset()        { s.recipients = nil }
func (s *session) Logout() error { return nil }
