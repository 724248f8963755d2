package account

import (
	"context"
	"fmt"

	"github.com/riverqueue/river"

	"fountain/client"
	"fountain/internal/mail"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// The letters about an account.
const (
	verifyLetter = "verify"
	takenLetter  = "taken"
	resetLetter  = "reset"
	changeLetter = "change"
)

// letterJob decides whether an address gets a letter, and makes its token. The
// request only stores the job, so its timing says nothing about the address,
// and no token rests in the queue.
type letterJob struct {
	Letter string
	Email  string
	// The account that asked for a change of address, as it was then.
	UserID         string `json:",omitempty"`
	SessionVersion int64  `json:",omitempty"`
}

func (letterJob) Kind() string { return "account_letter" }

// AddWorkers registers the job that sends letters.
func (s *Service) AddWorkers(workers *river.Workers) {
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[letterJob]) error { return s.sendLetter(ctx, job.Args) }))
}

func (s *Service) post(ctx context.Context, tx *store.Tx, job letterJob) error {
	return tx.Enqueue(ctx, job, mail.JobOptions)
}

// request answers anyone who asks for a letter in the same words.
func (s *Service) request(ctx context.Context, letter, address, answer string) (client.Message, error) {
	if !s.mailer.Enabled() {
		return client.Message{Message: "This server sends no mail. Ask its operator to run `fountain admin reset-password`."}, nil
	}
	email, valid := NormalEmail(address)
	if !valid {
		return client.Message{Message: answer}, nil
	}
	return client.Message{Message: answer}, s.store.Write(ctx, "", func(tx *store.Tx) error {
		return s.post(ctx, tx, letterJob{Letter: letter, Email: email})
	})
}

func (s *Service) sendLetter(ctx context.Context, job letterJob) error {
	holder, err := store.IgnoreNoRows(s.store.Read().GetUserByEmail(ctx, job.Email))
	if err != nil {
		return err
	}
	product := s.config.ProductName
	switch held := holder.ID != ""; {
	case job.Letter == verifyLetter && held && holder.EmailVerifiedAt == 0 && holder.PasswordHash == "":
		return s.sendLink(ctx, holder, reset, job.Email, "Verify your address", "/auth/reset/",
			"This address was registered with "+product+" more than once, with different passwords, so none of them counts. To verify it and choose your password")
	case job.Letter == verifyLetter && held && holder.EmailVerifiedAt == 0:
		return s.sendLink(ctx, holder, verification, job.Email, "Verify your address", "/users/confirm/",
			"Someone, probably you, made a "+product+" account with this address. To verify it")
	case job.Letter == resetLetter && held:
		return s.sendLink(ctx, holder, reset, job.Email, "Reset your password", "/auth/reset/",
			"Someone, probably you, asked to reset the password of your "+product+" account. To choose a new one")
	case job.Letter == changeLetter && !held:
		asker, err := s.store.Read().GetUser(ctx, job.UserID)
		if store.IsNoRows(err) || (err == nil && asker.SessionVersion != job.SessionVersion) {
			return nil
		} else if err != nil {
			return err
		}
		return s.sendLink(ctx, asker, emailChange, job.Email, "Confirm your new address", "/account/email/confirm/",
			"Someone, probably you, asked to move a "+product+" account to this address. To confirm it")
	case job.Letter == takenLetter && held:
		return s.mailer.Send(ctx, mail.Message{To: job.Email, Subject: product + ": You already have an account", Text: fmt.Sprintf(
			"Someone, probably you, tried to register this address again. Your account is unchanged.\n\nIf you have lost its password:\n\n%s/auth/forgot-password\n",
			s.config.PublicURL)})
	}
	return nil
}

func (s *Service) sendLink(ctx context.Context, user db.User, purpose Purpose, to, subject, path, lead string) error {
	var token string
	err := s.store.Write(ctx, user.ID, func(tx *store.Tx) (err error) {
		token, err = IssueToken(ctx, tx, user, purpose, to)
		return err
	})
	if err != nil {
		return err
	}
	return s.mailer.Send(ctx, mail.Message{To: to, Subject: s.config.ProductName + ": " + subject, Text: fmt.Sprintf(
		"%s, open this link within %.0f h:\n\n%s%s%s\n\nIf a command asks for a code, it is %[5]s\n\nIf it was not you, do not open the link.\n",
		lead, purpose.Lifetime.Hours(), s.config.PublicURL, path, token)})
}

func (s *Service) changedNotice(oldEmail, newEmail string) mail.Message {
	return mail.Message{To: oldEmail, Subject: s.config.ProductName + ": Your account's address has changed", Text: fmt.Sprintf(
		"Your account at %s now uses %s. If you did not do this, tell the server's operator at once.\n", s.config.PublicURL, newEmail)}
}
