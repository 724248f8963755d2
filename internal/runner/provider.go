package runner

import (
	"context"
	"errors"
	"io"
	"net"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/sandbox"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// ProviderName is the provider of every sandbox on a runner. Such a sandbox's name holds its runner's id.
const ProviderName = "runner"

// ErrOffline refuses work for a sandbox whose runner is not connected.
var ErrOffline = fault.New(fault.Unavailable, "runner_offline", "The sandbox's runner is offline. Start `fountain runner` on its machine, then try again.").After(30 * time.Second)

func prefixOf(runnerID string) string {
	return ProviderName + "-" + strings.ReplaceAll(runnerID, "-", "") + "-"
}

// runnerOf returns "" for a sandbox on another provider.
func runnerOf(name string) string {
	rest, onRunner := strings.CutPrefix(name, ProviderName+"-")
	digits, _, _ := strings.Cut(rest, "-")
	if id, err := uuid.Parse(digits); onRunner && err == nil {
		return id.String()
	}
	return ""
}

// Of describes the runner of a sandbox, or returns nil if it is on none.
func Of(ctx context.Context, q *db.Queries, userID, name string) (*client.SandboxRunner, error) {
	if runnerOf(name) == "" {
		return nil, nil
	}
	r, err := store.IgnoreNoRows(q.GetRunner(ctx, db.GetRunnerParams{UserID: userID, ID: runnerOf(name)}))
	shown := &client.SandboxRunner{ID: db.Null(r.ID), Name: db.Null(r.Name), Hostname: db.Null(r.Hostname), Online: r.NodeID != ""}
	if r.Trusted {
		shown.Path = new(path.Join(r.Root, "trusted", name, sandbox.Home))
	} else if r.Root != "" {
		shown.Path = new(path.Join(r.Root, "machines", name))
	}
	return shown, err
}

// RefuseIfOffline returns ErrOffline for a sandbox that is waiting for its runner.
func RefuseIfOffline(ctx context.Context, q *db.Queries, sb db.Sandbox) error {
	r, err := Of(ctx, q, sb.UserID, sb.Name)
	if err == nil && r != nil && r.ID != nil && !r.Online {
		return ErrOffline
	}
	return err
}

// Place implements machine.Placer, with the most recently connected runner that will do.
func (h *Hub) Place(ctx context.Context, q *db.Queries, userID string, limitedNetwork bool) (string, error) {
	runners, err := q.ListRunners(ctx, userID)
	if err != nil {
		return "", err
	}
	refusal := fault.New(fault.Conflict, "no_runner_online", "None of this account's runners is online. Start `fountain runner` on a machine, then try again.")
	for _, r := range runners {
		if r.NodeID != "" && r.Trusted && limitedNetwork {
			refusal = fault.New(fault.Invalid, "network_policy_unenforceable", "Only trusted runners are online, and they cannot enforce a limited network.")
		} else if r.NodeID != "" {
			return prefixOf(r.ID), nil
		}
	}
	return "", refusal
}

// Locate implements machine.Placer. Any node can tell that a deleted runner's sandbox is gone.
func (h *Hub) Locate(ctx context.Context, q *db.Queries, sb db.Sandbox) (string, error) {
	r, err := q.GetRunner(ctx, db.GetRunnerParams{UserID: sb.UserID, ID: runnerOf(sb.Name)})
	if store.IsNoRows(err) {
		if h.node.Is(sb.NodeID) {
			return h.node.ID, nil
		}
		if gone, err := h.node.Gone(ctx, h.store.SQL(), sb.NodeID); err != nil || !gone {
			return sb.NodeID, err
		}
		return h.node.ID, nil
	}
	return r.NodeID, err
}

// link returns sandbox.ErrNotFound if the sandbox's runner was deleted.
func (h *Hub) link(ctx context.Context, name string) (*Link, error) {
	if found, ok := h.links.Load(runnerOf(name)); ok {
		return found.(*held).Link, nil
	}
	if exists, err := h.store.Read().RunnerExists(ctx, runnerOf(name)); err != nil {
		return nil, err
	} else if exists {
		return nil, errors.New("the runner is not connected")
	}
	return nil, sandbox.ErrNotFound
}

// Dialer returns how a sandbox's plain connections are made, or nil if it is on no runner.
func (h *Hub) Dialer(name string) func(ctx context.Context, host string, port int) (net.Conn, error) {
	if runnerOf(name) == "" {
		return nil
	}
	return func(ctx context.Context, host string, port int) (net.Conn, error) {
		link, err := h.link(ctx, name)
		if err != nil {
			return nil, err
		}
		return link.connect(ctx, request{Op: opDial, Host: host, Port: port})
	}
}

// Name implements sandbox.Provider.
func (*Hub) Name() string { return ProviderName }

// Capabilities implements sandbox.Provider. Place keeps a limited network off trusted runners.
func (*Hub) Capabilities() sandbox.Capabilities {
	return sandbox.Capabilities{Suspend: true, NetworkPolicy: true}
}

// Create implements sandbox.Provider.
func (h *Hub) Create(ctx context.Context, name string, disk sandbox.Disk) error {
	link, err := h.link(ctx, name)
	if err != nil {
		return err
	}
	return link.Create(ctx, name, disk)
}

// Start implements sandbox.Provider.
func (h *Hub) Start(ctx context.Context, name string, mounts []sandbox.Mount) (io.ReadWriteCloser, error) {
	link, err := h.link(ctx, name)
	if err != nil {
		return nil, err
	}
	return link.Start(ctx, name, mounts)
}

// Stop implements sandbox.Provider.
func (h *Hub) Stop(ctx context.Context, name string) error { return h.end(ctx, name, (*Link).Stop) }

// Destroy implements sandbox.Provider.
func (h *Hub) Destroy(ctx context.Context, name string) error {
	return h.end(ctx, name, (*Link).Destroy)
}

func (h *Hub) end(ctx context.Context, name string, how func(*Link, context.Context, string) error) error {
	link, err := h.link(ctx, name)
	if errors.Is(err, sandbox.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return how(link, ctx, name)
}

// List implements sandbox.Provider for the runners that this node holds. One tenant's silent runner must not fail it.
func (h *Hub) List(ctx context.Context) (names []string, err error) {
	for id, link := range h.links.Range {
		bounded, cancel := context.WithTimeout(ctx, 10*time.Second)
		listed, _ := link.(*held).List(bounded)
		cancel()
		for _, name := range listed {
			if strings.HasPrefix(name, prefixOf(id.(string))) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}
