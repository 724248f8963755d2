package egress

import (
	"cmp"
	"context"
	"math"
	"strings"

	"fountain/client"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	// maxRowsKept bounds the log of a conversation that never ends.
	maxRowsKept = 50_000
	// pruneBatch keeps each of the pruner's transactions short.
	pruneBatch = 2000
)

// Log returns a page of a conversation's log, newest first. A before of 0 starts at the newest row.
func (g *Gateway) Log(ctx context.Context, userID, conversationID string, before int64, limit int) (client.EgressPage, error) {
	page := client.EgressPage{Data: []client.EgressRow{}, Brokered: g.options.Broker}
	q := g.options.Store.Read()
	if _, err := q.GetEgressOwner(ctx, db.GetEgressOwnerParams{UserID: userID, ID: conversationID}); err != nil {
		return page, store.OrMissing(err, "conversation")
	}
	g.log.flush()
	rows, err := q.ListEgressRows(ctx, db.ListEgressRowsParams{
		UserID: userID, ConversationID: conversationID, Before: cmp.Or(before, math.MaxInt64), RowLimit: int32(limit) + 1,
	})
	if len(rows) > limit {
		rows, page.Next = rows[:limit], &rows[limit-1].ID
	}
	for _, row := range rows {
		page.Data = append(page.Data, client.EgressRow{
			ID: row.ID, At: row.StartedAt.Time(), Method: row.Method, Host: row.Host, Path: row.Path, Service: row.Service,
			CredentialKeys: strings.Fields(row.CredentialKeys), Status: row.Status, LatencyMS: row.LatencyMs, Error: row.Error,
		})
	}
	return page, err
}

// PruneLog removes the logs of conversations that are deleted or ended too long ago, and the oldest rows of very long ones.
func (g *Gateway) PruneLog(ctx context.Context) error {
	s := g.options.Store
	logs, err := s.Read().CountEgressRows(ctx)
	if err != nil {
		return err
	}
	for _, log := range logs {
		conversation, err := s.Read().GetEgressOwner(ctx, db.GetEgressOwnerParams{UserID: log.UserID, ID: log.ConversationID})
		if err != nil && !store.IsNoRows(err) {
			return err
		}
		ended := conversation.Status == "terminated" || conversation.Status == "failed"
		expired := ended && g.options.LogRetention > 0 && conversation.UpdatedAt.Add(g.options.LogRetention) < db.Now()
		excess := log.Total - maxRowsKept
		if err != nil || expired {
			excess = log.Total
		}
		for ; excess > 0; excess -= pruneBatch {
			err := s.Write(ctx, log.UserID, func(tx *store.Tx) error {
				return tx.DeleteOldestEgressRows(ctx, db.DeleteOldestEgressRowsParams{
					UserID: log.UserID, ConversationID: log.ConversationID, RowLimit: int32(min(excess, pruneBatch)),
				})
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
