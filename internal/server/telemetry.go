package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"fountain/internal/api"
	"fountain/internal/telemetry"
)

// wireTelemetry starts metrics and traces. With neither, nothing is hooked in.
func (s *Server) wireTelemetry(services *api.Services) (err error) {
	var observer telemetry.Observer
	if s.cfg.MetricsPort != 0 {
		observer.Metrics = telemetry.NewMetrics(s.Store, s.options.Version)
		if err := s.serveMetrics(observer.Metrics); err != nil {
			return err
		}
	}
	if s.cfg.OTLPEndpoint != "" {
		if observer.Tracer, err = telemetry.StartTracer(s.cfg.Server, s.options.Version, s.log); err != nil {
			return err
		}
		s.onStop(observer.Tracer.Stop)
	}
	if observer != (telemetry.Observer{}) {
		services.OnRequest = observer.OnRequest
		services.Engine.OnStage = append(services.Engine.OnStage, observer.OnStage)
	}
	return nil
}

func (s *Server) serveMetrics(metrics http.Handler) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(s.cfg.MetricsHost, strconv.Itoa(s.cfg.MetricsPort)))
	if err != nil {
		return fmt.Errorf("%w (set METRICS_HOST or METRICS_PORT to listen elsewhere)", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 20 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = web.Serve(listener) }() // ends with Close
	s.onStop(func(context.Context) error {
		defer listener.Close() // in case Serve has not begun
		return web.Close()
	})
	return nil
}
