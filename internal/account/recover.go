package account

import (
	"context"
	"crypto/rand"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// ForgotPassword mails a reset link, if the address has an account.
func (s *Service) ForgotPassword(ctx context.Context, email string) (client.Message, error) {
	return s.request(ctx, resetLetter, email, "If that address has an account, a link to reset its password is on its way.")
}

// ResetPassword sets the password of a mailed token's account.
func (s *Service) ResetPassword(ctx context.Context, token, password string) error {
	// Checked first, so that a guess costs the server no hash.
	if _, err := findToken(ctx, s.store.Read(), reset, token); err != nil {
		return err
	}
	hash, err := hashNewPassword(ctx, fault.Fields{}, "password", password)
	if err != nil {
		return err
	}
	return s.Redeem(ctx, reset, token, func(tx *store.Tx, user db.User, _ string) error { return s.resetTo(ctx, tx, user.ID, hash) })
}

// ReplacePassword gives an account a random password, for the operator to hand over.
func (s *Service) ReplacePassword(ctx context.Context, userID string) (password string, err error) {
	password = rand.Text()
	hash, err := hashNewPassword(ctx, fault.Fields{}, "password", password)
	if err != nil {
		return "", err
	}
	return password, s.store.Write(ctx, userID, func(tx *store.Tx) error { return s.resetTo(ctx, tx, userID, hash) })
}

// resetTo also verifies the address, since its mailbox or the operator has vouched for it.
func (s *Service) resetTo(ctx context.Context, tx *store.Tx, userID, hash string) error {
	if err := tx.SetPassword(ctx, db.SetPasswordParams{ID: userID, PasswordHash: hash}); err != nil {
		return err
	}
	if err := s.markVerified(ctx, tx, userID); err != nil {
		return err
	}
	return record(ctx, tx, userID, "auth.password.reset", nil)
}

// confirm checks the current password before a change of credentials.
func (s *Service) confirm(ctx context.Context, userID, password string) (db.User, error) {
	user, err := s.Get(ctx, s.store.Read(), userID)
	if err != nil {
		return user, err
	}
	if user.PasswordHash == "" {
		return user, fault.New(fault.Invalid, "no_password", "This account has no password. Set one with a reset link, or `fountain admin reset-password`.")
	}
	matches, err := passwordMatches(ctx, user.PasswordHash, password)
	if err == nil && !matches {
		err = fault.New(fault.Forbidden, "invalid_current_password", "The current password is wrong.")
	}
	return user, err
}

// ChangePassword signs every browser out. API keys keep working.
func (s *Service) ChangePassword(ctx context.Context, userID string, change client.PasswordChange) error {
	if _, err := s.confirm(ctx, userID, change.CurrentPassword); err != nil {
		return err
	}
	hash, err := hashNewPassword(ctx, fault.Fields{}, "password", change.NewPassword)
	if err != nil {
		return err
	}
	return s.store.Write(ctx, userID, func(tx *store.Tx) error {
		if err := tx.SetPassword(ctx, db.SetPasswordParams{ID: userID, PasswordHash: hash}); err != nil {
			return err
		}
		return record(ctx, tx, userID, "auth.password.changed", nil)
	})
}

// RequestEmailChange mails a confirmation link to the new address, if that is free.
func (s *Service) RequestEmailChange(ctx context.Context, userID string, change client.EmailChange) error {
	user, err := s.confirm(ctx, userID, change.CurrentPassword)
	email, valid := NormalEmail(change.NewEmail)
	switch {
	case err != nil:
		return err
	case !valid:
		return fault.New(fault.Invalid, "invalid_email", "The new address %s.", invalidEmail)
	case email == user.Email:
		return fault.New(fault.Invalid, "same_email", "That is the account's address already.")
	case !s.mailer.Enabled():
		return fault.New(fault.Invalid, "mail_disabled", "This server sends no mail, so it cannot confirm a new address.")
	}
	return s.store.Write(ctx, userID, func(tx *store.Tx) error {
		if err := s.post(ctx, tx, letterJob{Letter: changeLetter, Email: email, UserID: userID, SessionVersion: user.SessionVersion}); err != nil {
			return err
		}
		return record(ctx, tx, userID, "auth.email.change_requested", nil)
	})
}

// ConfirmEmailChange moves an account to the address that a token was mailed to, and signs every browser out.
func (s *Service) ConfirmEmailChange(ctx context.Context, token string) (email string, err error) {
	err = s.Redeem(ctx, emailChange, token, func(tx *store.Tx, user db.User, payload string) error {
		email = payload
		if err := tx.Lock(ctx, "email:"+email); err != nil {
			return err
		}
		if changed, err := tx.SetEmail(ctx, db.SetEmailParams{ID: user.ID, Email: email}); err != nil {
			return err
		} else if changed == 0 {
			return fault.New(fault.Invalid, "email_taken", "Another account has taken that address since.")
		}
		if err := s.mailer.SendLater(ctx, tx, s.changedNotice(user.Email, email)); err != nil {
			return err
		}
		return record(ctx, tx, user.ID, "auth.email.changed", nil)
	})
	return email, err
}
