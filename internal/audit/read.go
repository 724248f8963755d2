package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// The size of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 500
)

// Page returns part of an account's trail, newest first. Its cost follows the
// size of the page, whatever the filter and however long the trail.
func Page(ctx context.Context, s *store.Store, userID string, filter client.AuditFilter) (client.AuditPage, error) {
	limit := min(cmp.Or(filter.Limit, DefaultLimit), MaxLimit)
	page := client.AuditPage{Data: []client.AuditEvent{}, Meta: client.AuditPageMeta{Limit: limit}}
	span, err := spanOf(ctx, s.Read(), userID, filter)
	if store.IsNoRows(err) {
		return page, nil // the cursor's row was pruned, and so was everything older
	}
	if err != nil {
		return page, err
	}
	span.RowLimit = int32(limit) + 1
	var rows []db.AuditEvent
	if filter.ActionPrefix == "" && filter.ResourceType == "" {
		rows, err = s.Read().PageAuditEvents(ctx, span)
	} else {
		rows, err = pageByAction(ctx, s, span, filter)
	}
	page.Meta.HasMore = len(rows) > limit
	for _, row := range rows[:min(len(rows), limit)] {
		page.Data = append(page.Data, Describe(row))
		page.Meta.NextCursor = &row.ID
	}
	return page, err
}

func spanOf(ctx context.Context, q *db.Queries, userID string, filter client.AuditFilter) (db.PageAuditEventsParams, error) {
	span := db.PageAuditEventsParams{UserID: userID, SinceAt: 1, UntilAt: math.MaxInt64, BeforeID: math.MaxInt64}
	if filter.Since != "" {
		since, _, err := ParseTime(filter.Since)
		if err != nil {
			return span, badTime("since")
		}
		span.SinceAt = max(1, db.At(since))
	}
	if filter.Until != "" {
		until, precision, err := ParseTime(filter.Until)
		if err != nil {
			return span, badTime("until")
		}
		span.UntilAt = max(1, db.At(until.Add(precision))-1)
	}
	if filter.Before != 0 {
		at, err := q.GetAuditEventTime(ctx, db.GetAuditEventTimeParams{ID: filter.Before, UserID: userID})
		if err != nil {
			return span, err
		}
		if at <= span.UntilAt {
			span.UntilAt, span.BeforeID = at, filter.Before
		}
	}
	return span, nil
}

func badTime(name string) error {
	return fault.New(fault.BadRequest, name+" must be an ISO 8601 timestamp", "%s must be a time such as 2027-01-02T15:04:05Z, or a date.", name)
}

// ParseTime reads an ISO 8601 time or date from a query, in UTC unless it says
// otherwise. precision is the length of the period that it names.
func ParseTime(text string) (t time.Time, precision time.Duration, err error) {
	if t, err = time.Parse(time.DateOnly, text); err == nil {
		return t, 24 * time.Hour, nil
	}
	// An unescaped + in a query reads as a space.
	if t, err = time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")); err != nil {
		t, err = time.Parse("2006-01-02T15:04:05", text)
	}
	if t.Nanosecond() != 0 {
		return t, time.Microsecond, err
	}
	return t, time.Second, err
}

// listActions hops through the index from each action to the next. An action
// always has the same resource type.
const listActions = `
WITH RECURSIVE actions (name) AS (
    SELECT min(action) FROM audit_events WHERE user_id || '' = $1
    UNION ALL
    SELECT (SELECT min(action) FROM audit_events WHERE user_id || '' = $1 AND action > name) FROM actions WHERE name IS NOT NULL
)
SELECT name, (SELECT resource_type FROM audit_events WHERE user_id || '' = $1 AND action = name ORDER BY inserted_at DESC, id DESC LIMIT 1)
FROM actions WHERE name IS NOT NULL`

// pageByAction merges the newest rows of each action that passes the filter.
func pageByAction(ctx context.Context, s *store.Store, span db.PageAuditEventsParams, filter client.AuditFilter) ([]db.AuditEvent, error) {
	actions, err := matchingActions(ctx, s, span.UserID, filter)
	if err != nil {
		return nil, err
	}
	var rows []db.AuditEvent
	for _, action := range actions {
		more, err := s.Read().PageAuditEventsOfAction(ctx, db.PageAuditEventsOfActionParams{
			UserID: span.UserID, Action: action, SinceAt: span.SinceAt, UntilAt: span.UntilAt, BeforeID: span.BeforeID, RowLimit: span.RowLimit,
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
		slices.SortFunc(rows, func(a, b db.AuditEvent) int {
			return cmp.Or(cmp.Compare(b.InsertedAt, a.InsertedAt), cmp.Compare(b.ID, a.ID))
		})
		if len(rows) >= int(span.RowLimit) {
			rows = rows[:span.RowLimit]
			span.SinceAt = rows[len(rows)-1].InsertedAt // nothing older can still make the page
		}
	}
	return rows, nil
}

func matchingActions(ctx context.Context, s *store.Store, userID string, filter client.AuditFilter) (actions []string, err error) {
	rows, err := s.SQL().QueryContext(ctx, listActions, userID)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var action, resourceType string
		if err := rows.Scan(&action, &resourceType); err != nil {
			return nil, err
		}
		if strings.HasPrefix(action, filter.ActionPrefix) && cmp.Or(filter.ResourceType, resourceType) == resourceType {
			actions = append(actions, action)
		}
	}
	return actions, rows.Err()
}

// Describe returns a row as the API shows it.
func Describe(row db.AuditEvent) client.AuditEvent {
	event := client.AuditEvent{
		ID: row.ID, InsertedAt: row.InsertedAt.Seconds(), Actor: row.Actor, Action: row.Action,
		ResourceType: row.ResourceType, ResourceID: db.Null(row.ResourceID), RequestIP: db.Null(row.RequestIp),
	}
	_ = json.Unmarshal([]byte(row.Metadata), &event.Metadata) // Record encoded it
	return event
}

// Prune deletes the rows that are older than retention, unless that is zero.
func Prune(ctx context.Context, s *store.Store, retention time.Duration) error {
	if retention == 0 {
		return nil
	}
	return s.WriteUntilDone(ctx, "", func(tx *store.Tx) (int64, error) { return tx.PruneAuditEvents(ctx, db.Now().Add(-retention)) })
}
