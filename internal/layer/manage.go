package layer

import (
	"context"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// List returns a tenant's layers that are not retired, oldest first. An
// environment's id, unless empty, narrows them.
func (c *Cache) List(ctx context.Context, q *db.Queries, userID, environmentID string) ([]client.Layer, error) {
	rows, err := q.ListLayers(ctx, db.ListLayersParams{UserID: userID, InsertedAt: c.oldestFresh()})
	layers := []client.Layer{}
	for _, row := range rows {
		if environmentID == "" || row.EnvironmentID == environmentID {
			layers = append(layers, client.Layer{
				ID: row.ID, EnvironmentID: db.Null(row.EnvironmentID), ParentID: db.Null(row.ParentID), Kind: row.Kind, Status: row.Status,
				Commits: append([]string{}, strings.Fields(row.Commits)...), SizeBytes: row.Size,
				InsertedAt: row.InsertedAt.Seconds(), LastUsedAt: row.LastUsedAt.Seconds(), ExpiresAt: row.InsertedAt.Add(c.Lifetime).Seconds(),
			})
		}
	}
	return layers, err
}

// Drop retires a layer and those built on it.
func (c *Cache) Drop(ctx context.Context, tx *store.Tx, userID, id string) error {
	layers, err := c.List(ctx, tx.Queries, userID, "")
	if err != nil {
		return err
	}
	doomed := map[string]bool{}
	layers = slices.DeleteFunc(layers, func(l client.Layer) bool {
		doomed[l.ID] = l.ID == id || doomed[db.String(l.ParentID)] // a parent comes first
		return !doomed[l.ID]
	})
	if len(layers) == 0 {
		return fault.Missing("Layer")
	}
	return c.drop(ctx, tx, userID, layers)
}

// DropEnvironment retires all of an environment's layers.
func (c *Cache) DropEnvironment(ctx context.Context, tx *store.Tx, userID, environmentID string) error {
	layers, err := c.List(ctx, tx.Queries, userID, environmentID)
	if err != nil {
		return err
	}
	return c.drop(ctx, tx, userID, layers)
}

func (c *Cache) drop(ctx context.Context, tx *store.Tx, userID string, layers []client.Layer) error {
	tx.AfterCommit(c.Poke)
	for _, l := range layers {
		if _, err := tx.RetireLayer(ctx, db.RetireLayerParams{UserID: userID, ID: l.ID, Status: l.Status}); err != nil {
			return err
		}
		entry := audit.Entry{UserID: userID, Action: "layer.dropped", ResourceType: "layer", ResourceID: l.ID, Metadata: map[string]any{"kind": l.Kind}}
		if err := audit.Record(ctx, tx, entry); err != nil {
			return err
		}
	}
	return nil
}

// SourceChanged is the hook for a change that may outdate layers: a secret's, or
// the deletion of an environment or an account. Their keys are out of reach
// already, and this has their files removed.
func (c *Cache) SourceChanged(_ context.Context, tx *store.Tx, _, _ string) error {
	tx.AfterCommit(c.Poke)
	return nil
}
