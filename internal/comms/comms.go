// Package comms gives a teammate an inbox, from AgentMail, and a phone number,
// from AgentPhone. The providers' keys stay on the server: agents get tools.
package comms

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/riverqueue/river"

	"fountain/client"
	"fountain/internal/config"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/team"
)

const flag = "team_comms"

// buyTime is far longer than buying takes. A contact that is not ready by then was cut short by a crash.
const buyTime = 5 * time.Minute

// Service manages contacts.
type Service struct {
	Team   *team.Service
	Config config.Config
}

// Status tells whether contacts can be had.
func (s *Service) Status() client.CommsStatus {
	return client.CommsStatus{Enabled: slices.Contains(s.Config.FeatureFlags, flag), Configured: s.Config.AgentMailAPIKey != "" && s.Config.AgentPhoneAPIKey != ""}
}

func (s *Service) available() error {
	switch status := s.Status(); {
	case !status.Enabled:
		return fault.New(fault.NotFound, "team_comms_not_enabled", "Email and phone are off. The operator turns them on with FEATURE_FLAGS_ON=%s.", flag)
	case !status.Configured:
		return fault.New(fault.Unavailable, "team_comms_not_configured", "Email and phone need AGENTMAIL_API_KEY and AGENTPHONE_API_KEY on the server.")
	}
	return nil
}

var (
	punctuation = regexp.MustCompile(`^tel:|\(0\)|[\s\pZ\p{Cf}\p{Pd}()./]`)
	e164        = regexp.MustCompile(`^\+[1-9]\d{7,14}$`)
)

// phoneNumber returns a number in E.164. One with no country code is taken as North American.
func phoneNumber(field, text string) (string, error) {
	number := punctuation.ReplaceAllString(text, "")
	switch {
	case strings.HasPrefix(number, "00"):
		number = "+" + number[2:]
	case len(number) == 10 && number[0] >= '2':
		number = "+1" + number
	case len(number) == 11 && number[0] == '1':
		number = "+" + number
	}
	if !e164.MatchString(number) {
		return "", fault.Fields{field: {"must be a phone number, with its country code outside the US and Canada"}}
	}
	return number, nil
}

func contactOf(ctx context.Context, q *db.Queries, userID, agentID string) (db.Contact, error) {
	c, err := store.IgnoreNoRows(q.GetContact(ctx, db.GetContactParams{UserID: userID, AgentID: agentID}))
	if err == nil && !c.Ready {
		err = fault.Missing("Contact")
	}
	return c, err
}

func save(ctx context.Context, tx *store.Tx, c db.Contact) error {
	saved, err := tx.SaveContact(ctx, db.SaveContactParams{
		UserID: c.UserID, ID: c.ID, Ready: c.Ready, InboxID: c.InboxID, Email: c.Email, PersonaID: c.PersonaID, NumberID: c.NumberID,
		Phone: c.Phone, PromptFromNumber: c.PromptFromNumber, OptedOutAt: c.OptedOutAt,
	})
	if err == nil && saved == 0 {
		err = fault.Missing("Teammate")
	}
	return err
}

func heldBy(c db.Contact) holdings { return holdings{c.InboxID, c.PersonaID, c.NumberID} }

// Give buys a teammate an inbox and a number: both, or neither.
func (s *Service) Give(ctx context.Context, userID, agentID, promptFrom string) error {
	if err := s.available(); err != nil {
		return err
	}
	mate, err := s.Team.Get(ctx, s.Team.Store.Read(), userID, agentID)
	if err != nil {
		return err
	}
	c, err := s.reserve(ctx, userID, agentID, promptFrom)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // what is bought must be recorded, even if the caller has gone
	if err := s.buy(ctx, &c, mate.Name); err != nil {
		return errors.Join(err, s.Team.Store.Write(ctx, userID, func(tx *store.Tx) error { return drop(ctx, tx, c) }))
	}
	return nil
}

func (s *Service) reserve(ctx context.Context, userID, agentID, promptFrom string) (c db.Contact, err error) {
	if promptFrom, err = phoneNumber("prompt_from_number", promptFrom); err != nil {
		return c, err
	}
	err = s.Team.Store.Write(ctx, userID, func(tx *store.Tx) error {
		switch held, err := tx.ListContacts(ctx, userID); {
		case err != nil:
			return err
		case slices.ContainsFunc(held, func(c db.Contact) bool { return c.AgentID == agentID }):
			return fault.New(fault.Conflict, "contact_already_provisioned", "This teammate already has an inbox and a number.")
		case len(held) >= s.Config.TeamContactCeiling:
			return fault.New(fault.PaymentRequired, "contact_limit_reached", "The account holds as many contacts as it may. Release one first.").
				With("count", len(held)).With("limit", s.Config.TeamContactCeiling)
		}
		if c, err = tx.InsertContact(ctx, db.InsertContactParams{ID: uuid.NewString(), UserID: userID, AgentID: agentID, PromptFromNumber: promptFrom, InsertedAt: db.Now()}); err != nil {
			return err
		}
		return tx.Enqueue(ctx, unfinished{userID, agentID, c.ID}, &river.InsertOpts{ScheduledAt: time.Now().Add(buyTime)})
	})
	return c, err
}

