package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"fountain/internal/config"
	"fountain/internal/outbound"
)

const (
	// maxQueued bounds the spans that wait for a slow collector. Any more are dropped.
	maxQueued  = 4096
	batchSize  = 512
	batchDelay = time.Second
)

// The values of OTLP's enumerations.
const (
	kindInternal, kindServer = 1, 2
	statusError              = 2
)

type span struct {
	TraceID    string      `json:"traceId"`
	SpanID     string      `json:"spanId"`
	ParentID   string      `json:"parentSpanId,omitempty"`
	Name       string      `json:"name"`
	Kind       int         `json:"kind"`
	Start      int64       `json:"startTimeUnixNano,string"`
	End        int64       `json:"endTimeUnixNano,string"`
	Attributes []attribute `json:"attributes"`
	Status     struct {
		Code int `json:"code,omitempty"`
	} `json:"status"`
}

type attribute struct {
	Key   string            `json:"key"`
	Value map[string]string `json:"value"`
}

// texts makes attributes of the name and value pairs whose value is not empty.
func texts(pairs ...string) (attributes []attribute) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			attributes = append(attributes, attribute{pairs[i], map[string]string{"stringValue": pairs[i+1]}})
		}
	}
	return attributes
}

func number(key string, value int) attribute {
	return attribute{key, map[string]string{"intValue": strconv.Itoa(value)}}
}

func newSpanID() string { return fmt.Sprintf("%016x", rand.Uint64()|1) }

// Tracer sends spans to a collector.
type Tracer struct {
	url      string
	header   http.Header
	resource []attribute
	log      *slog.Logger
	queue    chan span
	stop     chan struct{}
	stopped  chan struct{}
	failing  bool
}

// StartTracer begins to send to the collector that the settings name.
func StartTracer(cfg config.Server, version string, log *slog.Logger) (*Tracer, error) {
	t := &Tracer{
		url: cfg.OTLPEndpoint + "/v1/traces", header: http.Header{}, log: log,
		resource: texts("service.name", cfg.OTelServiceName, "service.version", version),
		queue:    make(chan span, maxQueued), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	for pair := range strings.FieldsFuncSeq(cfg.OTLPHeaders, func(r rune) bool { return r == ',' }) {
		name, escaped, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if !ok || err != nil {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS must be a comma list of name=value, with the values URL-encoded")
		}
		t.header.Set(strings.TrimSpace(name), value)
	}
	go t.run()
	return t, nil
}

func (t *Tracer) add(s span, failed bool) {
	if s.SpanID = newSpanID(); failed {
		s.Status.Code = statusError
	}
	select {
	case t.queue <- s:
	default:
	}
}

// Stop sends the spans that are waiting.
func (t *Tracer) Stop(ctx context.Context) error {
	close(t.stop)
	select {
	case <-t.stopped:
	case <-ctx.Done():
	}
	return nil
}

func (t *Tracer) run() {
	defer close(t.stopped)
	for stopping := false; !stopping; {
		select {
		case <-time.After(batchDelay):
		case <-t.stop:
			stopping = true
		}
		for more := len(t.queue) > 0; more; more = len(t.queue) > 0 && !t.failing {
			batch := make([]span, min(len(t.queue), batchSize))
			for i := range batch {
				batch[i] = <-t.queue
			}
			t.send(batch)
		}
	}
}

func (t *Tracer) send(batch []span) {
	type object = map[string]any
	err := outbound.Call{URL: t.url, Header: t.header, Timeout: 3 * time.Second, JSON: object{"resourceSpans": []object{{
		"resource":   object{"attributes": t.resource},
		"scopeSpans": []object{{"scope": object{"name": "fountain"}, "spans": batch}},
	}}}}.Do(context.Background(), nil)
	if err != nil && !t.failing {
		t.log.Warn("traces are being dropped, since the collector does not take them", "error", err)
	}
	t.failing = err != nil
}
