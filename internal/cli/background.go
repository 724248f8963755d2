package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"fountain/internal/datadir"
	"fountain/internal/sandbox/resident"
)

const (
	serverLogFile = "server.log"
	ownerKeyFile  = "owner.key"
	pollInterval  = 5 * time.Millisecond
	serverTimeout = time.Minute
)

var modelURLVariables = []string{"ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GEMINI_BASE_URL"}

// inheritedVariables, with XDG_* and FOUNTAIN_*, are all that a background
// server gets: a project's DATABASE_URL or PORT must not become its own.
var inheritedVariables = append([]string{
	"PATH", "HOME",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
}, modelURLVariables...)

// modelURLs digests where this process's environment sends model credentials.
// It is empty when they go to the vendors.
func (a *app) modelURLs() string {
	var urls string
	for _, name := range modelURLVariables {
		if value := a.getenv(name); value != "" {
			urls += name + "=" + value + "\n"
		}
	}
	if urls == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(urls)))
}

// ensureServer returns the server of dir, which it starts in the background if need be.
func (a *app) ensureServer(ctx context.Context, dir string) (datadir.Holder, error) {
	if holder, running, err := datadir.Running(dir); err != nil || (running && holder.URL != "") {
		return holder, err
	}
	unlock, err := lockStart(dir)
	if err != nil {
		return datadir.Holder{}, err
	}
	defer unlock()

	var failed <-chan error
	for deadline := time.After(serverTimeout); ; {
		holder, running, err := datadir.Running(dir)
		switch {
		case err != nil:
			return holder, err
		case running && holder.URL != "":
			if failed != nil {
				fmt.Fprintf(a.stderr, "Started a Fountain server in the background at %s. Stop it with `fountain stop`.\n", holder.URL)
			}
			return holder, nil
		case !running && failed == nil:
			if failed, err = a.spawnServer(dir); err != nil {
				return holder, fmt.Errorf("start a local server: %w", err)
			}
		}
		select {
		case <-time.After(pollInterval):
		case err := <-failed:
			return holder, err
		case <-deadline:
			return holder, fmt.Errorf("the local server is not ready after %s: see %s", serverTimeout, filepath.Join(dir, serverLogFile))
		case <-ctx.Done():
			return holder, context.Cause(ctx)
		}
	}
}

// lockStart lets one of several commands that begin together start the server.
func lockStart(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "start.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() { _ = file.Close() }, nil
}

// spawnServer runs a copy of this executable, since `go run` deletes the
// original. If the server exits, failed gets what it printed.
func (a *app) spawnServer(dir string) (failed <-chan error, err error) {
	executable := filepath.Join(dir, "bin", "fountain")
	if err := copyExecutable(executable); err != nil {
		return nil, err
	}
	logPath := filepath.Join(dir, serverLogFile)
	if err := os.Rename(logPath, logPath+".1"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(executable, "serve", "--background", "--profile", a.profileName())
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	cmd.Env = append(serverEnvironment(os.Environ()), "FOUNTAIN_DATA_DIR="+dir)
	if original, err := os.Executable(); err == nil {
		cmd.Env = append(cmd.Env, resident.OriginalVariable+"="+original)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() {
		cause := cmd.Wait()
		printed, _ := os.ReadFile(logPath)
		exited <- fmt.Errorf("the local server did not start (%w):\n%s", cause, strings.TrimSpace(string(printed)))
	}()
	return exited, nil
}

func serverEnvironment(environ []string) []string {
	var kept []string
	for _, entry := range environ {
		switch name, value, _ := strings.Cut(entry, "="); {
		case name == "FOUNTAIN_API_KEY", name == "FOUNTAIN_TOKEN", value == "":
		case name == "FOUNTAIN_RUNTIME_DIR", name == "FOUNTAIN_CREDENTIALS_FILE":
			if absolute, err := filepath.Abs(value); err == nil {
				kept = append(kept, name+"="+absolute)
			}
		case strings.HasPrefix(name, "FOUNTAIN_"), strings.HasPrefix(name, "XDG_"), slices.Contains(inheritedVariables, name):
			kept = append(kept, entry)
		}
	}
	return kept
}

func copyExecutable(path string) error {
	own, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(own)
	if err != nil {
		return err
	}
	defer source.Close()
	return replaceFile(path, source, 0o755)
}

// replaceFile writes path whole or not at all, in a private directory.
func replaceFile(path string, content io.Reader, mode os.FileMode) error {
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, content)
	if err := errors.Join(err, draft.Chmod(mode), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// readOwnerKey returns the key that a background server left for its own user, or "".
func readOwnerKey(dir string) string {
	key, _ := os.ReadFile(filepath.Join(dir, ownerKeyFile))
	return strings.TrimSpace(string(key))
}

func (a *app) stopCommand() *cobra.Command {
	return command("stop", "Stop this host's server; conversations carry on at its next start", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		t, err := a.target()
		if err != nil {
			return err
		}
		stopped, err := stopServer(ctx, t.dataDir)
		if err == nil && stopped {
			fmt.Fprintln(a.stderr, "Stopped the server.")
		} else if err == nil {
			fmt.Fprintln(a.stderr, "No server is running on", t.dataDir)
		}
		return err
	})
}

func stopServer(ctx context.Context, dir string) (stopped bool, err error) {
	signalled := 0
	for deadline := time.After(serverTimeout); ; {
		holder, running, err := datadir.Running(dir)
		if err != nil || !running || (signalled != 0 && holder.PID != signalled) {
			return signalled != 0, err
		}
		// Until it has a URL, the file may still name the previous server's process.
		if signalled == 0 && holder.URL != "" && holder.PID > 1 {
			if err := syscall.Kill(holder.PID, syscall.SIGTERM); err != nil {
				return false, fmt.Errorf("stop process %d: %w", holder.PID, err)
			}
			signalled = holder.PID
		}
		select {
		case <-time.After(pollInterval):
		case <-deadline:
			return false, fmt.Errorf("the server, process %d, is still running after %s", holder.PID, serverTimeout)
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}
