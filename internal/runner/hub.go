package runner

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/audit"
	"fountain/internal/cluster"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	seeEvery = 20 * time.Second
	// changedHint says that one of a tenant's runners has come, gone or been deleted.
	changedHint = "runner"
)

// Hub is the server's side of every runner. Its rows say which are online, and at which node.
type Hub struct {
	// OnChange runs when a runner connects, drops or is deleted. Its id is the runner's.
	OnChange store.Hooks
	// Adopt has the sandboxes that wait for a runner looked at again. It must not block.
	Adopt func()

	store   *store.Store
	node    *cluster.Node
	links   sync.Map // by runner id, each *held
	closed  context.Context
	close   context.CancelFunc
	serving sync.RWMutex // read-locked by each Serve
	// registering keeps Sweep from seeing a row whose link is not held yet.
	registering sync.RWMutex
}

// held is a link that this node holds.
type held struct {
	*Link
	// recheck has its row read again.
	recheck chan struct{}
}

// NewHub returns a hub with no links.
func NewHub(s *store.Store, node *cluster.Node) *Hub {
	h := &Hub{store: s, node: node}
	h.closed, h.close = context.WithCancel(context.Background())
	node.On(changedHint, func(id, _ string) {
		if found, ok := h.links.Load(id); ok {
			select {
			case found.(*held).recheck <- struct{}{}:
			default:
			}
		}
		h.Adopt()
	})
	return h
}

// Hello is what a daemon says of itself.
type Hello struct {
	Name     string `query:"name"`
	Hostname string `query:"hostname"`
	OS       string `query:"os"`
	Arch     string `query:"arch"`
	Version  string `query:"version"`
	Root     string `query:"root"`
	Trusted  bool   `query:"trusted"`
	Protocol string `query:"protocol"`
	Daemon   string `query:"daemon" doc:"The same for each connection of one process."`
}

var runnerName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// Admit refuses a daemon that Serve would refuse.
func (h *Hub) Admit(ctx context.Context, q *db.Queries, userID string, hello Hello) error {
	switch {
	case hello.Protocol != Protocol || hello.Daemon == "":
		return fault.New(fault.BadRequest, "runner_unsupported", "This daemon speaks another protocol. Run `fountain runner` from the same release as the server.")
	case !runnerName.MatchString(hello.Name):
		return fault.New(fault.BadRequest, "invalid_runner", "A runner's name has up to 63 lower-case letters, digits, dots, dashes and underscores, and starts with a letter or digit.")
	case len(hello.Hostname) > 255 || len(hello.OS) > 40 || len(hello.Arch) > 40 || len(hello.Version) > 80 || len(hello.Root) > 1024 || len(hello.Daemon) > 80:
		return fault.New(fault.BadRequest, "invalid_runner", "The runner's host name, system, version or root is too long.")
	}
	known, err := q.ListRunners(ctx, userID)
	for _, r := range known {
		switch {
		case r.Name != hello.Name:
		case r.Trusted != hello.Trusted: // its sandboxes would seem to be gone
			return fault.New(fault.BadRequest, "invalid_runner", "The runner %s was registered with another choice of --trusted. Give this one another --name, or delete that one.", r.Name)
		case r.NodeID != "" && r.Daemon != hello.Daemon:
			return fault.New(fault.Conflict, "runner_already_connected", "A runner named %s is already connected. Stop it, or give this one another --name.", r.Name)
		case rootOf(r.Daemon) != rootOf(hello.Daemon):
			return refuseIfUsed(ctx, q, r)
		}
	}
	return err
}

// rootOf returns the id of a daemon's root, which its own id starts with.
func rootOf(daemon string) string {
	root, _, _ := strings.Cut(daemon, ".")
	return root
}

// refuseIfUsed keeps a runner's name from a daemon with another root, which would report its sandboxes as gone.
func refuseIfUsed(ctx context.Context, q *db.Queries, r db.Runner) error {
	used, err := q.RunnerHasSandboxes(ctx, db.RunnerHasSandboxesParams{UserID: r.UserID, Pattern: prefixOf(r.ID) + "%"})
	if err != nil || !used {
		return err
	}
	return fault.New(fault.BadRequest, "invalid_runner",
		"The runner %s has sandboxes in %s on %s, and this daemon's --root does not hold them. Run it there, give this one another --name, or delete that one.", r.Name, r.Root, r.Hostname)
}

// Serve registers a daemon, and holds its link until that or ctx ends.
func (h *Hub) Serve(ctx context.Context, userID string, hello Hello, conn io.ReadWriteCloser) error {
	h.serving.RLock()
	defer h.serving.RUnlock()
	link := &held{NewLink(conn, hello.Trusted), make(chan struct{}, 1)}
	defer link.session.Close()
	r, err := h.register(ctx, userID, hello, link)
	if err != nil {
		return err
	}
	defer func() {
		// If this fails, Sweep does it once the database is back.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		h.links.CompareAndDelete(r.ID, link)
		_, _ = h.see(ctx, r, "")
	}()
	for tick := time.Tick(seeEvery); ; {
		select {
		case <-tick:
		case <-link.recheck:
		case <-link.session.Done():
			return nil
		case <-ctx.Done():
			return nil
		case <-h.closed.Done():
			return nil
		}
		if current, err := h.see(ctx, r, h.node.ID); err == nil && !current {
			return nil
		}
	}
}

