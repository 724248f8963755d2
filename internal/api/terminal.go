package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/danielgtaylor/huma/v2"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/guest/tool"
	"fountain/internal/workspace"
)

type terminalInput struct {
	ID      string `path:"id"`
	Cols    uint16 `query:"cols" default:"80"`
	Rows    uint16 `query:"rows" default:"24"`
	Command string `query:"command" doc:"A command line to run instead of a shell."`
	Upgrade string `header:"Upgrade"`
	Origin  string `header:"Origin"`
	Connection
}

func (a *API) terminalRoutes() {
	register(a, route{
		pattern: "GET /api/sandboxes/{id}/terminal", id: "openTerminal", summary: "Open a terminal, over a WebSocket",
		access: fullKey, status: http.StatusSwitchingProtocols,
	}, func(ctx context.Context, who caller, in *terminalInput) (*huma.StreamResponse, error) {
		// A browser sends its cookie with any page's WebSocket.
		if origin, _ := url.Parse(in.Origin); who.KeyID == "" && in.Origin != a.Config.PublicURL && (origin == nil || origin.Host != in.r.Host) {
			return nil, errCrossSite
		}
		if _, err := a.Engine.Sandbox(ctx, a.Store.Read(), who, in.ID); err != nil {
			return nil, err
		}
		if in.Upgrade == "" {
			return nil, fault.New(fault.BadRequest, "websocket_required", "Open this route as a WebSocket. To run one command, use exec.")
		}
		w, err := a.enterToWork(ctx, who, in.ID)
		if err == nil {
			err = a.auditSandbox(ctx, who, in.ID, "terminal_opened", nil)
		}
		if err != nil {
			return nil, err
		}
		return streamed(func(_ http.ResponseWriter, _ *http.Request) { a.serveTerminal(ctx, w, in) })
	})
}

func (a *API) serveTerminal(ctx context.Context, w workspace.Workspace, in *terminalInput) {
	socket, err := websocket.Accept(in.w, in.r, &websocket.AcceptOptions{InsecureSkipVerify: true}) // the origin is checked
	if err != nil {
		return // Accept has answered
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(defaultMaxBody)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.closing, cancel)()
	go a.keepAlive(ctx, cancel, socket, in.r)

	inputs := make(chan tool.Input, 1)
	inputs <- tool.Input{Cols: cmp.Or(in.Cols, 80), Rows: cmp.Or(in.Rows, 24)}
	go func() {
		defer cancel()
		defer close(inputs)
		for kind, message, err := socket.Read(ctx); err == nil; kind, message, err = socket.Read(ctx) {
			var control client.TerminalMessage
			if kind == websocket.MessageBinary {
				inputs <- tool.Input{Keys: message}
			} else if json.Unmarshal(message, &control) == nil && control.Type == "resize" {
				inputs <- tool.Input{Cols: control.Cols, Rows: control.Rows}
			}
		}
	}()
	code, err := w.Terminal(ctx, in.Command, inputs, screen{ctx, socket})
	last := client.TerminalMessage{Type: "exit", ExitCode: code}
	if err != nil {
		last = client.TerminalMessage{Type: "error", Message: err.Error()}
	}
	if wsjson.Write(ctx, socket, last) == nil {
		_ = socket.Close(websocket.StatusNormalClosure, "")
	}
}

// keepAlive ends a terminal whose client has vanished, or whose key was revoked.
func (a *API) keepAlive(ctx context.Context, end func(), socket *websocket.Conn, r *http.Request) {
	defer end()
	for beat := time.Tick(heartbeat); ; {
		select {
		case <-ctx.Done():
			return
		case <-beat:
		}
		patience, cancel := context.WithTimeout(ctx, stallLimit)
		err := socket.Ping(patience)
		cancel()
		if _, refusal := a.authenticate(&request{}, r); err != nil || refusal != nil {
			return
		}
	}
}

type screen struct {
	ctx    context.Context
	socket *websocket.Conn
}

func (s screen) Write(p []byte) (int, error) {
	return len(p), s.socket.Write(s.ctx, websocket.MessageBinary, p)
}
