// Package endpoint holds model endpoints: the gateways and model servers that
// a tenant names, for agents to use instead of a vendor.
package endpoint

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/outbound"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	kind         = "model_endpoint"
	noun         = "model endpoint"
	maxURLLength = 2000
)

// Service manages endpoints.
type Service struct {
	keyring *secret.Keyring
	// OnDelete runs before an endpoint's row goes.
	OnDelete store.Hooks
}

// New returns the service.
func New(keyring *secret.Keyring) *Service { return &Service{keyring: keyring} }

// credentials is the sealed part of an endpoint.
type credentials struct {
	APIKey  string            `json:"api_key"`
	Headers map[string]string `json:"headers"`
}

// List returns a tenant's endpoints, newest first.
func (s *Service) List(ctx context.Context, q *db.Queries, userID string) ([]client.ModelEndpoint, error) {
	rows, err := q.ListModelEndpoints(ctx, userID)
	endpoints := make([]client.ModelEndpoint, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		var sealed credentials
		sealed, err = s.open(ctx, q, rows[i])
		endpoints[i] = describe(rows[i], sealed)
	}
	return endpoints, err
}

// Get reads an endpoint.
func (s *Service) Get(ctx context.Context, q *db.Queries, userID, id string) (client.ModelEndpoint, error) {
	row, sealed, err := s.read(ctx, q, userID, id)
	return describe(row, sealed), err
}

// Target returns an endpoint with its credentials.
func (s *Service) Target(ctx context.Context, q *db.Queries, userID, id string) (Target, error) {
	row, sealed, err := s.read(ctx, q, userID, id)
	return Target{Protocol: row.Protocol, BaseURL: row.BaseUrl, APIKey: sealed.APIKey, Headers: sealed.Headers}, err
}

// Create makes an endpoint.
func (s *Service) Create(ctx context.Context, tx *store.Tx, userID string, input client.ModelEndpointInput) (client.ModelEndpoint, error) {
	return s.save(ctx, tx, db.ModelEndpoint{ID: uuid.NewString(), UserID: userID, Protocol: input.Protocol.Value}, credentials{}, input)
}

// Update changes the fields that are present in input.
func (s *Service) Update(ctx context.Context, tx *store.Tx, userID, id string, input client.ModelEndpointInput) (client.ModelEndpoint, error) {
	row, sealed, err := s.read(ctx, tx.Queries, userID, id)
	if err != nil {
		return client.ModelEndpoint{}, err
	}
	return s.save(ctx, tx, row, sealed, input)
}

func (s *Service) save(ctx context.Context, tx *store.Tx, row db.ModelEndpoint, sealed credentials, input client.ModelEndpointInput) (none client.ModelEndpoint, err error) {
	created := row.InsertedAt == 0
	input.Name.AssignTo(&row.Name)
	input.BaseURL.AssignTo(&row.BaseUrl)
	input.APIKey.AssignTo(&sealed.APIKey)
	input.Headers.AssignTo(&sealed.Headers)
	row.BaseUrl, sealed.APIKey = strings.TrimRight(strings.TrimSpace(row.BaseUrl), "/"), strings.TrimSpace(sealed.APIKey)

	problems := check(row, sealed)
	if input.Protocol.Present && input.Protocol.Value != row.Protocol {
		problems.Add("protocol", "cannot be changed, since agents depend on it: make another endpoint")
	}
	holder, err := store.IgnoreNoRows(tx.FindModelEndpointByName(ctx, db.FindModelEndpointByNameParams{UserID: row.UserID, Name: row.Name}))
	if err != nil {
		return none, err
	}
	if holder != "" && holder != row.ID {
		problems.Add("name", fault.Taken)
	}
	if err := problems.Err(); err != nil {
		return none, err
	}

	cipher, err := s.keyring.Cipher(ctx, tx.Queries, row.UserID)
	if err != nil {
		return none, err
	}
	plain, err := json.Marshal(sealed)
	if err != nil {
		return none, err
	}
	row, err = tx.PutModelEndpoint(ctx, db.PutModelEndpointParams{
		ID: row.ID, UserID: row.UserID, Name: row.Name, BaseUrl: row.BaseUrl, Protocol: row.Protocol,
		Sealed: cipher.Seal(plain, label(row)), UpdatedAt: db.Now(),
	})
	if err != nil {
		return none, err
	}
	return describe(row, sealed), audit.Record(ctx, tx, audit.Saved(row.UserID, kind, row.ID, row.Name, created, input))
}

func check(row db.ModelEndpoint, sealed credentials) fault.Fields {
	problems := fault.Fields{}
	problems.Require("name", row.Name, fault.MaxName)
	problems.Limit("base_url", row.BaseUrl, maxURLLength)
	switch base, err := url.Parse(row.BaseUrl); {
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		problems.Add("base_url", "must be an http or https URL")
	case base.User != nil || strings.ContainsAny(row.BaseUrl, "?#"):
		problems.Add("base_url", "must have no password, query or fragment: credentials go in api_key or headers")
	}
	if VendorOf(row.Protocol) == nil {
		problems.Add("protocol", "must be anthropic, openai_responses, openai_chat or gemini")
	}
	if err := outbound.CheckHeaders(sealed.Headers); err != nil {
		problems.Add("headers", err.Error())
	}
	if err := outbound.CheckHeaders(map[string]string{"api-key": sealed.APIKey}); err != nil {
		problems.Add("api_key", err.Error())
	}
	return problems
}

// Delete removes an endpoint.
func (s *Service) Delete(ctx context.Context, tx *store.Tx, userID, id string) error {
	if err := s.OnDelete.Run(ctx, tx, userID, id); err != nil {
		return err
	}
	name, err := tx.DeleteModelEndpoint(ctx, db.DeleteModelEndpointParams{UserID: userID, ID: id})
	if err != nil {
		return store.OrMissing(err, noun)
	}
	return audit.Record(ctx, tx, audit.Deleted(userID, kind, id, name))
}

func (s *Service) read(ctx context.Context, q *db.Queries, userID, id string) (db.ModelEndpoint, credentials, error) {
	row, err := q.GetModelEndpoint(ctx, db.GetModelEndpointParams{UserID: userID, ID: id})
	if err != nil {
		return row, credentials{}, store.OrMissing(err, noun)
	}
	sealed, err := s.open(ctx, q, row)
	return row, sealed, err
}

func (s *Service) open(ctx context.Context, q *db.Queries, row db.ModelEndpoint) (sealed credentials, err error) {
	cipher, err := s.keyring.Cipher(ctx, q, row.UserID)
	if err != nil {
		return sealed, err
	}
	plain, err := cipher.Open(row.Sealed, label(row))
	if err != nil {
		return sealed, err
	}
	err = json.Unmarshal(plain, &sealed)
	return sealed, err
}

func label(row db.ModelEndpoint) string { return "model endpoint " + row.ID }

func describe(row db.ModelEndpoint, sealed credentials) client.ModelEndpoint {
	return client.ModelEndpoint{
		ID: row.ID, Name: row.Name, BaseURL: row.BaseUrl, Protocol: row.Protocol,
		HeaderNames: append([]string{}, slices.Sorted(maps.Keys(sealed.Headers))...), HasAPIKey: sealed.APIKey != "",
		InsertedAt: row.InsertedAt.Seconds(), UpdatedAt: row.UpdatedAt.Seconds(),
	}
}
