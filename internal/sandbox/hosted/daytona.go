package hosted

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"fountain/internal/fault"
	"fountain/internal/sandbox"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/rest"
)

// Daytona returns the provider for Daytona.
func Daytona(config Config) *Provider {
	return &Provider{"daytona", config, daytona{config, config.client("Daytona", "Authorization", "Bearer "+config.Key)}}
}

type daytona struct {
	Config
	api rest.Client
}

type daytonaMachine struct {
	ID, Name, State, ToolboxProxyURL string
	vendor                           daytona
}

func (v daytona) create(ctx context.Context, name string) error {
	request := rest.Object{
		"name": name, "labels": rest.Object{"fountain_instance": v.Instance},
		"autoStopInterval": 0, "autoPauseInterval": 0, "autoDeleteInterval": -1, "ttlMinutes": 0,
	}
	if v.Template != "" {
		request["snapshot"] = v.Template
	}
	if err := rest.Except(v.api.Call(ctx, http.MethodPost, "/sandbox", request, nil), http.StatusConflict); err != nil || v.Unenforced {
		return err
	}
	if _, err := v.open(ctx, name, true); err != nil {
		return err
	}
	err := v.api.Call(ctx, http.MethodPost, "/sandbox/"+name+"/network-settings", rest.Object{"networkBlockAll": true}, nil)
	if rest.Is(err, http.StatusBadRequest) {
		return fault.New(fault.Dependency, "network_policy_unenforceable",
			"Daytona would not block this sandbox's own network, as on its tiers 1 and 2. Move to a higher tier, or set SANDBOX_NETWORK_UNENFORCED.")
	}
	return err
}

// settle waits until a sandbox is not in transit, and with wake until it has started.
func (v daytona) settle(ctx context.Context, name string, wake bool) (*daytonaMachine, error) {
	m := &daytonaMachine{vendor: v}
	return m, rest.Until(ctx, func() (bool, error) {
		err := v.api.Call(ctx, http.MethodGet, "/sandbox/"+name, nil, m)
		switch {
		case rest.Missing(err), err == nil && m.State == "destroyed":
			return false, sandbox.ErrNotFound
		case err != nil, m.State == "started":
			return true, err
		case m.State == "error", m.State == "build_failed":
			return false, fmt.Errorf("the Daytona sandbox is in the state %s", m.State)
		case !slices.Contains([]string{"stopped", "paused", "archived"}, m.State):
			return false, nil
		case wake:
			return false, rest.Except(v.api.Call(ctx, http.MethodPost, "/sandbox/"+name+"/start", nil, nil), http.StatusConflict)
		}
		return true, nil
	})
}

func (v daytona) open(ctx context.Context, name string, wake bool) (machine, error) {
	m, err := v.settle(ctx, name, wake)
	if err != nil || m.State != "started" {
		return nil, err
	}
	return m, nil
}

func (v daytona) destroy(ctx context.Context, name string) error {
	return rest.Except(rest.Until(ctx, func() (bool, error) {
		var m daytonaMachine
		if err := v.api.Call(ctx, http.MethodGet, "/sandbox/"+name, nil, &m); err != nil || m.State == "destroyed" {
			return true, err
		} else if m.State == "destroying" {
			return false, nil
		}
		return false, rest.Except(v.api.Call(ctx, http.MethodDelete, "/sandbox/"+name, nil, nil), http.StatusConflict)
	}), http.StatusNotFound)
}

func (v daytona) list(ctx context.Context) (names []string, err error) {
	for query := (url.Values{"labels": {fmt.Sprintf(`{"fountain_instance":%q}`, v.Instance)}, "limit": {"200"}}); ; {
		var page struct {
			Items      []daytonaMachine
			NextCursor string
		}
		if err := v.api.Call(ctx, http.MethodGet, "/sandbox?"+query.Encode(), nil, &page); err != nil {
			return nil, err
		}
		for _, m := range page.Items {
			if m.State != "destroyed" {
				names = append(names, m.Name)
			}
		}
		if query.Set("cursor", page.NextCursor); page.NextCursor == "" {
			return names, nil
		}
	}
}

func (m *daytonaMachine) toolbox() rest.Client {
	api := m.vendor.api
	api.Base = strings.TrimSuffix(m.ToolboxProxyURL, "/") + "/" + m.ID
	return api
}

// port asks each time, since the token changes when the sandbox restarts.
func (m *daytonaMachine) port(ctx context.Context) (rest.Client, error) {
	var preview struct{ URL, Token string }
	err := m.vendor.api.Call(ctx, http.MethodGet, fmt.Sprintf("/sandbox/%s/ports/%d/preview-url", m.ID, resident.Port), nil, &preview)
	api := m.vendor.client("the Daytona sandbox", "X-Daytona-Preview-Token", preview.Token)
	api.Base = preview.URL
	return api, err
}

func (m *daytonaMachine) upload(ctx context.Context, path string, contents io.Reader) error {
	return uploadForm(ctx, m.toolbox(), "/files/bulk-upload", "files[0].file", contents, [2]string{"files[0].path", path})
}

func (m *daytonaMachine) launch(ctx context.Context, script string) error {
	session := "fountain-" + rand.Text()
	if err := m.toolbox().Call(ctx, http.MethodPost, "/process/session", rest.Object{"sessionId": session}, nil); err != nil {
		return err
	}
	// The session's own shell may be any.
	command := "/bin/sh -c '" + strings.ReplaceAll(script, "'", `'\''`) + "'"
	return m.toolbox().Call(ctx, http.MethodPost, "/process/session/"+session+"/exec", rest.Object{"command": command, "runAsync": true}, nil)
}

// keepAwake has nothing to do: its timers are off.
func (*daytonaMachine) keepAwake(context.Context) {}

func (m *daytonaMachine) suspend(ctx context.Context) error {
	return rest.Until(ctx, func() (bool, error) {
		if now, err := m.vendor.settle(ctx, m.ID, false); err != nil || now.State != "started" {
			return true, err
		}
		return false, rest.Except(m.vendor.api.Call(ctx, http.MethodPost, "/sandbox/"+m.ID+"/stop", nil, nil), http.StatusConflict)
	})
}
