package client_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"fountain/client"
	"fountain/internal/server/servertest"
)

// notForClients matches the routes that browsers, agents, runners and other services call.
var notForClients = regexp.MustCompile(`^/(health$|llms|docs|skill|api/(docs|openapi|mcp/|stripe/|webhooks/agentphone|runners/ws))`)

// callEveryMethod calls each with placeholders, and runs the iterators that they return.
func callEveryMethod(ctx context.Context, c *client.Client) {
	for _, method := range reflect.ValueOf(c).Methods() {
		for _, text := range []string{"x", ""} {
			args := []reflect.Value{reflect.ValueOf(ctx)}
			for i := 1; i < method.Type().NumIn(); i++ {
				arg := reflect.New(method.Type().In(i)).Elem()
				if arg.Kind() == reflect.String {
					arg.SetString(text)
				}
				args = append(args, arg)
			}
			call := method.Call
			if method.Type().IsVariadic() {
				call = method.CallSlice
			}
			if first := call(args)[0]; first.Kind() == reflect.Func {
				for range first.Seq2() {
					break
				}
			}
		}
	}
}

func TestEveryRouteHasAMethod(t *testing.T) {
	var mu sync.Mutex
	var called string
	recorder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		called += r.Method + " " + r.URL.Path + "\n"
		w.WriteHeader(http.StatusNotFound)
	}))
	defer recorder.Close()
	callEveryMethod(t.Context(), client.New(recorder.URL, "key"))

	document := servertest.StartSQLite(t, nil).Anonymous.Get("/api/openapi.json").Is(http.StatusOK).Body
	for path, operations := range gjson.Get(document, "paths").Map() {
		for method := range operations.Map() {
			if method == "put" && operations.Get("patch").Exists() || notForClients.MatchString(path) {
				continue
			}
			route := strings.ToUpper(method) + " " + path
			if !regexp.MustCompile("(?m)^" + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "[x0]") + "$").MatchString(called) {
				t.Errorf("no method of the client calls %s", route)
			}
		}
	}
}
