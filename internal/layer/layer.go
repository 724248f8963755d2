// Package layer keeps track of the cached results of environments' builds.
//
// A row is stored before its machine or its files exist, and deleted after they
// are confirmed gone. A retired layer serves no new launch, and its files stay
// for as long as a sandbox's disk lies on them.
//
//	building ──► ready | uncacheable ──► retired
package layer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"fountain/internal/cluster"
	"fountain/internal/sandbox"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// The statuses of a layer.
const (
	Building = "building"
	Ready    = "ready"
	// Uncacheable has no files. It records that this build cannot be a layer.
	Uncacheable = "uncacheable"
	Retired     = "retired"
)

// touchEvery spares most launches a write.
const touchEvery = time.Minute

// ErrUncacheable is how a build says that its result cannot be kept.
var ErrUncacheable = errors.New("the build cannot be cached")

// Options are a Cache's settings.
type Options struct {
	// Node uses only the layers that it built, so that it knows which of them are in use.
	Node      *cluster.Node
	Providers []sandbox.Provider
	// Lifetime counts from a layer's build, so that what it downloaded is renewed.
	Lifetime time.Duration
	// MaxBytes bounds the layers that new launches can use.
	MaxBytes int64
	Logger   *slog.Logger
}

// Cache is every tenant's layers.
type Cache struct {
	Options
	store   *store.Store
	pokes   chan struct{}
	sweeps  sync.Mutex
	stop    func()
	stopped sync.WaitGroup
	// lingering is set while a retired layer may be waiting for its last user.
	lingering atomic.Bool

	mu sync.Mutex
	// held counts, by key, the launches and builds that are using layers, and
	// marks by id the builds of this process.
	held map[string]int
}

// New returns a Cache, which removes nothing until Start.
func New(s *store.Store, options Options) *Cache {
	return &Cache{Options: options, store: s, pokes: make(chan struct{}, 1), held: map[string]int{}, stop: func() {}}
}

// Recipe is all that a layer is made from.
type Recipe struct {
	UserID, EnvironmentID, Kind string
	Provider                    sandbox.Layered
	// On is what its build starts from.
	On sandbox.Disk
	// Inputs is whatever else could change the result. It must encode as JSON.
	Inputs  any
	Secrets []db.Secret
	// Commits, joined by spaces, is apart from the key: a layer for newer commits replaces the older.
	Commits string
}

// Key is the same for recipes that differ at most in their commits.
func (r Recipe) Key() string {
	var versions []string
	for _, secret := range r.Secrets {
		versions = append(versions, fmt.Sprint(secret.ID, " ", secret.UpdatedAt))
	}
	base := r.Provider.BaseVersion(r.On.Image != "" || r.Kind == KindImage)
	encoded, _ := json.Marshal([]any{r.UserID, r.EnvironmentID, r.Kind, r.Provider.Name(), base, r.On, r.Inputs, versions})
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// The kinds of layer, in the order in which they lie.
const (
	KindImage    = "image"
	KindPackages = "packages"
	KindSetup    = "setup"
	KindRefresh  = "refresh"
)

func (r Recipe) parent() string {
	if len(r.On.Layers) == 0 {
		return r.On.Image
	}
	return r.On.Layers[len(r.On.Layers)-1]
}

// Find returns the layer with the recipe's commits, or else its newest with
// others, or else one with no id. No layer of the recipe, including one that is
// built later, loses its files until ctx ends.
func (c *Cache) Find(ctx context.Context, r Recipe) (db.Layer, error) {
	key := r.Key()
	context.AfterFunc(ctx, c.hold(key))
	found, err := c.store.Read().FindLayers(ctx, db.FindLayersParams{UserID: r.UserID, Key: key, InsertedAt: c.oldestFresh()})
	found = slices.DeleteFunc(found, func(l db.Layer) bool { return !c.Node.Is(l.NodeID) })
	if err != nil || len(found) == 0 {
		return db.Layer{}, err
	}
	layer := found[max(0, slices.IndexFunc(found, func(l db.Layer) bool { return l.Commits == r.Commits }))]
	if layer.Status == Ready {
		// A database may be restored without the sandboxes' directory.
		if exists, err := r.Provider.HasLayer(ctx, layer.ID); err != nil || !exists {
			return db.Layer{}, err
		}
	}
	if db.Now() < layer.LastUsedAt.Add(touchEvery) {
		return layer, nil
	}
	return layer, c.store.Write(ctx, r.UserID, func(tx *store.Tx) error {
		return tx.TouchLayer(ctx, db.TouchLayerParams{UserID: r.UserID, ID: layer.ID, LastUsedAt: db.Now()})
	})
}

// Build records a layer, and has build make it under that name and return its
// size. After ErrUncacheable it returns a layer with that status. Whatever a
// failed build leaves is cleared away.
func (c *Cache) Build(ctx context.Context, r Recipe, build func(name string) (int64, error)) (db.Layer, error) {
	layer := db.Layer{ID: uuid.NewString(), Key: r.Key(), Commits: r.Commits, Status: Ready}
	defer c.Poke()
	defer c.hold(layer.ID)()
	err := c.store.Write(ctx, r.UserID, func(tx *store.Tx) error {
		err := tx.InsertLayer(ctx, db.InsertLayerParams{
			ID: layer.ID, UserID: r.UserID, EnvironmentID: r.EnvironmentID, Provider: r.Provider.Name(), NodeID: c.Node.ID, Kind: r.Kind,
			ParentID: r.parent(), Key: layer.Key, Commits: r.Commits, InsertedAt: db.Now(),
		})
		for i := 0; i < len(r.Secrets) && err == nil; i++ {
			err = tx.InsertLayerSecret(ctx, db.InsertLayerSecretParams{LayerID: layer.ID, SecretID: r.Secrets[i].ID, SecretUpdatedAt: r.Secrets[i].UpdatedAt})
		}
		return err
	})
	if err != nil {
		return db.Layer{}, err
	}
	if layer.Size, err = build(layer.ID); errors.Is(err, ErrUncacheable) {
		layer.Status, err = Uncacheable, r.Provider.Destroy(ctx, layer.ID)
	}
	if err != nil {
		layer.Status = Retired
	}
	ctx = context.WithoutCancel(ctx)
	return layer, cmp.Or(err, c.store.Write(ctx, r.UserID, func(tx *store.Tx) error {
		return tx.FinishLayer(ctx, db.FinishLayerParams{UserID: r.UserID, ID: layer.ID, Status: layer.Status, Size: layer.Size, LastUsedAt: db.Now()})
	}))
}

func (c *Cache) oldestFresh() db.Time { return db.Now().Add(-c.Lifetime) }

func (c *Cache) hold(name string) (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held[name]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.held[name]--; c.held[name] == 0 {
			delete(c.held, name)
			c.Released()
		}
	}
}

func (c *Cache) isHeld(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.held[name] > 0
}
