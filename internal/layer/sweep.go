package layer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"fountain/internal/sandbox"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	sweepEvery = time.Minute
	// sweepGap makes one sweep of a burst of changes.
	sweepGap = 250 * time.Millisecond
)

// Start sweeps now, for the builds that the last server left, and from then on.
func (c *Cache) Start() {
	ctx, cancel := context.WithCancel(context.Background())
	c.stop = cancel
	c.stopped.Go(func() {
		for ctx.Err() == nil {
			if err := c.Sweep(ctx); err != nil && ctx.Err() == nil {
				c.Logger.Warn("some cached layers were left for later", "error", err)
			}
			select {
			case <-c.pokes:
			case <-time.After(sweepEvery):
			case <-ctx.Done():
			}
			select {
			case <-time.After(sweepGap):
			case <-ctx.Done():
			}
		}
	})
}

// Stop ends the sweeps.
func (c *Cache) Stop() {
	c.stop()
	c.stopped.Wait()
}

// Poke asks for a sweep soon.
func (c *Cache) Poke() {
	select {
	case c.pokes <- struct{}{}:
	default:
	}
}

// Released says that something has stopped using layers, of which one may be retired.
func (c *Cache) Released() {
	if c.lingering.Load() {
		c.Poke()
	}
}

// Sweep retires the layers that have had their day, and removes those that
// nothing uses. One failure does not stop it.
func (c *Cache) Sweep(ctx context.Context) error {
	c.sweeps.Lock()
	defer c.sweeps.Unlock()
	rows, err := c.store.Read().ListEveryLayer(ctx)
	errs := []error{err}
	kept := c.chooseKept(slices.DeleteFunc(slices.Clone(rows), func(row db.ListEveryLayerRow) bool { return !c.Node.Is(row.Layer.NodeID) }))
	doomed := slices.DeleteFunc(rows, func(row db.ListEveryLayerRow) bool {
		return kept[row.Layer.ID] || !c.Node.Is(row.Layer.NodeID) && !c.isOrphan(ctx, row.Layer)
	})
	c.lingering.Store(len(doomed) > 0)
	for _, row := range doomed {
		errs = append(errs, c.discard(ctx, row.Layer))
	}
	return errors.Join(errs...)
}

// isOrphan reports whether a layer's node has gone, and left it where this one can clear it away.
func (c *Cache) isOrphan(ctx context.Context, l db.Layer) bool {
	provider, layered := c.providerOf(l)
	if !layered || provider.Capabilities().Site == "" {
		return false
	}
	if gone, _ := c.Node.Gone(ctx, c.store.SQL(), l.NodeID); !gone { // in doubt, it stays
		return false
	}
	here, _ := provider.HasLayer(ctx, l.ID)
	return here || l.Status == Building || l.Status == Uncacheable
}

func (c *Cache) providerOf(l db.Layer) (provider sandbox.Layered, layered bool) {
	if i := slices.IndexFunc(c.Providers, func(p sandbox.Provider) bool { return p.Name() == l.Provider }); i >= 0 {
		provider, layered = c.Providers[i].(sandbox.Layered)
	}
	return provider, layered
}

// chooseKept takes rows with the oldest first, so parents before children.
func (c *Cache) chooseKept(rows []db.ListEveryLayerRow) map[string]bool {
	newest := map[string]string{}
	for _, row := range rows {
		if row.Layer.Status == Ready || row.Layer.Status == Uncacheable {
			newest[row.Layer.Key] = row.Layer.ID
		}
	}
	kept, oldest := map[string]bool{}, c.oldestFresh()
	var usable []db.Layer
	for _, row := range rows {
		l := row.Layer
		if l.Status == Building {
			kept[l.ID] = c.isHeld(l.ID)
		} else if newest[l.Key] == l.ID && !row.Outdated && l.InsertedAt > oldest && (l.ParentID == "" || kept[l.ParentID]) {
			kept[l.ID], usable = true, append(usable, l)
		}
	}
	for _, l := range overflow(usable, c.MaxBytes) {
		kept[l.ID] = false
	}
	return kept
}

// overflow chooses layers to give up until the rest fit. It takes from the tenant
// who has the most, so nobody can push out another's few, and takes that tenant's
// least recently used layer with nothing built on it.
func overflow(layers []db.Layer, maxBytes int64) (evicted []db.Layer) {
	var total int64
	byTenant, children := map[string]int64{}, map[string]int{}
	for _, l := range layers {
		total += l.Size
		byTenant[l.UserID] += l.Size
		children[l.ParentID]++
	}
	slices.SortStableFunc(layers, func(a, b db.Layer) int { return cmp.Compare(a.LastUsedAt, b.LastUsedAt) })
	for total > maxBytes && len(layers) > 0 {
		tenant := slices.MaxFunc(slices.Collect(maps.Keys(byTenant)), func(a, b string) int { return cmp.Compare(byTenant[a], byTenant[b]) })
		i := slices.IndexFunc(layers, func(l db.Layer) bool { return l.UserID == tenant && children[l.ID] == 0 })
		l := layers[i]
		total -= l.Size
		byTenant[tenant] -= l.Size
		children[l.ParentID]--
		layers, evicted = slices.Delete(layers, i, i+1), append(evicted, l)
	}
	return evicted
}

// discard retires a layer first. A launch that holds its key after that cannot
// have found it, and one that held it before is seen here.
func (c *Cache) discard(ctx context.Context, l db.Layer) error {
	if l.Status != Retired {
		var changed int64
		err := c.store.Write(ctx, l.UserID, func(tx *store.Tx) (err error) {
			changed, err = tx.RetireLayer(ctx, db.RetireLayerParams{UserID: l.UserID, ID: l.ID, Status: l.Status})
			return err
		})
		if err != nil || changed == 0 { // its build has just finished
			return err
		}
	}
	provider, layered := c.providerOf(l)
	if !layered || c.isHeld(l.ID) {
		return nil
	}
	if err := provider.Destroy(ctx, l.ID); err != nil {
		return err
	}
	if c.isHeld(l.Key) {
		return nil
	}
	if err := provider.RemoveLayer(ctx, l.ID); errors.Is(err, sandbox.ErrInUse) {
		return nil
	} else if err != nil {
		return err
	}
	return c.store.Write(ctx, l.UserID, func(tx *store.Tx) error {
		return tx.DeleteLayer(ctx, db.DeleteLayerParams{UserID: l.UserID, ID: l.ID})
	})
}
