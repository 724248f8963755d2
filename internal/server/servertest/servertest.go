// Package servertest runs a whole server inside a test, on either store, and
// checks every answer that it gives against its OpenAPI document.
//
//	servertest.Each(t, nil, func(t *testing.T, s *servertest.Server) {
//		id := s.Owner.Post("/api/vaults", `{"name":"a"}`).Is(201).String("data.id")
//		s.NewUser().Get("/api/vaults/" + id).IsError(404, "not_found")
//	})
package servertest

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"fountain/internal/account"
	"fountain/internal/api"
	"fountain/internal/config"
	"fountain/internal/conversation"
	"fountain/internal/guest/guesttest"
	"fountain/internal/sandbox"
	"fountain/internal/server"
	"fountain/internal/store"
	"fountain/internal/store/storetest"
)

// Env holds settings, by variable.
type Env map[string]string

// Server is a running server that stops when its test ends.
type Server struct {
	*server.Server
	// Owner is the admin account that the first start made.
	Owner *User
	// Anonymous sends no key.
	Anonymous *User
	// Env is read again by Restart.
	Env Env

	// Clock, once it is set, is the time that schedules go by.
	Clock atomic.Pointer[time.Time]

	t       testing.TB
	options server.Options
	users   atomic.Int64
}

// Each runs test against a new server on each store.
func Each(t *testing.T, env Env, test func(*testing.T, *Server)) {
	t.Helper()
	storetest.EachConfig(t, func(t *testing.T, database store.Config) { test(t, Start(t, database, env)) })
}

// StartSQLite is Start for a test that does not depend on the store.
func StartSQLite(t testing.TB, env Env) *Server {
	t.Helper()
	return Start(t, store.Config{DataDir: t.TempDir()}, env)
}

// Start runs a server on a free port. Its sandboxes have real guests and no isolation.
func Start(t testing.TB, database store.Config, env Env, tune ...func(*conversation.Options)) *Server {
	t.Helper()
	s := &Server{t: t, Env: Env{"PORT": "0", "FOUNTAIN_DATA_DIR": database.DataDir, "DATABASE_URL": database.DatabaseURL}}
	maps.Copy(s.Env, env)
	s.options = server.Options{
		Version: "test",
		Log:     slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		Wrap:    func(a *api.API) http.Handler { return checked(t, a) },

		Clock:     func() time.Time { return *cmp.Or(s.Clock.Load(), new(time.Now())) },
		Providers: []sandbox.Provider{guesttest.Provider(t)},
		Engine: func(options *conversation.Options) {
			for _, change := range tune {
				change(options)
			}
		},
	}
	s.start()
	t.Cleanup(s.stop)
	key, err := s.CreateOwner(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	s.Anonymous = s.WithKey("")
	s.Owner = s.identified(key)
	return s
}

// Peer starts another node on the same database, with machines of its own. Both need MASTER_SECRETS_KEY.
func (s *Server) Peer() *Server {
	s.t.Helper()
	peer := &Server{t: s.t, Env: maps.Clone(s.Env), options: s.options}
	peer.Env["PORT"], peer.Env["FOUNTAIN_DATA_DIR"] = "0", s.t.TempDir()
	peer.options.Providers = []sandbox.Provider{guesttest.Provider(s.t)}
	peer.start()
	s.t.Cleanup(peer.stop)
	peer.Anonymous, peer.Owner = peer.WithKey(""), peer.identified(s.Owner.APIKey)
	return peer
}

// WhileStopped stops the server, runs fn, and starts it again.
func (s *Server) WhileStopped(fn func()) {
	s.t.Helper()
	s.stop()
	fn()
	s.start()
}

func (s *Server) start() {
	s.t.Helper()
	cfg, err := config.Load(func(name string) string { return s.Env[name] })
	if err == nil {
		s.Server, err = server.Start(s.t.Context(), cfg, s.options)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	_, s.Env["PORT"], _ = net.SplitHostPort(s.URL[len("http://"):])
}

func (s *Server) stop() {
	if s.Server == nil {
		return
	}
	// An unused connection in the client's pool would hold up the shutdown.
	transport.CloseIdleConnections()
	if err := s.Stop(); err != nil {
		s.t.Error(err)
	}
}

// Restart stops the server gracefully, and starts it on the same data and port.
func (s *Server) Restart() {
	s.t.Helper()
	s.stop()
	s.start()
}

// NewUser makes an ordinary verified account.
func (s *Server) NewUser() *User {
	s.t.Helper()
	key, err := s.CreateUser(s.t.Context(), "user"+strconv.FormatInt(s.users.Add(1), 10)+"@example.com", account.RoleUser)
	if err != nil {
		s.t.Fatal(err)
	}
	return s.identified(key)
}

func (s *Server) identified(key string) *User {
	s.t.Helper()
	user := s.WithKey(key)
	me := user.Get("/api/auth/me").Is(http.StatusOK)
	user.ID, user.Email = me.String("id"), me.String("email")
	return user
}

// SandboxToken acts as a sandbox of user's.
func (s *Server) SandboxToken(user *User, conversationID, sandboxID string) *User {
	s.t.Helper()
	var key string
	s.Write(user.ID, func(ctx context.Context, tx *store.Tx) (err error) {
		key, err = s.Accounts.IssueSandboxKey(ctx, tx, user.ID, conversationID, sandboxID)
		return err
	})
	return s.identified(key)
}

// Write changes rows behind the API's back.
func (s *Server) Write(userID string, change func(context.Context, *store.Tx) error) {
	s.t.Helper()
	if err := s.Store.Write(s.t.Context(), userID, func(tx *store.Tx) error { return change(s.t.Context(), tx) }); err != nil {
		s.t.Fatal(err)
	}
}

// Exec runs one statement, to age a row, say.
func (s *Server) Exec(statement string, args ...any) {
	s.t.Helper()
	s.Write("", func(ctx context.Context, tx *store.Tx) error {
		_, err := tx.SQL().ExecContext(ctx, statement, args...)
		return err
	})
}

// Count runs a query for one number.
func (s *Server) Count(query string, args ...any) (count int) {
	s.t.Helper()
	if err := s.Store.SQL().QueryRowContext(s.t.Context(), query, args...).Scan(&count); err != nil {
		s.t.Fatal(err)
	}
	return count
}
