// Package server wires every part of Fountain together, and runs it.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/riverqueue/river"

	"fountain/internal/api"
	"fountain/internal/cluster"
	"fountain/internal/config"
	"fountain/internal/conversation"
	"fountain/internal/datadir"
	"fountain/internal/keeper"
	"fountain/internal/outbound"
	"fountain/internal/runner"
	"fountain/internal/sandbox"
)

// shutdownTimeout bounds a graceful stop. Whatever it cuts short is taken up at the next start.
const shutdownTimeout = 25 * time.Second

// Options is what a caller can choose besides the settings.
type Options struct {
	Version string
	Log     *slog.Logger
	// Prepare, if set, runs just before the first request can be served.
	Prepare func(context.Context, *Server) error
	// Wrap, if set, goes around the API's handler.
	Wrap func(*api.API) http.Handler
	// Providers, if set, replace those that the settings enable.
	Providers []sandbox.Provider
	// Clock, if set, is the time that schedules go by.
	Clock func() time.Time
	// Engine, if set, adjusts the conversation engine's options.
	Engine func(*conversation.Options)
}

// Server is a running Fountain.
type Server struct {
	*Core
	API  *api.API
	Lock *datadir.Lock
	// URL reaches it from its own host.
	URL string

	cfg       config.Config
	options   Options
	log       *slog.Logger
	sandboxes *outbound.Listener // connections to the API from inside sandboxes
	failed    chan error
	node      *cluster.Node
	runners   *runner.Hub

	workers  *river.Workers
	periodic []*river.PeriodicJob
	queues   map[string]int
	chores   map[string]func(context.Context) error // run hourly
	// background runs work that reads its orders from rows. resumes find such work, at the start and hourly.
	background *keeper.Group
	resumes    map[string]func(context.Context) error
	stops      []func(context.Context) error
}

// Start locks the data directory, opens the database and begins to serve.
func Start(ctx context.Context, cfg config.Config, options Options) (*Server, error) {
	s := &Server{
		cfg: cfg, options: options, log: options.Log, failed: make(chan error, 1),
		sandboxes: outbound.NewListener(), workers: river.NewWorkers(), queues: map[string]int{},
		chores: map[string]func(context.Context) error{}, resumes: map[string]func(context.Context) error{},
	}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	if s.Lock, err = datadir.Acquire(s.cfg.DataDir); err != nil {
		return err
	}
	s.onStop(func(context.Context) error { return s.Lock.Release() })

	listener, err := s.listen()
	if err != nil {
		return err
	}
	if s.Core, err = OpenCore(ctx, s.cfg, s.log); err != nil {
		return err
	}
	s.onStop(func(context.Context) error { return s.Store.Close() })

	services, err := s.wire(ctx)
	if err != nil {
		return err
	}
	s.API = api.New(services)
	if err := s.join(ctx); err != nil {
		return err
	}
	if err := s.Store.StartJobs(ctx, s.workers, s.periodic, s.queues); err != nil {
		return err
	}
	s.onStop(s.Store.StopJobs)
	if s.options.Prepare != nil {
		if err := s.options.Prepare(ctx, s); err != nil {
			return err
		}
	}
	services.Engine.Start()
	s.resume()
	s.serve(listener)
	return nil
}

func (s *Server) resume() {
	s.background.Poke("resume", func(ctx context.Context, _ <-chan struct{}) error { return runEach(ctx, s.resumes) })
}

func (s *Server) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(s.cfg.Host, strconv.Itoa(s.cfg.Port)))
	if err != nil {
		return nil, fmt.Errorf("%w (set HOST or PORT to listen elsewhere)", err)
	}
	s.onStop(func(context.Context) error {
		_ = listener.Close() // Shutdown has, unless the start failed
		return nil
	})
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	s.URL = "http://" + address.String()
	if s.cfg.PublicURL == "" {
		s.cfg.PublicURL = s.URL
	}
	return listener, nil
}

func (s *Server) serve(listener net.Listener) {
	var handler http.Handler = s.API
	if s.options.Wrap != nil {
		handler = s.options.Wrap(s.API)
	}
	web := &http.Server{
		Handler:           s.withNodeRoutes(handler),
		ReadHeaderTimeout: 20 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ConnContext:       markSandboxConn,
	}
	s.onStop(func(ctx context.Context) error {
		s.API.CloseStreams()
		// A stalled client must not use up the time that model requests have to finish.
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		if web.Shutdown(ctx) != nil {
			return web.Close()
		}
		return nil
	})
	for _, l := range []net.Listener{listener, s.sandboxes} {
		go func() {
			if err := web.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				s.failed <- err
			}
		}()
	}
}

// onStop adds a step to Stop, which takes them last first.
func (s *Server) onStop(stop func(context.Context) error) { s.stops = append(s.stops, stop) }

// Failed receives an error if the server can no longer accept connections.
func (s *Server) Failed() <-chan error { return s.failed }

// Stop finishes the requests in progress and closes everything. Sandboxes keep running.
func (s *Server) Stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	var problems []error
	for _, stop := range slices.Backward(s.stops) {
		problems = append(problems, stop(ctx))
	}
	s.stops = nil
	return errors.Join(problems...)
}
