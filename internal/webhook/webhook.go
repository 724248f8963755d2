// Package webhook sends an account's events to URLs of its choosing.
//
// An event is stored for each endpoint in the transaction that causes it, and
// stays until the endpoint accepts it or its attempts run out. Each endpoint has
// a sender of its own, so one that is slow or dead delays no other.
package webhook

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/config"
	"fountain/internal/fault"
	"fountain/internal/keeper"
	"fountain/internal/mail"
	"fountain/internal/outbound"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	kind           = "webhook_endpoint"
	maxEndpoints   = 20
	maxURL         = 2000
	maxDescription = 500
	lookupTimeout  = 3 * time.Second
)

// Service manages endpoints, and sends to them.
type Service struct {
	Store      *store.Store
	Keyring    *secret.Keyring
	Mailer     *mail.Mailer
	Config     config.Config
	Network    *outbound.Client
	Background *keeper.Group

	// silent holds the ids of accounts that are known to have no endpoint.
	silent sync.Map
}

// Input is a request whose fields have been checked.
type Input struct{ fields client.WebhookInput }

// Check checks the fields that are present. It may resolve a name, so it comes before any transaction.
func (s *Service) Check(ctx context.Context, in client.WebhookInput) (Input, error) {
	problems := fault.Fields{}
	if in.URL.Value = strings.TrimSpace(in.URL.Value); in.URL.Present {
		if problems.Require("url", in.URL.Value, maxURL); len(problems) == 0 {
			if problem := s.urlProblem(ctx, in.URL.Value); problem != "" {
				problems.Add("url", problem)
			}
		}
	}
	problems.Limit("description", in.Description.Value, maxDescription)
	if unknown := slices.IndexFunc(in.EventTypes.Value, func(filter string) bool { return !isFilter(filter) }); unknown >= 0 {
		problems.Add("event_types", fmt.Sprintf("has %.80q, which is not an event type, a family such as conversation.turn.*, or *", in.EventTypes.Value[unknown]))
	}
	if in.Status.Present && in.Status.Value != client.WebhookActive && in.Status.Value != client.WebhookDisabled {
		problems.Add("status", "must be active or disabled")
	}
	return Input{in}, problems.Err()
}

func (s *Service) urlProblem(ctx context.Context, text string) string {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Hostname() == "" || !s.allowsScheme(parsed.Scheme):
		return "must be a URL that starts with https://"
	case parsed.User != nil:
		return "must not hold a user name or a password"
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if err := s.Network.CheckHost(ctx, strings.ToLower(parsed.Hostname())); err != nil {
		return "is refused: " + err.Error()
	}
	return ""
}

func (s *Service) allowsScheme(scheme string) bool {
	return scheme == "https" || (scheme == "http" && s.Config.WebhookAllowHTTP)
}

// Create registers an endpoint.
func (s *Service) Create(ctx context.Context, tx *store.Tx, userID string, in Input) (created client.WebhookWithSecret, err error) {
	if !in.fields.URL.Present {
		return created, fault.Fields{"url": {fault.Blank}}
	}
	existing, err := tx.ListWebhookEndpoints(ctx, userID)
	if err != nil {
		return created, err
	}
	if len(existing) >= maxEndpoints {
		return created, fault.New(fault.Invalid, "webhook_limit_reached", "An account may have %d endpoints. Delete one first.", maxEndpoints)
	}
	row := db.WebhookEndpoint{ID: uuid.NewString(), UserID: userID, InsertedAt: db.Now()}
	in.fields.EventTypes.Present = true
	in.assignTo(&row)
	// Now, for the writes that share this commit; and after it, since an earlier one of them may then mark it.
	s.silent.Delete(userID)
	tx.AfterCommit(func() { s.silent.Delete(userID) })
	return s.saveWithNewSecret(ctx, tx, row, "created")
}

func (in Input) assignTo(row *db.WebhookEndpoint) {
	fields := in.fields
	fields.URL.AssignTo(&row.Url)
	if fields.Description.Present {
		row.Description = db.Null(fields.Description.Value)
	}
	if filters := fields.EventTypes.Value; len(filters) > 0 {
		row.EventTypes = strings.Join(distinct(filters), " ")
	} else if fields.EventTypes.Present {
		row.EventTypes = defaultFilters
	}
	switch {
	case fields.Status.Value == client.WebhookActive:
		row.ConsecutiveFailures, row.DisabledAt, row.DisabledReason = 0, 0, nil
	case fields.Status.Value == client.WebhookDisabled && row.DisabledAt == 0:
		row.DisabledAt, row.DisabledReason = db.Now(), new("Its owner paused it.")
	}
}

func distinct(values []string) (kept []string) {
	for _, value := range values {
		if !slices.Contains(kept, value) {
			kept = append(kept, value)
		}
	}
	return kept
}

