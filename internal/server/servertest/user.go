package servertest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"fountain/client"
)

var transport = &http.Transport{MaxIdleConnsPerHost: 32}

// User calls the API with one key: through the typed client, or as raw requests.
type User struct {
	*client.Client
	ID    string
	Email string
	t     testing.TB
}

// WithKey calls the server with any key.
func (s *Server) WithKey(key string) *User { return NewCaller(s.t, s.URL, key) }

// NewCaller calls any server with any key. It follows no redirect.
func NewCaller(t testing.TB, baseURL, key string) *User {
	c := client.New(baseURL, key)
	c.HTTP = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &User{Client: c, t: t}
}

// Response is a whole answer.
type Response struct {
	Status int
	Header http.Header
	Body   string

	request string
	t       testing.TB
}

// Get sends a GET.
func (u *User) Get(path string) Response {
	u.t.Helper()
	return u.Call(http.MethodGet, path, nil)
}

// Post sends a POST.
func (u *User) Post(path string, body any) Response {
	u.t.Helper()
	return u.Call(http.MethodPost, path, body)
}

// Call sends a request. A string body goes as it is, and any other as JSON.
// headers are names and values in turn.
func (u *User) Call(method, path string, body any, headers ...string) Response {
	u.t.Helper()
	var payload []byte
	var err error
	if text, ok := body.(string); ok {
		payload = []byte(text)
	} else if body != nil {
		if payload, err = json.Marshal(body); err != nil {
			u.t.Fatal(err)
		}
	}
	req, err := http.NewRequestWithContext(u.t.Context(), method, u.BaseURL+path, bytes.NewReader(payload))
	if err != nil {
		u.t.Fatal(err)
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if u.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+u.APIKey)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := u.HTTP.Do(req)
	if err != nil {
		u.t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		u.t.Fatal(err)
	}
	return Response{resp.StatusCode, resp.Header, string(answer), method + " " + path, u.t}
}

// Is fails the test unless the answer has that status.
func (r Response) Is(status int) Response {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%.200s: got %d, want %d: %.2000s", r.request, r.Status, status, r.Body)
	}
	return r
}

// IsError fails the test unless the answer is that refusal, by its error or its reason.
func (r Response) IsError(status int, code string) Response {
	r.t.Helper()
	if r.Is(status); r.String("error") != code && r.String("reason") != code {
		r.t.Fatalf("%.200s: want %s, got %s", r.request, code, r.Body)
	}
	return r
}

// Has fails the test unless the JSON at a gjson path, such as "data.0.name", reads as want.
func (r Response) Has(path, want string) Response {
	r.t.Helper()
	found := gjson.Get(r.Body, path)
	if got := found.String(); !found.Exists() || (got != want && found.Raw != want) {
		r.t.Fatalf("%.200s: %s is %q, want %q, in %.2000s", r.request, path, got, want, r.Body)
	}
	return r
}

// String returns the JSON at a gjson path.
func (r Response) String(path string) string { return gjson.Get(r.Body, path).String() }

// Eventually waits for what the server does in the background.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
