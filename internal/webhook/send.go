package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"fountain/internal/mail"
	"fountain/internal/secret"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	attemptTimeout   = 10 * time.Second
	attemptsAtOnce   = 16
	maxResponseBytes = 4096
	// maxFailures is how many events in a row may use up their attempts before the endpoint is disabled.
	maxFailures = 5
)

// retryWaits follow each failed attempt but the last, and add up to a day.
var retryWaits = []time.Duration{10 * time.Second, time.Minute, 10 * time.Minute, time.Hour, 3 * time.Hour, 7 * time.Hour, 13 * time.Hour}

// Resume starts a sender for each endpoint that has events waiting.
func (s *Service) Resume(ctx context.Context) error {
	if !s.Config.WebhooksEnabled {
		return nil
	}
	endpoints, err := s.Store.Read().ListWebhookEndpointsWithMessages(ctx)
	for _, endpoint := range endpoints {
		s.poke(endpoint.UserID, endpoint.ID)
	}
	return err
}

func (s *Service) poke(userID, id string) {
	s.Background.Poke("webhook "+id, func(ctx context.Context, pokes <-chan struct{}) error { return s.sendAll(ctx, userID, id, pokes) })
}

// sendAll sends each of an endpoint's messages when it is due, until none is left.
func (s *Service) sendAll(ctx context.Context, userID, id string, pokes <-chan struct{}) error {
	for {
		messages, err := s.Store.Read().NextWebhookMessages(ctx, db.NextWebhookMessagesParams{UserID: userID, EndpointID: id, Limit: attemptsAtOnce})
		if err != nil || len(messages) == 0 {
			return err
		}
		if wait := time.Until(messages[0].DueAt.Time()); wait > 0 {
			select {
			case <-time.After(wait):
			case <-pokes:
			case <-ctx.Done():
				return ctx.Err()
			}
			continue
		}
		var attempts errgroup.Group
		for _, message := range messages {
			if message.DueAt <= db.Now() {
				attempts.Go(func() error { return s.attempt(ctx, message) })
			}
		}
		if err := attempts.Wait(); err != nil {
			return err
		}
	}
}

func (s *Service) attempt(ctx context.Context, message db.WebhookMessage) error {
	key := db.GetWebhookEndpointParams{UserID: message.UserID, ID: message.EndpointID}
	endpoint, err := store.IgnoreNoRows(s.Store.Read().GetWebhookEndpoint(ctx, key))
	if err != nil || endpoint.ID == "" {
		return err
	}
	delivery := db.WebhookDelivery{
		ID: uuid.NewString(), UserID: message.UserID, EndpointID: message.EndpointID,
		EventID: message.EventID, EventType: message.EventType, Payload: message.Payload, Attempt: message.Attempts + 1,
	}
	held := endpoint.DisabledAt != 0 && (!message.Requested || message.Attempts > 0)
	if held {
		delivery.Error = new("not sent, since the endpoint is disabled")
	} else if err := s.deliver(ctx, endpoint, &delivery); err != nil {
		return err
	}
	return s.Store.Write(ctx, message.UserID, func(tx *store.Tx) error {
		endpoint, err := store.IgnoreNoRows(tx.GetWebhookEndpoint(ctx, key))
		if err != nil || endpoint.ID == "" {
			return err
		}
		delivery.InsertedAt = db.Now()
		if err := tx.InsertWebhookDelivery(ctx, db.InsertWebhookDeliveryParams(delivery)); err != nil {
			return err
		}
		if delivery.Error != nil && !held && int(message.Attempts) < len(retryWaits) {
			due := db.Now().Add(retryWaits[message.Attempts])
			return tx.PostponeWebhookMessage(ctx, db.PostponeWebhookMessageParams{UserID: message.UserID, ID: message.ID, DueAt: due})
		}
		if err := tx.DeleteWebhookMessage(ctx, db.DeleteWebhookMessageParams{UserID: message.UserID, ID: message.ID}); err != nil || held {
			return err
		}
		return s.tally(ctx, tx, endpoint, delivery.Error == nil)
	})
}

// deliver makes one attempt, and writes its outcome in delivery. An error is the server's own, and costs no attempt.
func (s *Service) deliver(ctx context.Context, endpoint db.WebhookEndpoint, delivery *db.WebhookDelivery) error {
	cipher, err := s.Keyring.Cipher(ctx, s.Store.Read(), endpoint.UserID)
	if err != nil {
		return err
	}
	key, err := cipher.Open(endpoint.SealedSecret, secretLabel(endpoint))
	if err != nil {
		return err
	}
	started := time.Now()
	failure := s.post(ctx, endpoint.Url, string(key), delivery)
	delivery.DurationMs = time.Since(started).Milliseconds()
	if errors.Is(failure, context.DeadlineExceeded) {
		failure = fmt.Errorf("no answer within %v", attemptTimeout)
	}
	if failure != nil {
		delivery.Error = new(db.Text(fmt.Sprintf("%.300s", failure)))
	}
	return ctx.Err()
}

func (s *Service) post(ctx context.Context, url, key string, delivery *db.WebhookDelivery) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(delivery.Payload))
	if err != nil {
		return err
	}
	if !s.allowsScheme(req.URL.Scheme) {
		return errors.New("this server now sends only to https URLs")
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	req.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"Fountain-Webhooks/1"},
		"Fountain-Event-Id": {delivery.EventID}, "Fountain-Event-Type": {delivery.EventType},
		"Fountain-Delivery-Attempt": {strconv.FormatInt(delivery.Attempt, 10)},
		"Fountain-Signature":        {"t=" + now + ",v1=" + secret.Sign(key, now, []byte(delivery.Payload))},
	}
	resp, err := s.Network.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes)) // the status has decided
	delivery.StatusCode = new(int64(resp.StatusCode))
	delivery.ResponseBody = db.Null(strings.ToValidUTF8(strings.ReplaceAll(string(answer), "\x00", ""), ""))
	switch resp.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("status %d: redirects are not followed", resp.StatusCode)
	}
	return fmt.Errorf("status %d", resp.StatusCode)
}

// tally counts an event that was accepted or given up on, and disables an endpoint that keeps failing.
func (s *Service) tally(ctx context.Context, tx *store.Tx, endpoint db.WebhookEndpoint, accepted bool) error {
	switch {
	case !accepted:
		endpoint.ConsecutiveFailures++
	case endpoint.ConsecutiveFailures == 0:
		return nil
	default:
		endpoint.ConsecutiveFailures = 0
	}
	if endpoint.ConsecutiveFailures < maxFailures || endpoint.DisabledAt != 0 {
		return tx.PutWebhookEndpoint(ctx, db.PutWebhookEndpointParams(endpoint))
	}
	reason := fmt.Sprintf("%d events in a row could not be delivered.", maxFailures)
	endpoint.DisabledAt, endpoint.DisabledReason = db.Now(), &reason
	if _, err := save(ctx, tx, endpoint, "disabled"); err != nil {
		return err
	}
	owner, err := store.IgnoreNoRows(tx.GetUser(ctx, endpoint.UserID))
	if err != nil || owner.ID == "" {
		return err
	}
	return s.Mailer.SendLater(ctx, tx, mail.Message{
		To: owner.Email, Subject: s.Config.ProductName + ": Your webhook to " + host(endpoint) + " is disabled",
		Text: reason + " When it works again, set its status to active with PATCH " + s.Config.PublicURL + "/api/webhooks/" + endpoint.ID +
			". The events that it misses are listed under its deliveries for 30 days, and can be redelivered.\n",
	})
}
