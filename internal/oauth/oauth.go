// Package oauth lets a signed-in person give an API key to an app, by the
// authorization code grant with PKCE, or to a terminal, by the device grant.
package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"time"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const keyLifetime = 30 * 24 * time.Hour

var codePurpose = account.Purpose{Name: "oauth_code", Lifetime: 5 * time.Minute}

// App is a public client that the operator has registered.
type App struct {
	ID           string   `json:"id"`
	Name         string   `json:"name"`
	RedirectURIs []string `json:"redirect_uris"`
}

// Service runs both grants.
type Service struct {
	store     *store.Store
	accounts  *account.Service
	publicURL string
	apps      []App
}

// New returns the service. apps is the JSON of OAUTH_CLIENTS.
func New(s *store.Store, accounts *account.Service, publicURL, apps string) (*Service, error) {
	service := &Service{store: s, accounts: accounts, publicURL: publicURL}
	relative := func(uri string) bool {
		parsed, err := url.Parse(uri)
		return err != nil || !parsed.IsAbs()
	}
	incomplete := func(app App) bool {
		return app.ID == "" || len(app.RedirectURIs) == 0 || slices.ContainsFunc(app.RedirectURIs, relative)
	}
	if apps != "" && (json.Unmarshal([]byte(apps), &service.apps) != nil || slices.ContainsFunc(service.apps, incomplete)) {
		return nil, errors.New(`OAUTH_CLIENTS must be JSON such as [{"id":"app","name":"App","redirect_uris":["https://app.example/callback"]}]`)
	}
	return service, nil
}

// Request is an app's request for a key.
type Request struct {
	App         App    `json:"-"`
	State       string `json:"-"`
	ClientID    string
	RedirectURI string
	Challenge   string
}

var challengePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{43}$`)

// Parse checks the query of /oauth/authorize. After an error, the browser must be sent nowhere.
func (s *Service) Parse(query url.Values) (Request, error) {
	r := Request{ClientID: query.Get("client_id"), RedirectURI: query.Get("redirect_uri"), Challenge: query.Get("code_challenge"), State: query.Get("state")}
	known := slices.IndexFunc(s.apps, func(app App) bool { return app.ID == r.ClientID && slices.Contains(app.RedirectURIs, r.RedirectURI) })
	switch {
	case known < 0:
		return r, fault.New(fault.BadRequest, "invalid_client", "This app, or the address that it returns to, is not registered on this server.")
	case query.Get("code_challenge_method") != "S256" || !challengePattern.MatchString(r.Challenge):
		return r, fault.New(fault.BadRequest, "invalid_request", "The app must send a PKCE code_challenge with the method S256.")
	}
	r.App = s.apps[known]
	return r, nil
}

// Denied returns where to send the browser of someone who said no.
func (r Request) Denied() string { return r.returnWith("error", "access_denied") }

func (r Request) returnWith(name, value string) string {
	target, _ := url.Parse(r.RedirectURI) // New has checked it
	query := target.Query()
	if query.Set(name, value); r.State != "" {
		query.Set("state", r.State)
	}
	target.RawQuery = query.Encode()
	return target.String()
}

// Approve returns where to send the browser of someone who said yes.
func (s *Service) Approve(ctx context.Context, userID string, r Request) (location string, err error) {
	payload, err := json.Marshal(r)
	if err != nil {
		return "", err
	}
	err = s.store.Write(ctx, userID, func(tx *store.Tx) error {
		user, err := s.accounts.Get(ctx, tx.Queries, userID)
		if err != nil {
			return err
		}
		code, err := account.IssueToken(ctx, tx, user, codePurpose, string(payload))
		if err != nil {
			return err
		}
		location = r.returnWith("code", code)
		return recordGrant(ctx, tx, userID, r.ClientID)
	})
	return location, err
}

func recordGrant(ctx context.Context, tx *store.Tx, userID, clientID string) error {
	return audit.Record(ctx, tx, audit.Entry{UserID: userID, Action: "oauth.authorized", ResourceType: "oauth", Metadata: map[string]any{"client_id": clientID}})
}

var errInvalidGrant = fault.New(fault.BadRequest, "invalid_grant", "The code is wrong, used or expired, or does not go with this request. Start again.")

// Exchange trades a code for a key. A wrong try uses the code up too.
func (s *Service) Exchange(ctx context.Context, exchange client.OAuthExchange) (client.OAuthToken, error) {
	if exchange.GrantType != "authorization_code" {
		return client.OAuthToken{}, fault.New(fault.BadRequest, "unsupported_grant_type", "grant_type must be authorization_code.")
	}
	var key client.NewAPIKey
	err := s.accounts.Redeem(ctx, codePurpose, exchange.Code, func(tx *store.Tx, user db.User, payload string) (err error) {
		var r Request
		if err := json.Unmarshal([]byte(payload), &r); err != nil {
			return err
		}
		if r.ClientID == exchange.ClientID && r.RedirectURI == exchange.RedirectURI &&
			r.Challenge == account.Challenge(exchange.CodeVerifier) && account.CheckStanding(user) == nil {
			key, err = s.accounts.IssueKey(ctx, tx, user.ID, "oauth:"+r.ClientID, keyLifetime)
		}
		return err
	})
	if fault.Is(err, fault.Invalid) || (err == nil && key.Key == "") {
		err = errInvalidGrant
	}
	return client.OAuthToken{AccessToken: key.Key, TokenType: "bearer", ExpiresIn: int(keyLifetime.Seconds())}, err
}
