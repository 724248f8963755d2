package fakevendor

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"fountain/internal/sandbox"
)

// Daytona starts a fake of Daytona. A stopped machine loses its processes, and each change of state takes a while.
func Daytona(t testing.TB, backend sandbox.Provider) *Vendor {
	v := start(t, backend)
	route := func(pattern string, handle handler) { v.route(pattern, "Authorization", "Bearer "+Key, handle) }
	// in serves a machine only in one state.
	in := func(state, pattern string, handle handler) {
		route(pattern, func(w http.ResponseWriter, r *http.Request, m *machine) func() {
			if m.state != state {
				return refuse(w, http.StatusConflict, "the sandbox is "+m.state)
			}
			return handle(w, r, m)
		})
	}
	show := func(m *machine) object {
		return object{"id": m.id, "name": m.name, "state": m.state, "toolboxProxyUrl": "https://proxy.vendor.example/toolbox"}
	}
	route("POST /sandbox", func(w http.ResponseWriter, r *http.Request, _ *machine) func() {
		order := decode[struct {
			Name, Snapshot                                                      string
			Labels                                                              map[string]string
			AutoStopInterval, AutoPauseInterval, AutoDeleteInterval, TTLMinutes *int
		}](v, r.Body)
		if order.AutoStopInterval == nil || *order.AutoStopInterval != 0 || (order.AutoDeleteInterval != nil && *order.AutoDeleteInterval >= 0) {
			t.Error("the sandbox would be stopped in mid-turn, or deleted once stopped")
		}
		switch {
		case v.limited(w, "Retry-After-sandbox-create"):
			return nil
		case v.find(order.Name) != nil:
			return refuse(w, http.StatusConflict, "name taken")
		}
		m := v.create(order.Name, "creating", order.Labels)
		m.next = "started"
		return answer(w, http.StatusOK, show(m))
	})
	route("GET /sandbox", func(w http.ResponseWriter, r *http.Request, _ *machine) func() {
		labels := decode[map[string]string](v, strings.NewReader(r.FormValue("labels")))
		items, next := v.page(r.FormValue("cursor"), func(m *machine) bool { return m.has(labels) }, show)
		return answer(w, http.StatusOK, object{"items": items, "nextCursor": next})
	})
	route("GET /sandbox/{machine}", func(w http.ResponseWriter, _ *http.Request, m *machine) func() {
		answer(w, http.StatusOK, show(m))
		if m.state == "destroying" {
			v.destroy(m)
		} else if m.next != "" {
			m.state, m.next = m.next, ""
		}
		return nil
	})
	route("DELETE /sandbox/{machine}", func(w http.ResponseWriter, _ *http.Request, m *machine) func() {
		if m.next != "" {
			return refuse(w, http.StatusConflict, "a state change is in progress")
		}
		m.state = "destroying"
		return answer(w, http.StatusOK, show(m))
	})
	in("started", "POST /sandbox/{machine}/stop", func(w http.ResponseWriter, _ *http.Request, m *machine) func() {
		m.state, m.next = "stopping", "stopped"
		v.check(backend.Stop(context.Background(), m.id))
		return answer(w, http.StatusOK, show(m))
	})
	in("stopped", "POST /sandbox/{machine}/start", func(w http.ResponseWriter, _ *http.Request, m *machine) func() {
		m.state, m.next = "starting", "started"
		v.boot(m)
		return answer(w, http.StatusOK, show(m))
	})
	in("started", "POST /sandbox/{machine}/network-settings", func(w http.ResponseWriter, r *http.Request, m *machine) func() {
		if v.LowTier.Load() {
			return refuse(w, http.StatusBadRequest, "network access is restricted on this tier")
		}
		m.blocked.Store(decode[struct{ NetworkBlockAll bool }](v, r.Body).NetworkBlockAll)
		return answer(w, http.StatusOK, show(m))
	})
	in("started", "GET /sandbox/{machine}/ports/{port}/preview-url", func(w http.ResponseWriter, r *http.Request, m *machine) func() {
		return answer(w, http.StatusOK, object{"url": "https://" + r.PathValue("port") + "-" + m.id + ".proxy.vendor.example", "token": m.token})
	})
	in("started", "POST /toolbox/{machine}/files/bulk-upload", func(w http.ResponseWriter, r *http.Request, m *machine) func() {
		return func() { m.bulkUpload(w, r) }
	})
	in("started", "POST /toolbox/{machine}/process/session", func(w http.ResponseWriter, r *http.Request, m *machine) func() {
		m.sessions[decode[struct{ SessionID string }](v, r.Body).SessionID] = true
		return answer(w, http.StatusCreated, nil)
	})
	in("started", "POST /toolbox/{machine}/process/session/{session}/exec", func(w http.ResponseWriter, r *http.Request, m *machine) func() {
		order := decode[struct {
			Command  string
			RunAsync bool
		}](v, r.Body)
		if !m.sessions[r.PathValue("session")] || !order.RunAsync {
			return refuse(w, http.StatusNotFound, "no such session, or a call that would never return")
		}
		v.spawn(m, "sh", "-c", order.Command)
		return answer(w, http.StatusAccepted, object{"cmdId": "1"})
	})
	v.route("/", "", "", func(w http.ResponseWriter, r *http.Request, _ *machine) func() {
		port, m := v.portHost(r)
		if m == nil || m.state != "started" || r.Header.Get("X-Daytona-Preview-Token") != m.token {
			return refuse(w, http.StatusUnauthorized, "bad token")
		}
		return m.forward(w, r, port)
	})
	return v
}

func (m *machine) bulkUpload(w http.ResponseWriter, r *http.Request) {
	var path []byte
	form, err := r.MultipartReader()
	for err == nil {
		part, ended := form.NextPart()
		switch err = ended; {
		case err != nil:
		case part.FormName() == "files[0].path":
			path, err = io.ReadAll(part)
		case part.FormName() == "files[0].file" && path != nil:
			m.write(w, r, string(path), part)
			return
		}
	}
	refuse(w, http.StatusBadRequest, "a path must come, and then its file")
}
