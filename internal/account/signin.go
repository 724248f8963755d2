package account

import (
	"context"
	"time"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// SessionLifetime is how long a browser stays signed in.
const SessionLifetime = 30 * 24 * time.Hour

var (
	errWrongPassword = fault.New(fault.Unauthenticated, "Invalid email or password", "The email address or the password is wrong.")
	errSuspended     = fault.New(fault.Forbidden, "account_suspended", "This account is suspended. Ask the server's operator.")
)

// CheckStanding refuses an account that may not sign in.
func CheckStanding(user db.User) error {
	switch {
	case user.SuspendedAt != 0:
		return errSuspended
	case user.EmailVerifiedAt == 0:
		return errUnverified
	}
	return nil
}

// signIn checks a password, then runs grant in a transaction of the account.
// An unknown address takes the same steps, and so the same time, as a wrong password.
func (s *Service) signIn(ctx context.Context, login client.Login, grant func(*store.Tx, db.User) error) error {
	email, _ := NormalEmail(login.Email)
	user, err := store.IgnoreNoRows(s.store.Read().GetUserByEmail(ctx, db.Text(email)))
	if err != nil {
		return err
	}
	matches, err := passwordMatches(ctx, user.PasswordHash, login.Password)
	if err != nil {
		return err
	}
	if !matches {
		return s.refuseSignIn(ctx, user, login.Password)
	}
	return s.store.Write(ctx, user.ID, func(tx *store.Tx) error {
		current, err := s.Get(ctx, tx.Queries, user.ID)
		if err != nil {
			return err
		}
		if current.PasswordHash != user.PasswordHash {
			return errWrongPassword
		}
		return s.admit(ctx, tx, current, "password", grant)
	})
}

// refuseSignIn answers someone who tried to register a taken address just as if
// that had worked. Otherwise registering and then signing in would tell them.
func (s *Service) refuseSignIn(ctx context.Context, user db.User, password string) error {
	refused, err := store.IgnoreNoRows(s.store.Read().GetRefusedRegistration(ctx, user.ID))
	if err != nil {
		return err
	}
	if matches, err := passwordMatches(ctx, refused, password); err != nil {
		return err
	} else if matches {
		return errUnverified
	}
	if err := s.store.Write(ctx, user.ID, func(tx *store.Tx) error { return record(ctx, tx, user.ID, "auth.login.failed", nil) }); err != nil {
		return err
	}
	return errWrongPassword
}

func (s *Service) admit(ctx context.Context, tx *store.Tx, user db.User, method string, grant func(*store.Tx, db.User) error) error {
	if err := CheckStanding(user); err != nil {
		return err
	}
	if err := grant(tx, user); err != nil {
		return err
	}
	return record(ctx, tx, user.ID, "auth.login", map[string]any{"method": method})
}

// KeyForPassword trades a password for a new API key.
func (s *Service) KeyForPassword(ctx context.Context, login client.Login) (key client.LoginKey, err error) {
	err = s.signIn(ctx, login, func(tx *store.Tx, user db.User) (err error) {
		key, err = s.IssueLoginKey(ctx, tx, user.ID)
		return err
	})
	return key, err
}

// IssueLoginKey makes the key of a command line that has signed in.
func (s *Service) IssueLoginKey(ctx context.Context, tx *store.Tx, userID string) (client.LoginKey, error) {
	key, err := s.IssueKey(ctx, tx, userID, "CLI login — "+time.Now().UTC().Format(time.DateOnly), 0)
	return client.LoginKey{APIKey: key.Key, KeyID: key.ID, Prefix: key.Prefix}, err
}

func openSession(ctx context.Context, cookie *string) func(*store.Tx, db.User) error {
	return func(tx *store.Tx, user db.User) (err error) {
		*cookie, err = IssueToken(ctx, tx, user, session, "")
		return err
	}
}

// SessionForPassword trades a password for a browser's cookie.
func (s *Service) SessionForPassword(ctx context.Context, login client.Login) (cookie string, err error) {
	err = s.signIn(ctx, login, openSession(ctx, &cookie))
	return cookie, err
}

// SignInLink returns a path that signs a browser in to an account, once.
func (s *Service) SignInLink(ctx context.Context, user db.User) (path string, err error) {
	err = s.store.Write(ctx, user.ID, func(tx *store.Tx) error {
		token, err := IssueToken(ctx, tx, user, signInLink, "")
		path = "/auth/link/" + token
		return err
	})
	return path, err
}

// SessionForLink trades such a link's token for a browser's cookie.
func (s *Service) SessionForLink(ctx context.Context, token string) (cookie string, err error) {
	err = s.Redeem(ctx, signInLink, token, func(tx *store.Tx, user db.User, _ string) error {
		return s.admit(ctx, tx, user, "link", openSession(ctx, &cookie))
	})
	return cookie, err
}

// AuthenticateSession returns the principal behind a browser's cookie.
func (s *Service) AuthenticateSession(ctx context.Context, cookie string) (Principal, error) {
	found, err := findToken(ctx, s.store.Read(), session, cookie)
	switch {
	case fault.Is(err, fault.Invalid):
		return Principal{}, ErrInvalidKey
	case err != nil:
		return Principal{}, err
	case found.User.SuspendedAt != 0:
		return Principal{}, errUnavailable
	}
	return Principal{UserID: found.User.ID, Role: found.User.Role, ExpiresAt: found.ExpiresAt}, nil
}

// EndSession signs a browser out, unless it is already.
func (s *Service) EndSession(ctx context.Context, cookie string) error {
	err := s.Redeem(ctx, session, cookie, func(tx *store.Tx, user db.User, _ string) error {
		return record(ctx, tx, user.ID, "auth.logout", nil)
	})
	if fault.Is(err, fault.Invalid) {
		return nil
	}
	return err
}
