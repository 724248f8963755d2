package comms

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"fountain/internal/fault"
	"fountain/internal/outbound"
)

type object = map[string]any

// provider is AgentMail or AgentPhone.
type provider struct{ channel, baseURL, key string }

func (s *Service) mail() provider {
	return provider{"email", s.Config.AgentMailBaseURL, s.Config.AgentMailAPIKey}
}

func (s *Service) phone() provider {
	return provider{"phone", s.Config.AgentPhoneBaseURL, s.Config.AgentPhoneAPIKey}
}

// call makes a request once: a repeat could buy or send twice.
func (p provider) call(ctx context.Context, method, path string, body, answer any) error {
	err := outbound.Call{Method: method, URL: p.baseURL + path, Bearer: p.key, JSON: body}.Do(ctx, answer)
	refusal, answered := errors.AsType[*outbound.StatusError](err)
	switch {
	case err == nil, answered && method == http.MethodDelete && refusal.Status == http.StatusNotFound:
		return nil
	case answered:
		return p.failure("refused: " + refusal.Error())
	}
	return p.failure("could not be reached, or its answer could not be read")
}

func (p provider) failure(what string) error {
	return fault.New(fault.Dependency, "provider_error", "The %s provider %s.", p.channel, what).With("channel", p.channel)
}

// holdings are what a contact has at the providers.
type holdings struct {
	InboxID   string `json:"inbox_id"`
	PersonaID string `json:"persona_id"`
	NumberID  string `json:"number_id"`
}

// Kind makes holdings the job that releases them.
func (holdings) Kind() string { return "release_contact" }

func inboxPath(id string) string { return "/v0/inboxes/" + url.PathEscape(id) }

func numberPath(id string) string { return "/v1/numbers/" + url.PathEscape(id) }

// release can be repeated. One provider's failure does not keep the other's holdings.
func (s *Service) release(ctx context.Context, held holdings) (err error) {
	if held.NumberID != "" {
		err = s.phone().call(ctx, http.MethodDelete, numberPath(held.NumberID), nil, nil)
	}
	if held.PersonaID != "" && err == nil {
		err = s.phone().call(ctx, http.MethodDelete, "/v1/agents/"+url.PathEscape(held.PersonaID), nil, nil)
	}
	if held.InboxID != "" {
		err = cmp.Or(s.mail().call(ctx, http.MethodDelete, inboxPath(held.InboxID), nil, nil), err)
	}
	return err
}

type sentText struct {
	ID     string `json:"id"`
	Status string `json:"status"`
}

func (s *Service) sendText(ctx context.Context, numberID, to, body string) (sent sentText, err error) {
	err = s.phone().call(ctx, http.MethodPost, "/v1/messages", object{"number_id": numberID, "to_number": to, "body": body}, &sent)
	return sent, err
}
