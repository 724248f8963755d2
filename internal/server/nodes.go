package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/coder/websocket"

	"fountain/internal/api"
	"fountain/internal/cluster"
	"fountain/internal/config"
	"fountain/internal/datadir"
	"fountain/internal/machine"
	"fountain/internal/runner"
	"fountain/internal/store"
	"fountain/internal/wsconn"
)

const (
	nodeKeyPurpose = "nodes"
	drainPath      = "/internal/drain"
)

// wireNode comes first, so that the lease is given up last.
func (s *Server) wireNode(services *api.Services) error {
	id, err := datadir.NodeID(s.cfg.DataDir)
	if err != nil {
		return err
	}
	s.node = cluster.New(cluster.Config{DatabaseURL: s.cfg.DatabaseURL, ID: id, URL: s.nodeURL(), Key: s.Keyring.Derive(nodeKeyPurpose), Logger: s.log})
	s.Store.OnDoubt(s.node.Resync)
	s.runners = runner.NewHub(s.Store, s.node)
	services.Runners = s.runners
	s.onStop(s.node.Leave)
	s.onStop(func(context.Context) error {
		s.runners.Close()
		return nil
	})
	return nil
}

// nodeURL is where the other nodes reach this one.
func (s *Server) nodeURL() string {
	if s.cfg.NodeURL != "" {
		return s.cfg.NodeURL
	}
	if host, err := os.Hostname(); err == nil && net.ParseIP(s.cfg.Host).IsUnspecified() {
		_, port, _ := net.SplitHostPort(s.URL[len("http://"):])
		return "http://" + net.JoinHostPort(host, port)
	}
	return s.URL
}

// join takes this node's place among the others, before it writes anything that they must hear of.
func (s *Server) join(ctx context.Context) error {
	s.node.OnResync(func() {
		s.background.Poke("runners", func(ctx context.Context, _ <-chan struct{}) error { return s.runners.Sweep(ctx) })
		s.resume()
	})
	if err := s.node.Join(ctx); err != nil {
		return err
	}
	return s.runners.Sweep(ctx)
}

// withNodeRoutes adds what only the holders of the master key may ask, outside the public API.
func (s *Server) withNodeRoutes(next http.Handler) http.Handler {
	machines := s.API.Engine.Manager()
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+machine.VisitPath+"{sandbox}", func(w http.ResponseWriter, r *http.Request) {
		link, here := machines.VisitHere(r.Context(), r.PathValue("sandbox"))
		if !here {
			w.WriteHeader(http.StatusMisdirectedRequest)
		} else if socket, err := websocket.Accept(w, r, nil); err == nil {
			link.Share(wsconn.New(socket))
		}
	})
	routes.HandleFunc("POST "+drainPath, func(w http.ResponseWriter, r *http.Request) {
		if err := machines.Drain(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header[cluster.SignatureHeader] != nil && s.node.Signed(r):
			routes.ServeHTTP(w, r)
		case r.URL.Path == "/health/ready" && (machines.Draining() || !s.node.Holds()):
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusServiceUnavailable)
			io.WriteString(w, `{"status":"unavailable","error":"not_ready","message":"This node is draining, or cannot reach its database."}`)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// Drain has the server of a data directory wait for its running turns, and park its sandboxes.
func Drain(ctx context.Context, cfg config.Config, log *slog.Logger) error {
	holder, running, err := datadir.Running(cfg.DataDir)
	if err != nil || !running || holder.URL == "" {
		return errors.Join(err, fmt.Errorf("no server is running on %s", cfg.DataDir))
	}
	core, err := OpenCore(ctx, cfg, log)
	if err != nil {
		return err
	}
	if err := core.Store.Close(); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, holder.URL+drainPath, nil)
	if err != nil {
		return err
	}
	request.Header = cluster.Sign(core.Keyring.Derive(nodeKeyPurpose), drainPath)
	response, err := cluster.Direct.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s: run this with the server's own settings", response.Status)
	}
	return nil
}

// CopyStore moves the instance in a data directory's SQLite file into an empty PostgreSQL database. The file is left as it is.
func CopyStore(ctx context.Context, cfg config.Config, databaseURL string, log *slog.Logger) (rows int64, err error) {
	if _, err := os.Stat(filepath.Join(cfg.DataDir, store.SQLiteFile)); err != nil {
		return 0, fmt.Errorf("there is no SQLite database to copy: %w", err)
	}
	lock, err := datadir.Acquire(cfg.DataDir)
	if err != nil {
		return 0, fmt.Errorf("stop the server first: %w", err)
	}
	defer func() { err = errors.Join(err, lock.Release()) }()
	id, err := datadir.NodeID(cfg.DataDir)
	if err != nil {
		return 0, err
	}
	from, err := store.Open(ctx, store.Config{DataDir: cfg.DataDir, Logger: log})
	if err != nil {
		return 0, err
	}
	defer from.Close()
	to, err := store.Open(ctx, store.Config{DatabaseURL: databaseURL, Logger: log})
	if err != nil {
		return 0, err
	}
	defer to.Close()
	return store.Copy(ctx, from, to, id)
}
