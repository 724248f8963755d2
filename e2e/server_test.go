//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"fountain/internal/datadir"
	"fountain/internal/server/servertest"
	"fountain/internal/store/storetest"
)

// server is a `fountain serve` process. It keeps its port and data across restarts.
type server struct {
	*host
	URL string
	// Admin is an admin account.
	Admin *servertest.User

	process *exec.Cmd
	exited  chan struct{}
	users   []*servertest.User
}

// eachStore runs test against a new server on SQLite, then on PostgreSQL. env holds NAME=value settings.
func eachStore(t *testing.T, env []string, test func(*testing.T, *server)) {
	t.Run("sqlite", func(t *testing.T) { test(t, startServer(t, env...)) })
	t.Run("postgres", func(t *testing.T) {
		test(t, newHost(t, env...).With("DATABASE_URL="+storetest.PostgresURL(t)).Serve())
	})
}

// startServer runs a server on SQLite until the test ends.
func startServer(t testing.TB, env ...string) *server {
	t.Helper()
	return newHost(t, env...).Serve()
}

// Serve runs a server on this host until the test ends.
func (h *host) Serve() *server {
	h.t.Helper()
	s := &server{host: h.With("PORT=0")}
	h.t.Cleanup(s.cleanUp)
	s.Start()
	address, err := url.Parse(s.URL)
	must(h.t, err)
	s.Env = append(s.Env, "PORT="+address.Port())
	s.Admin = s.NewUser("--admin")
	return s
}

// Start runs the server, and returns once it is ready.
func (s *server) Start() {
	s.t.Helper()
	log, err := os.OpenFile(s.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(s.t, err)
	defer log.Close()
	process, exited := s.Command(context.Background(), "serve"), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	must(s.t, process.Start())
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // Stop reads the status
		close(exited)
	}()
	for deadline := time.Now().Add(time.Minute); s.Running() && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if holder, _, _ := datadir.Running(s.DataDir()); holder.PID == process.Process.Pid && holder.URL != "" {
			s.URL = holder.URL
			return
		}
	}
	s.t.Fatalf("the server did not become ready:\n%s", s.Log())
}

// Running reports whether the process is alive.
func (s *server) Running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.process != nil
	}
}

// PID is the process's id.
func (s *server) PID() int { return s.process.Process.Pid }

// Kill is kill -9.
func (s *server) Kill() {
	s.t.Helper()
	must(s.t, s.process.Process.Kill())
	<-s.exited
}

// Stop ends the server gracefully.
func (s *server) Stop() {
	s.t.Helper()
	must(s.t, s.process.Process.Signal(syscall.SIGTERM))
	if <-s.exited; !s.process.ProcessState.Success() {
		s.t.Errorf("the server ended with %v", s.process.ProcessState)
	}
}

func (s *server) logPath() string { return filepath.Join(s.Home, "serve.log") }

// Log is all that the server has printed, across restarts.
func (s *server) Log() string {
	printed, _ := os.ReadFile(s.logPath())
	return string(printed)
}

// NewUser makes an account with `fountain admin create-user` and its flags.
func (s *server) NewUser(flags ...string) *servertest.User {
	s.t.Helper()
	email := fmt.Sprintf("user%d@example.com", len(s.users))
	user := servertest.NewCaller(s.t, s.URL, s.Fountain(append([]string{"admin", "create-user", email}, flags...)...).OK())
	user.ID, user.Email = user.Get("/api/auth/me").Is(200).String("id"), email
	s.users = append(s.users, user)
	return user
}

// As returns a host whose fountain command calls this server as user.
func (s *server) As(user *servertest.User) *host {
	return s.With("FOUNTAIN_BASE_URL="+s.URL, "FOUNTAIN_API_KEY="+user.APIKey)
}

func (s *server) cleanUp() {
	if s.t.Failed() {
		log := s.Log()
		s.t.Logf("the server's log ends:\n%s", log[max(0, len(log)-8000):])
	}
	if s.Running() {
		s.Stop()
	}
	killGuestsOf(s.DataDir())
}
