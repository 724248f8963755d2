// Package gitserver serves real git repositories over HTTP, for tests.
package gitserver

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Server is an http.Handler for fetches and pushes at /NAME.git.
type Server struct {
	t     testing.TB
	dir   string
	token string
}

// New returns a server with no repositories. Unless token is empty, it demands that as the password.
func New(t testing.TB, token string) *Server { return &Server{t: t, dir: t.TempDir(), token: token} }

// Commit writes files to the main branch of a repository such as "acme/app", making it if need be, and returns the commit.
func (s *Server) Commit(name string, files map[string]string) string {
	s.t.Helper()
	s.git("init", "--quiet", "--bare", "--initial-branch=main", name+".git")
	work := s.t.TempDir()
	s.git("clone", "--quiet", name+".git", work)
	for path, text := range files {
		path = filepath.Join(work, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			s.t.Fatal(err)
		}
	}
	s.git("-C", work, "add", ".")
	s.git("-C", work, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=Change files")
	s.git("-C", work, "push", "--quiet", "origin", "HEAD:main")
	return s.Git(name, "rev-parse", "main")
}

// Git runs a command in a repository and returns its trimmed output.
func (s *Server) Git(name string, args ...string) string {
	s.t.Helper()
	return s.git(append([]string{"--git-dir=" + name + ".git"}, args...)...)
}

func (s *Server) git(args ...string) string {
	s.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("git %v: %v: %s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, password, _ := r.BasicAuth(); s.token != "" && password != s.token {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	git, lookErr := exec.LookPath("git")
	// CGI needs the length of a body that may have come in chunks.
	body, readErr := io.ReadAll(r.Body)
	if err := errors.Join(lookErr, readErr); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Stderr: io.Discard, Env: []string{
		"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test",
	}}
	backend.ServeHTTP(w, r)
}
