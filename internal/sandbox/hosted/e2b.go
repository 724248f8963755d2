package hosted

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/rest"
)

const (
	// e2bLease is how long a sandbox runs on without a server before E2B pauses it.
	e2bLease = 30 * time.Minute
	envdPort = 49983
)

// E2B returns the provider for E2B.
func E2B(config Config) *Provider {
	return &Provider{"e2b", config, e2b{config, config.client("E2B", "X-API-Key", config.Key)}}
}

type e2b struct {
	Config
	api rest.Client
}

type e2bSandbox struct {
	SandboxID, State, Domain            string
	EnvdAccessToken, TrafficAccessToken string
	StartedAt                           time.Time
	Metadata                            map[string]string
}

// find lists the sandboxes with some metadata, the oldest first. E2B has no names.
func (v e2b) find(ctx context.Context, key, value string) (all []e2bSandbox, err error) {
	for query := (url.Values{"state": {"running,paused"}, "metadata": {url.Values{key: {value}}.Encode()}, "limit": {"100"}}); ; {
		var page []e2bSandbox
		header, err := v.api.Exchange(ctx, http.MethodGet, "/v2/sandboxes?"+query.Encode(), nil, &page)
		if err != nil {
			return nil, err
		}
		all = append(all, page...)
		if query.Set("nextToken", header.Get("X-Next-Token")); query.Get("nextToken") == "" {
			slices.SortFunc(all, func(a, b e2bSandbox) int { return a.StartedAt.Compare(b.StartedAt) })
			return all, nil
		}
	}
}

func (v e2b) create(ctx context.Context, name string) error {
	found, err := v.find(ctx, "fountain_name", name)
	if err == nil && len(found) == 0 {
		found = make([]e2bSandbox, 1)
		err = v.api.Call(ctx, http.MethodPost, "/v2/sandboxes", rest.Object{
			"templateID": v.Template, "timeout": e2bLease.Seconds(), "autoPause": true, "network": rest.Object{"allowPublicTraffic": false},
			"metadata": rest.Object{"fountain_instance": v.Instance, "fountain_name": name},
		}, &found[0])
	}
	if err != nil || v.Unenforced {
		return err
	}
	return v.api.Call(ctx, http.MethodPut, "/sandboxes/"+found[0].SandboxID+"/network", rest.Object{"denyOut": []string{"0.0.0.0/0"}}, nil)
}

func (v e2b) open(ctx context.Context, name string, wake bool) (machine, error) {
	found, err := v.find(ctx, "fountain_name", name)
	if err == nil && len(found) == 0 {
		// One that is being paused may be in neither state for a moment.
		rest.Pause(ctx, time.Second)
		found, err = v.find(ctx, "fountain_name", name)
	}
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, sandbox.ErrNotFound
	case found[0].State == "paused" && !wake:
		return nil, nil
	}
	m := &e2bMachine{vendor: v} // only connect tells the token of its ports
	return m, v.api.Call(ctx, http.MethodPost, "/v2/sandboxes/"+found[0].SandboxID+"/connect", rest.Object{"timeout": e2bLease.Seconds()}, &m.e2bSandbox)
}

// destroy also takes any duplicate that a repeated request made.
func (v e2b) destroy(ctx context.Context, name string) error {
	found, err := v.find(ctx, "fountain_name", name)
	for i := 0; i < len(found) && err == nil; i++ {
		err = rest.Except(v.api.Call(ctx, http.MethodDelete, "/sandboxes/"+found[i].SandboxID, nil, nil), http.StatusNotFound)
	}
	return err
}

func (v e2b) list(ctx context.Context) (names []string, err error) {
	found, err := v.find(ctx, "fountain_instance", v.Instance)
	for _, s := range found {
		names = append(names, s.Metadata["fountain_name"])
	}
	return names, err
}

type e2bMachine struct {
	e2bSandbox
	vendor e2b
}

func (m *e2bMachine) at(port int) rest.Client {
	api := m.vendor.client("the E2B sandbox", "E2B-Traffic-Access-Token", m.TrafficAccessToken)
	api.Base = fmt.Sprintf("https://%d-%s.%s", port, m.SandboxID, cmp.Or(m.Domain, "e2b.app"))
	return api
}

func (m *e2bMachine) envd() rest.Client {
	api := m.at(envdPort)
	api.Header.Set("X-Access-Token", m.EnvdAccessToken)
	api.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("root:")))
	return api
}

func (m *e2bMachine) port(context.Context) (rest.Client, error) { return m.at(resident.Port), nil }

func (m *e2bMachine) upload(ctx context.Context, path string, contents io.Reader) error {
	return uploadForm(ctx, m.envd(), "/files?username=root&path="+url.QueryEscape(path), "file", contents)
}

// launch sends no deadline, which would kill the process, and drops the stream once it has started.
func (m *e2bMachine) launch(ctx context.Context, script string) error {
	request, _ := json.Marshal(rest.Object{"process": rest.Object{"cmd": "/bin/sh", "args": []string{"-c", script}}, "stdin": false})
	framed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(request))), request...)
	header := http.Header{"Content-Type": {"application/connect+json"}, "Connect-Protocol-Version": {"1"}}
	response, err := m.envd().Send(ctx, http.MethodPost, "/process.Process/Start", header, bytes.NewReader(framed))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var envelope [5]byte
	if _, err := io.ReadFull(response.Body, envelope[:]); err != nil {
		return err
	}
	const endOfStream = 2
	if envelope[0]&endOfStream != 0 {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 500))
		return fmt.Errorf("E2B did not start the guest: %s", reason)
	}
	return nil
}

func (m *e2bMachine) keepAwake(ctx context.Context) {
	for rest.Pause(ctx, e2bLease/6) {
		// After five failures it is paused, which cuts the stream, and the next start resumes it.
		_ = m.vendor.api.Call(ctx, http.MethodPost, "/sandboxes/"+m.SandboxID+"/timeout", rest.Object{"timeout": e2bLease.Seconds()}, nil)
	}
}

func (m *e2bMachine) suspend(ctx context.Context) error {
	return rest.Except(m.vendor.api.Call(ctx, http.MethodPost, "/sandboxes/"+m.SandboxID+"/pause", nil, nil), http.StatusConflict)
}
