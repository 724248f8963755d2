package account

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"

	"github.com/google/uuid"

	"fountain/internal/fault"
	"fountain/internal/outbound"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// GitHubCallback is the path that the OAuth app must be registered with.
const GitHubCallback = "/auth/oauth/github/callback"

// Challenge is PKCE's S256 form of a verifier.
func Challenge(verifier string) string {
	hash := sha256.Sum256([]byte(verifier))
	return base64.RawURLEncoding.EncodeToString(hash[:])
}

// GitHubSignInURL is where to send a browser that has kept state and verifier.
func (s *Service) GitHubSignInURL(state, verifier string) string {
	return s.config.GitHubURL + "/login/oauth/authorize?" + url.Values{
		"client_id": {s.config.GitHubClientID}, "redirect_uri": {s.config.PublicURL + GitHubCallback}, "scope": {"user:email"},
		"state": {state}, "code_challenge": {Challenge(verifier)}, "code_challenge_method": {"S256"},
	}.Encode()
}

// SessionForGitHub trades GitHub's code for a browser's cookie. The account is
// the one linked before, else the one with GitHub's verified address, else a new one.
func (s *Service) SessionForGitHub(ctx context.Context, code, verifier string) (cookie string, err error) {
	githubID, email, err := s.askGitHub(ctx, code, verifier)
	if err != nil {
		return "", fault.New(fault.Unreachable, "github_failed", "GitHub did not confirm who you are (%v). Try again.", err)
	}
	user, err := s.store.Read().GetUserByGitHubID(ctx, &githubID)
	if store.IsNoRows(err) {
		user, err = s.linkGitHub(ctx, githubID, email)
	}
	if err != nil {
		return "", err
	}
	err = s.store.Write(ctx, user.ID, func(tx *store.Tx) error { return s.admit(ctx, tx, user, "github", openSession(ctx, &cookie)) })
	return cookie, err
}

func (s *Service) linkGitHub(ctx context.Context, githubID int64, email string) (db.User, error) {
	if email == "" {
		return db.User{}, fault.New(fault.Forbidden, "email_unverified", "Your GitHub account has no verified email address. Verify one there first.")
	}
	user, err := s.store.Read().GetUserByEmail(ctx, email)
	fresh := store.IsNoRows(err)
	if fresh {
		user.ID, err = uuid.NewString(), s.checkRegistration(email)
	}
	if err != nil {
		return user, err
	}
	err = s.store.Write(ctx, user.ID, func(tx *store.Tx) (err error) {
		switch {
		case fresh:
			err = s.Create(ctx, tx, NewUser{ID: user.ID, Email: email, Role: RoleUser, Verified: true})
		case user.GithubID != nil:
			err = fault.New(fault.Conflict, "github_mismatch", "The account with your address is linked to another GitHub account. Sign in with that one.")
		case user.EmailVerifiedAt == 0:
			err = s.resetTo(ctx, tx, user.ID, "") // whoever chose its password never proved that the address is theirs
		}
		if err == nil {
			err = tx.SetGitHubID(ctx, db.SetGitHubIDParams{ID: user.ID, GithubID: &githubID})
		}
		if err == nil {
			user, err = s.Get(ctx, tx.Queries, user.ID)
		}
		return err
	})
	return user, err
}

// askGitHub returns a user's id, and a verified address if there is one.
func (s *Service) askGitHub(ctx context.Context, code, verifier string) (id int64, email string, err error) {
	var grant struct {
		AccessToken string `json:"access_token"`
		Error       string `json:"error"`
	}
	err = outbound.Call{URL: s.config.GitHubURL + "/login/oauth/access_token", Form: url.Values{
		"client_id": {s.config.GitHubClientID}, "client_secret": {s.config.GitHubClientSecret},
		"code": {code}, "code_verifier": {verifier}, "redirect_uri": {s.config.PublicURL + GitHubCallback},
	}}.Do(ctx, &grant)
	if err != nil {
		return 0, "", err
	}
	if grant.AccessToken == "" { // it refuses with status 200
		return 0, "", errors.New(grant.Error)
	}
	get := func(path string, answer any) error {
		return outbound.Call{URL: s.config.GitHubAPIURL + path, Bearer: grant.AccessToken, Header: http.Header{"X-Github-Api-Version": {"2022-11-28"}}}.Do(ctx, answer)
	}
	var user struct{ ID int64 }
	var addresses []struct {
		Email             string
		Primary, Verified bool
	}
	if err := errors.Join(get("/user", &user), get("/user/emails?per_page=100", &addresses)); err != nil {
		return 0, "", err
	}
	if user.ID == 0 {
		return 0, "", errors.New("its answer had no user id")
	}
	for _, address := range addresses {
		if normal, valid := NormalEmail(address.Email); valid && address.Verified && (address.Primary || email == "") {
			email = normal
		}
	}
	return user.ID, email, nil
}
