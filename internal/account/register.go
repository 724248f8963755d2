package account

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

func (s *Service) checkRegistration(email string) error {
	_, domain, _ := strings.Cut(email, "@")
	allowed := func(listed string) bool { return strings.EqualFold(strings.TrimPrefix(listed, "@"), domain) }
	switch domains := s.config.RegistrationDomains; {
	case !s.config.RegistrationEnabled:
		return fault.New(fault.Forbidden, "registration_closed", "This server does not take new accounts. Its operator can make one with `fountain admin create-user`.")
	case len(domains) > 0 && !slices.ContainsFunc(domains, allowed):
		return fault.New(fault.Forbidden, "email_domain_not_allowed", "This server takes only addresses at %s.", strings.Join(domains, ", "))
	}
	return nil
}

// Register makes an account. With mail on, a taken address gets the same answer
// as a free one, and its owner is told. Without mail the account works at once,
// so there is nothing to hide.
func (s *Service) Register(ctx context.Context, login client.Login) (client.Registered, error) {
	problems := fault.Fields{}
	email, valid := NormalEmail(login.Email)
	if !valid {
		problems.Add("email", invalidEmail)
	}
	if err := s.checkRegistration(email); err != nil && (valid || !s.config.RegistrationEnabled) {
		return client.Registered{}, err
	}
	hash, err := hashNewPassword(ctx, problems, "password", login.Password)
	if err != nil {
		return client.Registered{}, err
	}
	fresh := NewUser{ID: uuid.NewString(), Email: email, PasswordHash: hash, Role: RoleUser, Verified: !s.mailer.Enabled()}
	if fresh.Verified {
		err := s.store.Write(ctx, fresh.ID, func(tx *store.Tx) error { return s.Create(ctx, tx, fresh) })
		return client.Registered{UserID: fresh.ID, Message: "Account created. You can sign in now."}, err
	}
	holder, err := store.IgnoreNoRows(s.store.Read().GetUserByEmail(ctx, email))
	if err != nil {
		return client.Registered{}, err
	}
	if repeated, err := passwordMatches(ctx, holder.PasswordHash, login.Password); err != nil {
		return client.Registered{}, err
	} else if repeated {
		fresh.PasswordHash = holder.PasswordHash
	}
	err = s.store.Write(ctx, cmp.Or(holder.ID, fresh.ID), func(tx *store.Tx) error { return s.registerUnverified(ctx, tx, fresh) })
	return client.Registered{UserID: fresh.ID, Message: "Check your mail for the link that verifies your address."}, err
}

func (s *Service) registerUnverified(ctx context.Context, tx *store.Tx, fresh NewUser) error {
	if err := tx.Lock(ctx, "email:"+fresh.Email); err != nil {
		return err
	}
	holder, err := tx.GetUserByEmail(ctx, fresh.Email)
	letter, refused := verifyLetter, db.PutRefusedRegistrationParams{UserID: holder.ID, PasswordHash: fresh.PasswordHash}
	switch {
	case store.IsNoRows(err):
		err = s.Create(ctx, tx, fresh)
	case err != nil:
	case holder.EmailVerifiedAt != 0:
		letter = takenLetter
		err = tx.PutRefusedRegistration(ctx, refused)
	case holder.PasswordHash != fresh.PasswordHash:
		// Either password may be a stranger's, so both go, with the links so far. The mailbox's owner chooses anew.
		if err = tx.SetPassword(ctx, db.SetPasswordParams{ID: holder.ID}); err == nil {
			err = tx.PutRefusedRegistration(ctx, refused)
		}
	}
	if err != nil {
		return err
	}
	return s.post(ctx, tx, letterJob{Letter: letter, Email: fresh.Email})
}

// ResendVerification mails the link again, if the address has an unverified account.
func (s *Service) ResendVerification(ctx context.Context, email string) (client.Message, error) {
	return s.request(ctx, verifyLetter, email, "If that address has an unverified account, a new link is on its way.")
}

// Verify activates the account of a mailed token. Repeating it changes nothing.
func (s *Service) Verify(ctx context.Context, token string) (userID string, err error) {
	err = s.withToken(ctx, verification, token, func(tx *store.Tx, user db.User, _ string) error {
		userID = user.ID
		return s.markVerified(ctx, tx, user.ID)
	})
	return userID, err
}