// buy records each purchase as it is made, so that a crash leaves none unknown but the one under way.
func (s *Service) buy(ctx context.Context, c *db.Contact, name string) error {
	inbox := object{"client_id": c.ID, "display_name": name}
	if s.Config.AgentMailDomain != "" {
		inbox["domain"] = s.Config.AgentMailDomain
	}
	var made struct {
		ID, Email, PhoneNumber string
		InboxID                string `json:"inbox_id"`
	}
	step := func(p provider, path string, body object, take func() string) error {
		made.ID = ""
		if err := p.call(ctx, http.MethodPost, path, body, &made); err != nil {
			return err
		}
		if take() == "" {
			return p.failure("gave no id or address")
		}
		return s.Team.Store.Write(ctx, c.UserID, func(tx *store.Tx) error {
			if err := save(ctx, tx, *c); err != nil || !c.Ready {
				return err
			}
			return s.Team.Record(ctx, tx, c.UserID, c.AgentID, "contact.provisioned", nil)
		})
	}
	if err := step(s.mail(), "/v0/inboxes", inbox, func() string { c.InboxID, c.Email = made.InboxID, made.Email; return c.InboxID }); err != nil {
		return err
	}
	persona := object{"name": name, "description": "A Fountain teammate", "voiceMode": "webhook"}
	if err := step(s.phone(), "/v1/agents", persona, func() string { c.PersonaID = made.ID; return c.PersonaID }); err != nil {
		return err
	}
	return step(s.phone(), "/v1/numbers", object{"country": "US", "agentId": c.PersonaID}, func() string {
		c.NumberID, c.Phone, c.Ready = made.ID, made.PhoneNumber, true
		return c.Phone
	})
}

// drop forgets a contact, and has a job release what it holds.
func drop(ctx context.Context, tx *store.Tx, c db.Contact) error {
	if err := tx.DeleteContact(ctx, db.DeleteContactParams{UserID: c.UserID, ID: c.ID}); err != nil {
		return err
	}
	return tx.Enqueue(ctx, heldBy(c), nil)
}

// DropAll drops an agent's contact, or with "" all of an account's.
func (s *Service) DropAll(ctx context.Context, tx *store.Tx, userID, agentID string) error {
	all, err := tx.ListContacts(ctx, userID)
	for i := 0; i < len(all) && err == nil; i++ {
		if c := all[i]; agentID == "" || c.AgentID == agentID {
			if err = drop(ctx, tx, c); err == nil {
				err = s.Team.Record(ctx, tx, userID, c.AgentID, "contact.released", nil)
			}
		}
	}
	return err
}

// Change sets the phone whose texts are prompts. A new one has not opted out.
func (s *Service) Change(ctx context.Context, tx *store.Tx, userID, agentID, promptFrom string) error {
	if err := s.available(); err != nil {
		return err
	}
	c, err := contactOf(ctx, tx.Queries, userID, agentID)
	if err == nil {
		promptFrom, err = phoneNumber("prompt_from_number", promptFrom)
	}
	if err != nil || promptFrom == c.PromptFromNumber {
		return err
	}
	c.PromptFromNumber, c.OptedOutAt = promptFrom, 0
	if err := save(ctx, tx, c); err != nil {
		return err
	}
	return s.Team.Record(ctx, tx, userID, agentID, "contact.updated", nil)
}

// Release gives a contact up at its providers, and then forgets it. It works with the flag off, too.
func (s *Service) Release(ctx context.Context, userID, agentID string) error {
	c, err := contactOf(ctx, s.Team.Store.Read(), userID, agentID)
	if err == nil {
		err = s.release(ctx, heldBy(c))
	}
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	return s.Team.Store.Write(ctx, userID, func(tx *store.Tx) error {
		if err := tx.DeleteContact(ctx, db.DeleteContactParams{UserID: userID, ID: c.ID}); err != nil {
			return err
		}
		return s.Team.Record(ctx, tx, userID, agentID, "contact.released", nil)
	})
}

// unfinished is the job that drops a contact if its buying never ended.
type unfinished struct {
	UserID  string `json:"user_id"`
	AgentID string `json:"agent_id"`
	ID      string `json:"id"`
}

func (unfinished) Kind() string { return "drop_unfinished_contact" }

// AddWorkers registers the background jobs.
func (s *Service) AddWorkers(workers *river.Workers) {
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[holdings]) error { return s.release(ctx, job.Args) }))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[unfinished]) error {
		return s.Team.Store.Write(ctx, job.Args.UserID, func(tx *store.Tx) error {
			c, err := store.IgnoreNoRows(tx.GetContact(ctx, db.GetContactParams{UserID: job.Args.UserID, AgentID: job.Args.AgentID}))
			if err != nil || c.ID != job.Args.ID || c.Ready {
				return err
			}
			return drop(ctx, tx, c)
		})
	}))
}
