package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"math"
	"strconv"
	"time"

	"fountain/client"
	"fountain/internal/eventlog"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Event is something that happened to an account. Its data holds ids, states and labels, never content.
type Event struct {
	ID   string
	Type string
	At   db.Time
	Data map[string]any
}

// OnStage is the engine's hook, which makes an event of each stage event.
func (s *Service) OnStage(ctx context.Context, tx *store.Tx, c db.Conversation, stage *eventlog.Event) error {
	if s.isSilent(c.UserID) {
		return nil
	}
	return s.Emit(ctx, tx, c.UserID, Event{
		ID: strconv.FormatInt(stage.ID, 10), Type: "conversation." + stage.Stage + "." + stage.State, At: stage.At,
		Data: map[string]any{
			"conversation_id": c.ID, "agent_id": c.AgentID, "parent_conversation_id": c.ParentID, "status": c.Status,
			"stage": stage.Stage, "state": stage.State, "turn_id": db.Null(stage.TurnID), "duration_ms": stage.DurationMS,
			"labels": json.RawMessage(cmp.Or(c.Labels, "{}")),
		},
	})
}

func (s *Service) isSilent(userID string) bool {
	_, known := s.silent.Load(userID)
	return known || !s.Config.WebhooksEnabled
}

// Emit sends an event to each of the account's endpoints that wants it, once tx commits.
// Its type belongs in Catalogue.
func (s *Service) Emit(ctx context.Context, tx *store.Tx, userID string, event Event) error {
	if s.isSilent(userID) {
		return nil
	}
	endpoints, err := tx.ListWebhookEndpoints(ctx, userID)
	// On PostgreSQL, another server could add one.
	if err == nil && len(endpoints) == 0 && !tx.IsPostgres() {
		tx.AfterCommit(func() { s.silent.Store(userID, true) })
	}
	for i := 0; i < len(endpoints) && err == nil; i++ {
		if wants(endpoints[i].EventTypes, event.Type) {
			err = s.enqueue(ctx, tx, endpoints[i], event.message())
		}
	}
	return err
}

func (e Event) message() db.InsertWebhookMessageParams {
	payload, _ := json.Marshal(map[string]any{ // its data is plain values
		"id": e.ID, "type": e.Type, "created_at": e.At.Time().Format("2006-01-02T15:04:05.000000Z"), "data": e.Data,
	})
	return db.InsertWebhookMessageParams{EventID: e.ID, EventType: e.Type, Payload: string(payload)}
}

func (s *Service) enqueue(ctx context.Context, tx *store.Tx, endpoint db.WebhookEndpoint, message db.InsertWebhookMessageParams) error {
	message.UserID, message.EndpointID, message.DueAt = endpoint.UserID, endpoint.ID, db.Now()
	tx.AfterCommit(func() { s.poke(endpoint.UserID, endpoint.ID) })
	return tx.InsertWebhookMessage(ctx, message)
}

// Test sends an endpoint an event that no filter holds back.
func (s *Service) Test(ctx context.Context, tx *store.Tx, userID, id string) (client.WebhookQueued, error) {
	event := Event{ID: "test_" + rand.Text(), Type: "webhook.test", At: db.Now(), Data: map[string]any{"endpoint_id": id}}
	return s.request(ctx, tx, userID, id, event.message())
}

// Redeliver sends a delivery's event again, with a new round of attempts.
func (s *Service) Redeliver(ctx context.Context, tx *store.Tx, userID, id, deliveryID string) (client.WebhookQueued, error) {
	past, err := getDelivery(ctx, tx.Queries, userID, id, deliveryID)
	if err != nil {
		return client.WebhookQueued{}, err
	}
	return s.request(ctx, tx, userID, id, db.InsertWebhookMessageParams{EventID: past.EventID, EventType: past.EventType, Payload: past.Payload})
}

func (s *Service) request(ctx context.Context, tx *store.Tx, userID, id string, message db.InsertWebhookMessageParams) (client.WebhookQueued, error) {
	endpoint, err := get(ctx, tx.Queries, userID, id)
	if err != nil {
		return client.WebhookQueued{}, err
	}
	message.Requested = true
	return client.WebhookQueued{Queued: true, EventType: message.EventType}, s.enqueue(ctx, tx, endpoint, message)
}

func getDelivery(ctx context.Context, q *db.Queries, userID, id, deliveryID string) (db.WebhookDelivery, error) {
	row, err := q.GetWebhookDelivery(ctx, db.GetWebhookDeliveryParams{UserID: userID, EndpointID: id, ID: deliveryID})
	return row, store.OrMissing(err, "delivery")
}

// Deliveries lists an endpoint's attempts, newest first. before, unless empty, is the last of the previous page.
func Deliveries(ctx context.Context, q *db.Queries, userID, id, before string, limit int) ([]client.WebhookDelivery, error) {
	const defaultLimit, maxLimit = 50, 200
	last := db.WebhookDelivery{InsertedAt: math.MaxInt64}
	_, err := get(ctx, q, userID, id)
	if err == nil && before != "" {
		last, err = getDelivery(ctx, q, userID, id, before)
	}
	if err != nil {
		return nil, err
	}
	rows, err := q.ListWebhookDeliveries(ctx, db.ListWebhookDeliveriesParams{
		UserID: userID, EndpointID: id, BeforeAt: last.InsertedAt, BeforeID: last.ID, RowLimit: int32(min(cmp.Or(limit, defaultLimit), maxLimit)),
	})
	deliveries := make([]client.WebhookDelivery, len(rows))
	for i, row := range rows {
		deliveries[i] = client.WebhookDelivery{
			ID: row.ID, EventID: row.EventID, EventType: row.EventType, Attempt: row.Attempt, StatusCode: row.StatusCode,
			DurationMS: row.DurationMs, Error: row.Error, ResponseBody: row.ResponseBody, InsertedAt: row.InsertedAt.Seconds(),
		}
	}
	return deliveries, err
}

const deliveryRetention = 30 * 24 * time.Hour

// Prune deletes old deliveries.
func (s *Service) Prune(ctx context.Context) error {
	return s.Store.WriteUntilDone(ctx, "", func(tx *store.Tx) (int64, error) {
		return tx.PruneWebhookDeliveries(ctx, db.Now().Add(-deliveryRetention))
	})
}
