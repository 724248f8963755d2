package fakevendor

import (
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"fountain/internal/sandbox"
)

// E2B starts a fake of E2B. A paused machine keeps its processes.
func E2B(t testing.TB, backend sandbox.Provider) *Vendor {
	v := start(t, backend)
	route := func(pattern string, handle handler) { v.route(pattern, "X-API-Key", Key, handle) }
	access := func(m *machine) object {
		return object{"sandboxID": m.id, "domain": "vendor.example", "envdAccessToken": "envd-" + m.token, "trafficAccessToken": m.token}
	}
	type lease struct{ Timeout int }
	route("POST /v2/sandboxes", func(w http.ResponseWriter, r *http.Request, _ *machine) func() {
		order := decode[struct {
			lease
			TemplateID string
			AutoPause  bool
			Metadata   map[string]string
			Network    struct{ AllowPublicTraffic *bool }
		}](v, r.Body)
		if public := order.Network.AllowPublicTraffic; !order.AutoPause || public == nil || *public {
			t.Error("the sandbox would be destroyed at its timeout, or its ports would be public")
		}
		switch {
		case v.limited(w, "Retry-After"):
			return nil
		case order.TemplateID == "" || order.Timeout > 3600:
			return refuse(w, http.StatusBadRequest, "bad template or timeout")
		}
		return answer(w, http.StatusCreated, access(v.create("", "running", order.Metadata)))
	})
	route("GET /v2/sandboxes", func(w http.ResponseWriter, r *http.Request, _ *machine) func() {
		filter, err := url.ParseQuery(r.FormValue("metadata"))
		v.check(err)
		labels := map[string]string{}
		for key := range filter {
			labels[key] = filter.Get(key)
		}
		items, next := v.page(r.FormValue("nextToken"),
			func(m *machine) bool { return m.has(labels) && strings.Contains(r.FormValue("state"), m.state) },
			func(m *machine) object {
				return object{"sandboxID": m.id, "state": m.state, "metadata": m.labels, "startedAt": m.started}
			})
		w.Header().Set("X-Next-Token", next)
		return answer(w, http.StatusOK, items)
	})
	route("DELETE /sandboxes/{machine}", func(w http.ResponseWriter, _ *http.Request, m *machine) func() {
		v.destroy(m)
		return answer(w, http.StatusNoContent, nil)
	})
	route("POST /sandboxes/{machine}/timeout", func(w http.ResponseWriter, r *http.Request, _ *machine) func() {
		decode[lease](v, r.Body)
		return answer(w, http.StatusNoContent, nil)
	})
	route("POST /sandboxes/{machine}/pause", func(w http.ResponseWriter, _ *http.Request, m *machine) func() {
		if m.state == "paused" {
			return refuse(w, http.StatusConflict, "already paused")
		}
		m.state = "paused"
		return answer(w, http.StatusNoContent, nil)
	})
	route("POST /v2/sandboxes/{machine}/connect", func(w http.ResponseWriter, r *http.Request, m *machine) func() {
		decode[lease](v, r.Body)
		status := map[string]int{"paused": http.StatusCreated, "running": http.StatusOK}[m.state]
		m.state = "running"
		return answer(w, status, access(m))
	})
	route("PUT /sandboxes/{machine}/network", func(w http.ResponseWriter, r *http.Request, m *machine) func() {
		policy := decode[struct{ DenyOut, AllowOut []string }](v, r.Body)
		m.blocked.Store(slices.Contains(policy.DenyOut, "0.0.0.0/0") && len(policy.AllowOut) == 0)
		return answer(w, http.StatusNoContent, nil)
	})
	v.route("/", "", "", v.e2bPort)
	return v
}

func (v *Vendor) e2bPort(w http.ResponseWriter, r *http.Request, _ *machine) func() {
	port, m := v.portHost(r)
	switch {
	case m == nil || m.state != "running":
		return answer(w, http.StatusBadGateway, nil)
	case port != "49983" && r.Header.Get("E2B-Traffic-Access-Token") == m.token:
		return m.forward(w, r, port)
	case port != "49983" || r.Header.Get("X-Access-Token") != "envd-"+m.token:
		return refuse(w, http.StatusUnauthorized, "bad token")
	case r.URL.Path == "/files":
		return func() {
			form, err := r.MultipartReader()
			if v.check(err); err != nil {
				return
			}
			if part, err := form.NextPart(); err != nil || part.FormName() != "file" {
				refuse(w, http.StatusBadRequest, "no file")
			} else {
				m.write(w, r, r.URL.Query().Get("path"), part)
			}
		}
	case r.URL.Path != "/process.Process/Start" || r.Header.Get("Content-Type") != "application/connect+json":
		return refuse(w, http.StatusBadRequest, "unknown call")
	case r.Header.Get("Connect-Timeout-Ms") != "":
		v.t.Error("a deadline on Start would kill the guest")
	}
	var envelope [5]byte
	_, err := io.ReadFull(r.Body, envelope[:])
	v.check(err)
	order := decode[struct {
		Process struct {
			Cmd  string
			Args []string
		}
		Stdin bool
	}](v, io.LimitReader(r.Body, int64(binary.BigEndian.Uint32(envelope[1:]))))
	v.spawn(m, append([]string{order.Process.Cmd}, order.Process.Args...)...)
	const started = `{"event":{"start":{"pid":7}}}`
	w.Write(append([]byte{0, 0, 0, 0, byte(len(started))}, started...))
	return func() {
		w.(http.Flusher).Flush()
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
}
