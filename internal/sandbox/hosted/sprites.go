package hosted

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/coder/websocket/wsjson"

	"fountain/internal/sandbox"
	"fountain/internal/sandbox/resident"
	"fountain/internal/sandbox/rest"
	"fountain/internal/wsconn"
)

// Sprites returns the provider for Fly's Sprites.
func Sprites(config Config) *Provider {
	return &Provider{"sprites", config, sprites{config, config.client("Sprites", "Authorization", "Bearer "+config.Key)}}
}

type sprites struct {
	Config
	api rest.Client
}

func spritePath(name string) string { return "/v1/sprites/" + name }

func (v sprites) create(ctx context.Context, name string) error {
	err := rest.Except(v.api.Call(ctx, http.MethodPost, "/v1/sprites", rest.Object{"name": name}, nil), http.StatusConflict)
	if err != nil || v.Unenforced {
		return err
	}
	// No rules at all would allow everything.
	return v.api.Call(ctx, http.MethodPost, spritePath(name)+"/policy/network", rest.Object{"rules": []rest.Object{{"domain": "*", "action": "deny"}}}, nil)
}

// open always returns the sprite, since any request wakes one.
func (v sprites) open(ctx context.Context, name string, _ bool) (machine, error) {
	err := v.api.Call(ctx, http.MethodGet, spritePath(name), nil, nil)
	if rest.Missing(err) {
		err = sandbox.ErrNotFound
	}
	return sprite{v.api, spritePath(name)}, err
}

func (v sprites) destroy(ctx context.Context, name string) error {
	return rest.Except(v.api.Call(ctx, http.MethodDelete, spritePath(name), nil, nil), http.StatusNotFound)
}

func (v sprites) list(ctx context.Context) (names []string, err error) {
	for query := (url.Values{"prefix": {v.Instance}, "max_results": {"50"}}); ; {
		var page struct {
			Sprites []struct{ Name string }
			HasMore bool   `json:"has_more"`
			Next    string `json:"next_continuation_token"`
		}
		if err := v.api.Call(ctx, http.MethodGet, "/v1/sprites?"+query.Encode(), nil, &page); err != nil {
			return nil, err
		}
		for _, s := range page.Sprites {
			names = append(names, s.Name)
		}
		if query.Set("continuation_token", page.Next); !page.HasMore {
			return names, nil
		} else if page.Next == "" {
			return nil, errors.New("the list of sprites is cut short")
		}
	}
}

type sprite struct {
	api  rest.Client
	path string
}

func (m sprite) port(context.Context) (rest.Client, error) {
	return rest.Client{
		Name: "the sprite's guest", Base: "http://guest", Header: http.Header{},
		HTTP: &http.Client{Transport: &http.Transport{DialContext: m.tunnel, DisableKeepAlives: true}},
	}, nil
}

func (m sprite) tunnel(ctx context.Context, _, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, bootPatience)
	defer cancel()
	socket, err := m.api.Socket(ctx, m.path+"/proxy")
	if err != nil {
		return nil, err
	}
	var answer struct{ Status string }
	if err = wsjson.Write(ctx, socket, rest.Object{"host": "localhost", "port": resident.Port}); err == nil {
		err = wsjson.Read(ctx, socket, &answer)
	}
	if err != nil || answer.Status != "connected" {
		_ = socket.CloseNow()
		return nil, errors.Join(fmt.Errorf("the sprite's tunnel is %q", answer.Status), err)
	}
	return wsconn.New(socket), nil
}

func (m sprite) upload(ctx context.Context, path string, contents io.Reader) error {
	query := url.Values{"path": {path}, "workingDir": {"/"}, "mode": {"0755"}, "mkdirParents": {"true"}}
	return m.api.Upload(ctx, http.MethodPut, m.path+"/fs/write?"+query.Encode(), "application/octet-stream", contents)
}

// launch makes a service, which Sprites starts again after a cold wake.
func (m sprite) launch(ctx context.Context, script string) error {
	err := m.api.Call(ctx, http.MethodPut, m.path+"/services/fountain?duration=1s", rest.Object{"cmd": "/bin/sh", "args": []string{"-c", script}}, nil)
	return rest.Except(err, http.StatusConflict)
}

// A sprite is awake while its service has a connection, and sleeps by itself afterwards.
func (sprite) keepAwake(context.Context)     {}
func (sprite) suspend(context.Context) error { return nil }
