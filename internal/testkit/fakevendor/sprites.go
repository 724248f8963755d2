package fakevendor

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"fountain/internal/sandbox"
	"fountain/internal/wsconn"
)

// Sprites starts a fake of Fly's Sprites.
func Sprites(t testing.TB, backend sandbox.Provider) *Vendor {
	v := start(t, backend)
	route := func(pattern string, handle handler) { v.route(pattern, "Authorization", "Bearer "+Key, handle) }
	show := func(m *machine) object { return object{"id": m.id, "name": m.name, "status": m.state} }
	route("POST /v1/sprites", func(w http.ResponseWriter, r *http.Request, _ *machine) func() {
		name := decode[struct{ Name string }](v, r.Body).Name
		switch {
		case v.limited(w, "Retry-After"):
			return nil
		case v.find(name) != nil:
			return refuse(w, http.StatusConflict, "name taken")
		}
		return answer(w, http.StatusCreated, show(v.create(name, "running", nil)))
	})
	route("GET /v1/sprites", func(w http.ResponseWriter, r *http.Request, _ *machine) func() {
		if most, _ := strconv.Atoi(r.FormValue("max_results")); most > 50 {
			return refuse(w, http.StatusBadRequest, "max_results is at most 50")
		}
		items, next := v.page(r.FormValue("continuation_token"), func(m *machine) bool { return strings.HasPrefix(m.name, r.FormValue("prefix")) }, show)
		return answer(w, http.StatusOK, object{"sprites": items, "has_more": next != "", "next_continuation_token": next})
	})
	route("GET /v1/sprites/{machine}", func(w http.ResponseWriter, _ *http.Request, m *machine) func() {
		return answer(w, http.StatusOK, show(m))
	})
	route("DELETE /v1/sprites/{machine}", func(w http.ResponseWriter, _ *http.Request, m *machine) func() {
		v.destroy(m)
		return answer(w, http.StatusNoContent, nil)
	})
	route("PUT /v1/sprites/{machine}/fs/write", func(w http.ResponseWriter, r *http.Request, m *machine) func() {
		return func() { m.write(w, r, r.URL.Query().Get("path"), r.Body) }
	})
	route("POST /v1/sprites/{machine}/policy/network", func(w http.ResponseWriter, r *http.Request, m *machine) func() {
		type rule struct{ Domain, Action string }
		rules := decode[struct{ Rules []rule }](v, r.Body).Rules
		m.blocked.Store(len(rules) == 1 && rules[0] == rule{"*", "deny"})
		return answer(w, http.StatusNoContent, nil)
	})
	route("PUT /v1/sprites/{machine}/services/{service}", func(w http.ResponseWriter, r *http.Request, m *machine) func() {
		// No http_port: that would put the guest on the sprite's public address.
		service := decode[struct {
			Cmd  string
			Args []string
		}](v, r.Body)
		if m.sessions[r.PathValue("service")] {
			return refuse(w, http.StatusConflict, "the service exists")
		}
		m.sessions[r.PathValue("service")] = true
		v.spawn(m, append([]string{service.Cmd}, service.Args...)...)
		return answer(w, http.StatusOK, object{"type": "started"})
	})
	route("GET /v1/sprites/{machine}/proxy", func(w http.ResponseWriter, r *http.Request, m *machine) func() {
		return func() { m.tunnel(w, r) }
	})
	return v
}

func (m *machine) tunnel(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	var to struct {
		Host string
		Port int
	}
	if wsjson.Read(r.Context(), socket, &to) != nil || to.Host != "localhost" {
		return
	}
	conn, err := m.link.Load().Dial(r.Context(), to.Port)
	if err != nil {
		_ = wsjson.Write(r.Context(), socket, object{"status": "error"})
		return
	}
	_ = wsjson.Write(r.Context(), socket, object{"status": "connected"})
	join(wsconn.New(socket), conn)
}
