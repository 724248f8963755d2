package api

import (
	"context"
	"net/http"

	"github.com/coder/websocket"
	"github.com/danielgtaylor/huma/v2"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/runner"
	"fountain/internal/store"
	"fountain/internal/wsconn"
)

var errRunnersOff = fault.New(fault.NotFound, "runners_disabled", "Runners are off on this server. Its operator can set SANDBOX_RUNNERS_ENABLED.")

type runnerInput struct {
	runner.Hello
	Connection
}

func (a *API) runnerRoutes() {
	register(a, route{pattern: "GET /api/runners", id: "listRunners", summary: "List runners, the most recently connected first", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[[]client.Runner], error) {
			return enveloped(runner.List(ctx, a.Store.Read(), who.UserID))
		})

	register(a, route{pattern: "DELETE /api/runners/{id}", id: "deleteRunner", summary: "Forget a runner, and the sandboxes on it", access: fullKey},
		func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return a.Runners.Delete(ctx, tx, who.UserID, in.ID) })
		})

	register(a, route{
		pattern: "GET /api/runners/ws", id: "connectRunner", summary: "Connect `fountain runner`, over a WebSocket",
		access: fullKey, status: http.StatusSwitchingProtocols,
	}, func(ctx context.Context, who caller, in *runnerInput) (*huma.StreamResponse, error) {
		if !a.Config.RunnersEnabled {
			return nil, errRunnersOff
		}
		if err := a.Runners.Admit(ctx, a.Store.Read(), who.UserID, in.Hello); err != nil {
			return nil, err
		}
		return streamed(func(http.ResponseWriter, *http.Request) { a.serveRunner(ctx, who, in) })
	})
}

func (a *API) serveRunner(ctx context.Context, who caller, in *runnerInput) {
	socket, err := websocket.Accept(in.w, in.r, nil)
	if err != nil {
		return // Accept has answered
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go a.keepAlive(ctx, cancel, socket, in.r)
	if err := a.Runners.Serve(ctx, who.UserID, in.Hello, wsconn.New(socket)); err != nil {
		a.Log.Warn("a runner was turned away", "error", err)
	}
}
