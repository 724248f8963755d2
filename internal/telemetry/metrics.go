// Package telemetry reports on a server: metrics in Prometheus's text format,
// and traces in OTLP's JSON.
//
// It writes both formats itself. This binary also starts inside every sandbox,
// where the usual client libraries would add milliseconds to each launch.
// Nothing that it reports holds a tenant's content, a path or a query.
package telemetry

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"fountain/internal/store"
)

// bounds are the buckets of every histogram, in seconds: from a cached read to a long turn.
var bounds = [...]float64{0.001, 0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300, 1800}

type histogram struct {
	counts [len(bounds) + 1]uint64
	sum    float64
}

// family is a histogram for each combination of two labels.
type family struct {
	name, help string
	labels     [2]string

	mu     sync.Mutex
	series map[[2]string]histogram
}

func newFamily(name, help, label1, label2 string) *family {
	return &family{name: name, help: help, labels: [2]string{label1, label2}, series: map[[2]string]histogram{}}
}

func (f *family) observe(value1, value2 string, took time.Duration) {
	bucket, _ := slices.BinarySearch(bounds[:], took.Seconds())
	f.mu.Lock()
	defer f.mu.Unlock()
	h := f.series[[2]string{value1, value2}]
	h.counts[bucket]++
	h.sum += took.Seconds()
	f.series[[2]string{value1, value2}] = h
}

var escapeLabel = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace

func label(name, value string) string { return name + `="` + escapeLabel(value) + `"` }

func heading(w *bytes.Buffer, name, kind, help string) {
	fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func (f *family) write(w *bytes.Buffer) {
	f.mu.Lock()
	series := maps.Clone(f.series)
	f.mu.Unlock()
	heading(w, f.name, "histogram", f.help)
	for _, values := range slices.SortedFunc(maps.Keys(series), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		labels := label(f.labels[0], values[0]) + "," + label(f.labels[1], values[1])
		var total uint64
		for i, count := range series[values].counts {
			bound := "+Inf"
			if total += count; i < len(bounds) {
				bound = strconv.FormatFloat(bounds[i], 'g', -1, 64)
			}
			fmt.Fprintf(w, "%s_bucket{%s,le=%q} %d\n", f.name, labels, bound, total)
		}
		fmt.Fprintf(w, "%s_sum{%s} %g\n%[1]s_count{%[2]s} %[4]d\n", f.name, labels, series[values].sum, total)
	}
}

// storedGauges are counted at each scrape. A query gives a label's value and a number.
var storedGauges = []struct{ name, help, label, query string }{
	{"fountain_sandboxes", "Sandboxes that are awake or on their way.", "status",
		"SELECT status, count(*) FROM sandboxes WHERE status IN ('pending', 'starting', 'ready') GROUP BY status"},
	{"fountain_backlog", "Work that waits to be done.", "kind", `
SELECT 'webhooks', count(*) FROM webhook_messages
UNION ALL SELECT 'search', count(*) FROM search_backlog
UNION ALL SELECT 'sandbox_cleanups', count(*) FROM sandboxes WHERE cleanup_due
UNION ALL SELECT 'account_deletions', count(*) FROM users WHERE deleted_at IS NOT NULL
UNION ALL SELECT 'jobs', count(*) FROM river_job WHERE state IN ('available', 'retryable', 'running')`},
}

// Metrics counts what a server does, and serves the counts.
type Metrics struct {
	store            *store.Store
	version          string
	started          time.Time
	requests, stages *family
}

// NewMetrics returns metrics that start from zero.
func NewMetrics(s *store.Store, version string) *Metrics {
	return &Metrics{
		store: s, version: version, started: time.Now(),
		requests: newFamily("fountain_http_request_duration_seconds", "Requests, from arrival to the last byte.", "route", "status"),
		stages:   newFamily("fountain_stage_duration_seconds", "Turns and the steps that build a sandbox, as they end.", "stage", "state"),
	}
}

func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var page bytes.Buffer
	m.requests.write(&page)
	m.stages.write(&page)
	m.writeProcess(&page)
	// The rest is worth most when the database is down.
	up := 1
	for _, gauge := range storedGauges {
		heading(&page, gauge.name, "gauge", gauge.help)
		if m.writeStored(r.Context(), &page, gauge.name, gauge.label, gauge.query) != nil {
			up = 0
		}
	}
	heading(&page, "fountain_database_up", "gauge", "Whether the database answered this scrape.")
	fmt.Fprintln(&page, "fountain_database_up", up)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	w.Write(page.Bytes())
}

func (m *Metrics) writeStored(ctx context.Context, w *bytes.Buffer, name, labelName, query string) error {
	rows, err := m.store.SQL().QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		var count int64
		if err := rows.Scan(&value, &count); err != nil {
			return err
		}
		fmt.Fprintf(w, "%s{%s} %d\n", name, label(labelName, value), count)
	}
	return rows.Err()
}

func (m *Metrics) writeProcess(w *bytes.Buffer) {
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(memory)
	for _, gauge := range []struct {
		name, help, labels string
		value              any
	}{
		{"fountain_build_info", "The version that is running.", "{" + label("version", m.version) + "}", 1},
		{"process_start_time_seconds", "When the server started, in Unix time.", "", m.started.Unix()},
		{"go_goroutines", "Goroutines that exist.", "", runtime.NumGoroutine()},
		{"go_memory_bytes", "Memory that the Go runtime holds.", "", memory[0].Value.Uint64() - memory[1].Value.Uint64()},
	} {
		heading(w, gauge.name, "gauge", gauge.help)
		fmt.Fprintln(w, gauge.name+gauge.labels, gauge.value)
	}
}