func (h *Hub) register(ctx context.Context, userID string, hello Hello, link *held) (r db.Runner, err error) {
	h.registering.RLock()
	defer h.registering.RUnlock()
	err = h.store.Write(ctx, userID, func(tx *store.Tx) (err error) {
		if err := h.Admit(ctx, tx.Queries, userID, hello); err != nil {
			return err
		}
		id := uuid.NewString()
		r, err = tx.SaveRunner(ctx, db.SaveRunnerParams{
			ID: id, UserID: userID, Name: hello.Name, Hostname: db.Text(hello.Hostname), Os: db.Text(hello.OS), Arch: db.Text(hello.Arch),
			Version: db.Text(hello.Version), Root: db.Text(hello.Root), Trusted: hello.Trusted, Daemon: db.Text(hello.Daemon),
			NodeID: h.node.ID, ConnectedAt: db.Now(),
		})
		if err == nil && r.ID == id {
			err = audit.Record(ctx, tx, audit.Entry{UserID: userID, Action: "runner.registered", ResourceType: "runner", ResourceID: id, Metadata: map[string]any{"name": r.Name}})
		}
		if err != nil {
			return err
		}
		tx.AfterCommit(func() {
			if old, replaced := h.links.Swap(r.ID, link); replaced {
				old.(*held).session.Close()
			}
		})
		return h.changed(ctx, tx, r)
	})
	return r, err
}

func (h *Hub) changed(ctx context.Context, tx *store.Tx, r db.Runner) error {
	tx.AfterCommit(func() { h.node.Everywhere(changedHint, r.ID, "") })
	return h.OnChange.Run(ctx, tx, r.UserID, r.ID)
}

// see records which node holds one connection of a runner, and reports whether that is its latest.
func (h *Hub) see(ctx context.Context, r db.Runner, node string) (current bool, err error) {
	err = h.store.Write(ctx, r.UserID, func(tx *store.Tx) error {
		was, err := store.IgnoreNoRows(tx.GetRunner(ctx, db.GetRunnerParams{UserID: r.UserID, ID: r.ID}))
		if current = was.ConnectedAt == r.ConnectedAt; err != nil || !current {
			return err
		}
		if err := tx.SeeRunner(ctx, db.SeeRunnerParams{UserID: r.UserID, ID: r.ID, NodeID: node, LastSeenAt: db.Now()}); err != nil || was.NodeID == node {
			return err
		}
		return h.changed(ctx, tx, r)
	})
	return current, err
}

// Sweep marks as offline the runners whose links ended with a server.
func (h *Hub) Sweep(ctx context.Context) error {
	h.registering.Lock()
	defer h.registering.Unlock()
	online, err := h.store.Read().ListOnlineRunners(ctx)
	for i := 0; i < len(online) && err == nil; i++ {
		_, linked := h.links.Load(online[i].ID)
		gone := !linked
		if !h.node.Is(online[i].NodeID) {
			gone, err = h.node.Gone(ctx, h.store.SQL(), online[i].NodeID)
		}
		if gone && err == nil {
			_, err = h.see(ctx, online[i], "")
		}
	}
	return err
}

// Close ends the links. The daemons connect again, to whichever node answers.
func (h *Hub) Close() {
	h.close()
	h.serving.Lock()
	defer h.serving.Unlock()
}

// List returns a tenant's runners, the most recently connected first.
func List(ctx context.Context, q *db.Queries, userID string) ([]client.Runner, error) {
	rows, err := q.ListRunners(ctx, userID)
	shown := slices.Grow([]client.Runner{}, len(rows))
	for _, r := range rows {
		shown = append(shown, client.Runner{
			ID: r.ID, Name: r.Name, Hostname: db.Null(r.Hostname), OS: db.Null(r.Os), Arch: db.Null(r.Arch), Version: db.Null(r.Version), Root: db.Null(r.Root),
			Trusted: r.Trusted, Online: r.NodeID != "", ConnectedAt: r.ConnectedAt.SecondsOrNil(), LastSeenAt: r.LastSeenAt.SecondsOrNil(), CreatedAt: r.CreatedAt.Seconds(),
		})
	}
	return shown, err
}

// Delete forgets a runner and drops its link. Its sandboxes are lost, and their files stay on its machine.
func (h *Hub) Delete(ctx context.Context, tx *store.Tx, userID, id string) error {
	r, err := tx.GetRunner(ctx, db.GetRunnerParams{UserID: userID, ID: id})
	if err != nil {
		return store.OrMissing(err, "runner")
	}
	if err := tx.DeleteRunner(ctx, db.DeleteRunnerParams{UserID: userID, ID: id}); err != nil {
		return err
	}
	if err := audit.Record(ctx, tx, audit.Deleted(userID, "runner", id, r.Name)); err != nil {
		return err
	}
	return h.changed(ctx, tx, r)
}