// Update changes an endpoint.
func (s *Service) Update(ctx context.Context, tx *store.Tx, userID, id string, in Input) (client.Webhook, error) {
	row, err := get(ctx, tx.Queries, userID, id)
	if err != nil {
		return client.Webhook{}, err
	}
	wasDisabled, verb := row.DisabledAt != 0, "updated"
	if in.assignTo(&row); wasDisabled && row.DisabledAt == 0 {
		verb = "enabled"
	} else if !wasDisabled && row.DisabledAt != 0 {
		verb = "disabled"
	}
	return save(ctx, tx, row, verb)
}

// RotateSecret replaces an endpoint's secret, for retries too.
func (s *Service) RotateSecret(ctx context.Context, tx *store.Tx, userID, id string) (client.WebhookWithSecret, error) {
	row, err := get(ctx, tx.Queries, userID, id)
	if err != nil {
		return client.WebhookWithSecret{}, err
	}
	return s.saveWithNewSecret(ctx, tx, row, "secret_rotated")
}

func (s *Service) saveWithNewSecret(ctx context.Context, tx *store.Tx, row db.WebhookEndpoint, verb string) (saved client.WebhookWithSecret, err error) {
	cipher, err := s.Keyring.Cipher(ctx, tx.Queries, row.UserID)
	if err != nil {
		return saved, err
	}
	saved.Secret = "whsec_" + base64.RawURLEncoding.EncodeToString(secret.NewKey())
	row.SealedSecret = cipher.Seal([]byte(saved.Secret), secretLabel(row))
	saved.Data, err = save(ctx, tx, row, verb)
	return saved, err
}

func secretLabel(row db.WebhookEndpoint) string { return "webhook secret " + row.ID }

func save(ctx context.Context, tx *store.Tx, row db.WebhookEndpoint, verb string) (client.Webhook, error) {
	row.UpdatedAt = db.Now()
	if err := tx.PutWebhookEndpoint(ctx, db.PutWebhookEndpointParams(row)); err != nil {
		return client.Webhook{}, err
	}
	return describe(row), record(ctx, tx, row, verb)
}

func record(ctx context.Context, tx *store.Tx, row db.WebhookEndpoint, verb string) error {
	return audit.Record(ctx, tx, audit.Entry{
		UserID: row.UserID, Action: kind + "." + verb, ResourceType: kind, ResourceID: row.ID, Metadata: map[string]any{"host": host(row)},
	})
}

// host is all of an endpoint's URL that is safe to repeat: its path may be a credential.
func host(row db.WebhookEndpoint) string {
	parsed, _ := url.Parse(row.Url) // Check has parsed it
	return parsed.Host
}

// Delete removes an endpoint, with its deliveries and whatever it had yet to be sent.
func (s *Service) Delete(ctx context.Context, tx *store.Tx, userID, id string) error {
	row, err := get(ctx, tx.Queries, userID, id)
	if err != nil {
		return err
	}
	if err := tx.DeleteWebhookEndpoint(ctx, db.DeleteWebhookEndpointParams{UserID: userID, ID: id}); err != nil {
		return err
	}
	tx.AfterCommit(func() { s.poke(userID, id) })
	return record(ctx, tx, row, "deleted")
}

func get(ctx context.Context, q *db.Queries, userID, id string) (db.WebhookEndpoint, error) {
	row, err := q.GetWebhookEndpoint(ctx, db.GetWebhookEndpointParams{UserID: userID, ID: id})
	return row, store.OrMissing(err, "webhook endpoint")
}

// Get reads an endpoint.
func Get(ctx context.Context, q *db.Queries, userID, id string) (client.Webhook, error) {
	row, err := get(ctx, q, userID, id)
	return describe(row), err
}

// List returns an account's endpoints, newest first.
func List(ctx context.Context, q *db.Queries, userID string) ([]client.Webhook, error) {
	rows, err := q.ListWebhookEndpoints(ctx, userID)
	endpoints := make([]client.Webhook, len(rows))
	for i, row := range rows {
		endpoints[i] = describe(row)
	}
	return endpoints, err
}

func describe(row db.WebhookEndpoint) client.Webhook {
	status := client.WebhookActive
	if row.DisabledAt != 0 {
		status = client.WebhookDisabled
	}
	return client.Webhook{
		ID: row.ID, URL: row.Url, Description: row.Description, EventTypes: strings.Fields(row.EventTypes), Status: status,
		ConsecutiveFailures: row.ConsecutiveFailures, DisabledAt: row.DisabledAt.SecondsOrNil(), DisabledReason: row.DisabledReason,
		InsertedAt: row.InsertedAt.Seconds(), UpdatedAt: row.UpdatedAt.Seconds(),
	}
}
