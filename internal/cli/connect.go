package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/config"
	"fountain/internal/datadir"
	"fountain/internal/store"
)

// target is the server that the user configured, or else this host's own.
type target struct {
	baseURL string // empty for this host's own
	apiKey  string
	dataDir string
}

func (a *app) target() (target, error) {
	saved, found, err := a.readProfile()
	if err != nil {
		return target{}, err
	}
	t := target{baseURL: a.getenv("FOUNTAIN_BASE_URL"), apiKey: cmp.Or(a.getenv("FOUNTAIN_API_KEY"), a.getenv("FOUNTAIN_TOKEN"))}
	if !found && t.baseURL == "" && a.profileName() != "default" {
		return t, fmt.Errorf("%s has no profile named %q", a.credentialsFile(), a.profileName())
	}
	if saved.dataDir == "" {
		t.baseURL = cmp.Or(t.baseURL, saved.baseURL)
	}
	t.dataDir = saved.dataDir
	if t.dataDir == "" || a.getenv("FOUNTAIN_DATA_DIR") != "" {
		if t.dataDir, err = config.DataDir(a.getenv); err != nil && t.baseURL == "" {
			return t, err
		}
	}
	if t.baseURL != "" || saved.dataDir == t.dataDir {
		t.apiKey = cmp.Or(t.apiKey, saved.apiKey)
	}
	return t, nil
}

// exists reports whether there is a server, running or not.
func (t target) exists() bool {
	_, err := os.Stat(filepath.Join(t.dataDir, store.SQLiteFile))
	_, running, _ := datadir.Running(t.dataDir)
	return t.baseURL != "" || err == nil || running
}

// connect returns a client of the configured server. This host's own is started
// again if it has been used before.
func (a *app) connect(ctx context.Context) (*client.Client, error) {
	t, err := a.target()
	if err != nil {
		return nil, err
	}
	if !t.exists() {
		return nil, errors.New("no server is configured: run `fountain auth login --url URL`, set FOUNTAIN_BASE_URL and FOUNTAIN_API_KEY, or start one here with `fountain run` or `fountain serve`")
	}
	return a.reach(ctx, t)
}

func (a *app) reach(ctx context.Context, t target) (*client.Client, error) {
	if t.baseURL == "" {
		holder, err := a.ensureServer(ctx, t.dataDir)
		if err != nil {
			return nil, err
		}
		if t, err = a.target(); err != nil { // the server may have saved a profile
			return nil, err
		}
		t.baseURL, t.apiKey = holder.URL, cmp.Or(t.apiKey, readOwnerKey(t.dataDir))
	}
	c, err := a.newClient(t.baseURL, t.apiKey)
	if err == nil && t.apiKey == "" {
		return nil, fmt.Errorf("there is no key for %s: run `fountain auth login`, or set FOUNTAIN_API_KEY (`fountain admin create-user` makes one on the server's host)", t.baseURL)
	}
	return c, err
}

func (a *app) newClient(baseURL, apiKey string) (*client.Client, error) {
	if address, err := url.Parse(baseURL); err != nil || address.Host == "" {
		return nil, fmt.Errorf("the server's address %q must start with http:// or https://", baseURL)
	}
	c := client.New(strings.TrimSuffix(strings.TrimRight(baseURL, "/"), "/api"), strings.TrimSpace(apiKey))
	if given := a.getenv("FOUNTAIN_STREAM_IDLE_TIMEOUT"); given != "" {
		seconds, err := strconv.Atoi(given)
		if err != nil || seconds <= 0 {
			return nil, errors.New("FOUNTAIN_STREAM_IDLE_TIMEOUT must be a number of seconds")
		}
		c.Patience = time.Duration(seconds) * time.Second
	}
	return c, nil
}

// connectIfUp is connect, but starts no server.
func (a *app) connectIfUp(ctx context.Context) (*client.Client, error) {
	t, err := a.target()
	if err != nil {
		return nil, err
	}
	if _, running, _ := datadir.Running(t.dataDir); t.baseURL == "" && !running {
		return nil, errNotRunning
	}
	return a.reach(ctx, t)
}

var errNotRunning = errors.New("this host's server is not running")
