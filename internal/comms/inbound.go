package comms

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/conversation"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	clockSlack = 5 * time.Minute
	// rememberTexts outlasts the provider's retries.
	rememberTexts = 7 * 24 * time.Hour
)

// Delivery is a request from AgentPhone.
type Delivery struct {
	ID, Timestamp, Signature string
	Body                     []byte
}

// Receipt is the answer to a Delivery.
type Receipt struct {
	Status string `json:"status" doc:"prompted, opted_out, opted_in, help, duplicate or ignored."`
	// A call is declined with these.
	Text   string `json:"text,omitempty"`
	Hangup bool   `json:"hangup,omitempty"`
}

type text struct{ MessageID, From, To, Message, MediaURL, Direction string }

func (s *Service) verify(d Delivery) error {
	if s.Config.AgentPhoneWebhookSecret == "" {
		return fault.New(fault.Unavailable, "team_comms_not_configured", "The server has no AGENTPHONE_WEBHOOK_SECRET.")
	}
	mac := hmac.New(sha256.New, []byte(s.Config.AgentPhoneWebhookSecret))
	mac.Write(append([]byte(d.Timestamp+"."), d.Body...))
	seconds, _ := strconv.ParseInt(d.Timestamp, 10, 64)
	if !hmac.Equal([]byte(d.Signature), []byte("sha256="+hex.EncodeToString(mac.Sum(nil)))) || time.Since(time.Unix(seconds, 0)).Abs() > clockSlack {
		return fault.New(fault.Unauthenticated, "invalid_signature", "The signature is wrong, or its timestamp is more than %v from now.", clockSlack)
	}
	return nil
}

// Receive makes a prompt of a text from a contact's own phone, once. An error has the provider send it again.
func (s *Service) Receive(ctx context.Context, d Delivery) (Receipt, error) {
	if err := s.verify(d); err != nil {
		return Receipt{}, err
	}
	var event struct {
		Event, Channel string
		Data           text
	}
	ignored := Receipt{Status: "ignored"}
	switch readable := json.Unmarshal(d.Body, &event) == nil; {
	case event.Channel == "voice":
		return Receipt{Status: "ignored", Text: "This number takes text messages only.", Hangup: true}, nil
	case !readable || event.Event != "agent.message" || event.Data.Direction != "inbound" || !s.Status().Enabled:
		return ignored, nil
	}
	t := event.Data
	t.From, _ = phoneNumber("from", t.From) // one that is no number matches no contact
	t.To, _ = phoneNumber("to", t.To)
	c, err := store.IgnoreNoRows(s.Team.Store.Read().FindContactByPhone(ctx, t.To))
	if err != nil || !c.Ready {
		return ignored, err
	}
	var status string
	err = s.Team.Store.Write(ctx, c.UserID, func(tx *store.Tx) (err error) {
		status, err = s.act(ctx, tx, c, d, t)
		return err
	})
	if confirmation := confirmations[status]; confirmation != "" && err == nil {
		if _, err := s.sendText(ctx, c.NumberID, t.From, s.Config.ProductName+": "+confirmation); err != nil {
			s.Team.Logger.Warn("could not confirm a keyword by text", "error", err)
		}
	}
	return Receipt{Status: status}, err
}

var confirmations = map[string]string{
	"opted_out": "you have opted out, and your texts no longer reach your teammate. Reply START to opt in again.",
	"opted_in":  "your texts reach your teammate again. Reply STOP to opt out.",
	"help":      "texts to this number go to your AI teammate. Reply STOP to opt out, or START to opt in. Message and data rates may apply.",
}

func (s *Service) act(ctx context.Context, tx *store.Tx, c db.Contact, d Delivery, t text) (status string, err error) {
	if c, err = contactOf(ctx, tx.Queries, c.UserID, c.AgentID); err != nil || t.From != c.PromptFromNumber {
		return "ignored", err
	}
	// The delivery's id is outside the signature, so a replay could change it but not the others.
	for kind, id := range map[string]string{"delivery": d.ID, "message": t.MessageID, "signature": d.Signature} {
		if id == "" {
			continue
		}
		if fresh, err := tx.MarkTextSeen(ctx, db.MarkTextSeenParams{ID: db.Text(fmt.Sprintf("%s %.200s", kind, id)), InsertedAt: db.Now()}); err != nil || fresh == 0 {
			return "duplicate", err
		}
	}
	switch word := strings.ToUpper(strings.Trim(t.Message, " \t\r\n.!")); {
	case slices.Contains([]string{"STOP", "STOPALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT"}, word):
		status, c.OptedOutAt = "opted_out", db.Now()
	case word == "START" || word == "UNSTOP":
		status, c.OptedOutAt = "opted_in", 0
	case word == "HELP":
		return "help", nil
	default:
		return s.prompt(ctx, tx, c, t)
	}
	if err := save(ctx, tx, c); err != nil {
		return "", err
	}
	return status, s.Team.Record(ctx, tx, c.UserID, c.AgentID, "contact."+status, nil)
}

func (s *Service) prompt(ctx context.Context, tx *store.Tx, c db.Contact, t text) (status string, err error) {
	message := strings.TrimSpace(t.Message + "\n" + t.MediaURL)
	owner, err := s.Team.Accounts.Get(ctx, tx.Queries, c.UserID)
	if err != nil || c.OptedOutAt != 0 || owner.SuspendedAt != 0 || message == "" {
		return "ignored", err
	}
	wrapped := fmt.Sprintf("[Text message from your owner, at %s. They will not see your reply here: answer with sms_send.]\n\n%s", t.From, message)
	input, err := conversation.ParsePrompt(client.Prompt{Prompt: wrapped, Queue: true})
	if err != nil {
		return "", err
	}
	sent, err := s.Team.Message(ctx, tx, c.UserID, c.AgentID, input)
	if err != nil {
		return "", err
	}
	return "prompted", s.Team.Record(ctx, tx, c.UserID, c.AgentID, "contact.prompted", map[string]any{"conversation_id": sent.ConversationID, "prompt_bytes": len(t.Message)})
}

// Prune forgets the texts that can no longer come again.
func (s *Service) Prune(ctx context.Context) error {
	return s.Team.Store.Write(ctx, "", func(tx *store.Tx) error { return tx.PruneSeenTexts(ctx, db.Now().Add(-rememberTexts)) })
}
