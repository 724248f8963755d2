package runner

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"time"

	"fountain/internal/guest/mux"
	"fountain/internal/outbound"
	"fountain/internal/runtimes"
	"fountain/internal/sandbox"
	"fountain/internal/sandbox/rest"
	"fountain/internal/wsconn"
)

// Daemon is `fountain runner`.
type Daemon struct {
	ServerURL, APIKey   string
	Name, Root, Version string
	// RootID tells Root from any other directory, on any machine.
	RootID    string
	Provider  sandbox.Provider
	Installer *runtimes.Installer
	// Network dials sandboxes' plain connections, once the server has allowed them.
	Network  *outbound.Client
	Log      *slog.Logger
	Progress io.Writer
}

// Run serves until ctx ends, or the server refuses it for good. Its sandboxes keep running.
func (d Daemon) Run(ctx context.Context) error {
	const firstWait, lastWait = time.Second, 30 * time.Second
	hostname, _ := os.Hostname() // it is only shown
	query := url.Values{
		"name": {d.Name}, "hostname": {hostname}, "os": {runtime.GOOS}, "arch": {runtime.GOARCH}, "version": {d.Version}, "root": {d.Root},
		"protocol": {Protocol}, "daemon": {d.RootID + "." + rand.Text()}, "trusted": {strconv.FormatBool(!d.Provider.Capabilities().NetworkPolicy)},
	}
	server := rest.Client{Name: "the server", Base: d.ServerURL, Header: http.Header{"Authorization": {"Bearer " + d.APIKey}}}
	for wait := firstWait; ; wait = min(2*wait, lastWait) {
		dialing, cancel := context.WithTimeout(ctx, lastWait)
		socket, err := server.Socket(dialing, "/api/runners/ws?"+query.Encode())
		cancel()
		if rest.Missing(err) || rest.Is(err, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden) {
			return err
		}
		if err == nil {
			d.Log.Info("connected", "runner", d.Name, "server", d.ServerURL, "sandboxes", d.Provider.Name())
			session := mux.New(wsconn.New(socket), mux.Server)
			stop := context.AfterFunc(ctx, session.Close)
			session.Serve(func(stream *mux.Stream, _ *os.File) { d.answer(ctx, stream) })
			stop()
			wait, err = firstWait, errors.New("the link closed")
		}
		if ctx.Err() == nil {
			d.Log.Warn("will connect again", "in", wait, "error", err)
		}
		if !rest.Pause(ctx, wait) {
			return nil
		}
	}
}

func (d Daemon) answer(ctx context.Context, stream *mux.Stream) {
	defer stream.Close()
	var req request
	if readLine(stream, &req) != nil {
		return
	}
	var mounts []sandbox.Mount
	var err error
	for i := 0; i < len(req.Mounts) && err == nil; i++ { // an install outlasts the call, for the next one
		mounts = append(mounts, sandbox.Mount{})
		mounts[i], err = d.Installer.Provide(ctx, req.Mounts[i], d.Progress)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		stream.AwaitClose()
		cancel()
	}()
	var answer reply
	var conn io.ReadWriteCloser
	if err == nil && !stream.PeerClosed() {
		conn, answer.Names, err = d.act(ctx, req, mounts)
	}
	if err != nil {
		answer = reply{Error: err.Error(), NotFound: errors.Is(err, sandbox.ErrNotFound)}
	}
	if _ = json.NewEncoder(stream).Encode(answer); err == nil && conn != nil {
		mux.Relay(stream, conn)
	}
}

var machineName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,99}$`)

func (d Daemon) act(ctx context.Context, req request, mounts []sandbox.Mount) (conn io.ReadWriteCloser, names []string, err error) {
	switch {
	case req.Op == opList:
		names, err = d.Provider.List(ctx)
	case req.Op == opDial:
		conn, err = d.Network.Dial(ctx, req.Host, req.Port)
	case !machineName.MatchString(req.Name):
		err = errors.New("that is not a sandbox's name")
	case req.Op == opCreate:
		err = d.Provider.Create(ctx, req.Name, sandbox.Disk{})
	case req.Op == opStart:
		conn, err = d.Provider.Start(ctx, req.Name, mounts)
	case req.Op == opStop:
		err = d.Provider.Stop(ctx, req.Name)
	case req.Op == opDestroy:
		err = d.Provider.Destroy(ctx, req.Name)
	default:
		err = fmt.Errorf("this runner does not know the call %q: upgrade it", req.Op)
	}
	return conn, names, err
}
