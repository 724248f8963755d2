package egress_test

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"fountain/internal/egress"
	"fountain/internal/server/servertest"
	"fountain/internal/testkit/fakenet"
)

// compare times two ways of doing one thing, turn about, and returns their medians.
func compare(b *testing.B, direct, through func()) (directMedian, throughMedian time.Duration) {
	var times [2][]time.Duration
	direct()
	through()
	for b.Loop() {
		for i, way := range []func(){direct, through} {
			started := time.Now()
			way()
			times[i] = append(times[i], time.Since(started))
		}
	}
	slices.Sort(times[0])
	slices.Sort(times[1])
	b.ReportMetric(0, "ns/op")
	return times[0][len(times[0])/2], times[1][len(times[1])/2]
}

func getter(r *rig, web *http.Client, url string) func() {
	buffer := make([]byte, 256<<10)
	return func() {
		request, _ := http.NewRequest(http.MethodGet, url, nil)
		request.Header.Set("X-Api-Key", egress.Placeholder("ANTHROPIC_API_KEY"))
		response, err := web.Do(request)
		r.check(err)
		defer response.Body.Close()
		r.equal("the status", response.StatusCode, 200)
		_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, buffer)
		r.check(err)
	}
}

func BenchmarkDownload(b *testing.B) {
	const megabytes = 256
	block := make([]byte, 1<<20)
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(megabytes<<20))
		for range megabytes {
			w.Write(block)
		}
	}))
	defer host.Close()
	r := newRig(b, servertest.StartSQLite(b, nil), allowLoopback)
	r.limit("127.0.0.1")
	direct, through := compare(b, getter(r, host.Client(), host.URL), getter(r, r.web, host.URL))
	b.ReportMetric(megabytes/direct.Seconds(), "direct-MiB/s")
	b.ReportMetric(megabytes/through.Seconds(), "through-MiB/s")
	b.ReportMetric(direct.Seconds()/through.Seconds(), "ratio")
}

func BenchmarkBrokeredRequest(b *testing.B) {
	internet, reply := fakenet.Start(b), make([]byte, 1000)
	url := "https://" + internet.HTTPS("model.example.com", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Write(reply) }))
	r := newRig(b, servertest.StartSQLite(b, nil), func(options *egress.Options) {
		options.BaseURLs, options.Network.Roots = map[string]string{"anthropic": url}, internet.Roots
	})
	r.setModelKey("anthropic_api_key", token)
	plain := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: internet.Roots}, ForceAttemptHTTP2: true}}
	direct, through := compare(b, getter(r, plain, url+"/v1/models"), getter(r, r.web, "https://api.anthropic.com/v1/models"))
	b.ReportMetric(float64(direct.Microseconds()), "direct-µs")
	b.ReportMetric(float64((through - direct).Microseconds()), "added-µs")
}
