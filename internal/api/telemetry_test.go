package api_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"fountain/internal/server/servertest"
	"fountain/internal/store"
	"fountain/internal/store/storetest"
)

func TestMetricsAreOnlyOnTheirOwnPort(t *testing.T) {
	storetest.EachConfig(t, func(t *testing.T, database store.Config) {
		free := httptest.NewServer(nil)
		_, port, _ := net.SplitHostPort(free.Listener.Addr().String())
		free.Close()
		s := servertest.Start(t, database, servertest.Env{"METRICS_PORT": port})
		talk := s.Owner.Start(s.Owner.ScriptedAgent(), "hello")
		talk.Reply()
		s.Owner.Get("/api/agents/" + unknownID).Is(404)
		s.Owner.Get("/metrics").Is(404)

		scraper := servertest.NewCaller(t, free.URL, "")
		scraper.Get("/api/agents").Is(404)
		for _, line := range []string{
			`fountain_http_request_duration_seconds_bucket{route="GET /api/agents/{id}",status="404",le="+Inf"} 1`,
			`fountain_http_request_duration_seconds_count{route="POST /api/conversations",status="201"} 1`,
			`fountain_stage_duration_seconds_count{stage="turn",state="done"} 1`,
			`fountain_sandboxes{status="ready"} 1`, `fountain_backlog{kind="webhooks"} 0`, `fountain_database_up 1`, `fountain_build_info{version="test"} 1`,
		} {
			servertest.Eventually(t, "the metrics have "+line, func() bool { return strings.Contains(scraper.Get("/metrics").Body, "\n"+line+"\n") })
		}
	})
}

func TestTracesReachTheCollectorWithoutContent(t *testing.T) {
	var mu sync.Mutex
	var spans []string
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != "/v1/traces" || r.Header.Get("Content-Type") != "application/json" || r.Header.Get("Authorization") != "Basic a+b=" ||
			gjson.GetBytes(body, `resourceSpans.0.resource.attributes.#(key=="service.name").value.stringValue`).Str != "fountain" {
			t.Errorf("the collector got %v, %s", r, body)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, span := range gjson.GetBytes(body, "resourceSpans.0.scopeSpans.0.spans").Array() {
			spans = append(spans, span.Raw)
		}
	}))
	t.Cleanup(collector.Close)
	s := servertest.StartSQLite(t, servertest.Env{"OTEL_EXPORTER_OTLP_ENDPOINT": collector.URL, "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20a+b="})
	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	s.Owner.Call("GET", "/api/search?q=private", nil, "Traceparent", "00-"+trace+"-"+parent+"-01").Is(200)
	s.Owner.Call("GET", "/api/vaults", nil, "Traceparent", "00-"+trace+"-"+parent+"-00").Is(200)
	s.Owner.Call("GET", "/api/catalog", nil, "Traceparent", "00-private-private-01").Is(200)
	talk := s.Owner.Start(s.Owner.ScriptedAgent(), "private\n#exit 3")
	talk.Ended("failed")
	s.Restart() // which sends what is left

	mu.Lock()
	defer mu.Unlock()
	all := "[" + strings.Join(spans, ",") + "]"
	for path, want := range map[string]string{
		`#(name=="GET /api/search").[traceId,parentSpanId,kind]`:                                   `["` + trace + `","` + parent + `",2]`,
		`#(name=="GET /api/search").attributes.#(key=="http.response.status_code").value.intValue`: "200",
		`#(name=="GET /api/vaults")`: "", `#(name=="GET /api/catalog").kind`: "2",
		`#(name=="turn").[traceId,status.code]`: `["` + strings.ReplaceAll(talk.TurnID, "-", "") + `",2]`,
	} {
		if got := gjson.Get(all, path).String(); got != want || strings.Contains(all, "private") {
			t.Errorf("%s is %s, want %s, in %s", path, got, want, all)
		}
	}
}
