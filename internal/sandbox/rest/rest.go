// Package rest calls the JSON APIs that providers manage machines through.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"
)

// Object is a JSON object.
type Object = map[string]any

// Client is one API.
type Client struct {
	// Name is how errors speak of it.
	Name   string
	Base   string
	HTTP   *http.Client
	Header http.Header
}

// Error is an answer that is not a success.
type Error struct {
	Status int
	Body   string
	what   string
	wait   time.Duration
}

func (e *Error) Error() string { return fmt.Sprintf("%s answered %d: %s", e.what, e.Status, e.Body) }

// Is reports whether err is an answer with one of the statuses.
func Is(err error, statuses ...int) bool {
	answer, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(statuses, answer.Status)
}

// Missing reports whether the API itself said that something does not exist. A
// 404 in any other form may come from a proxy in front of it.
func Missing(err error) bool {
	answer, ok := errors.AsType[*Error](err)
	return ok && answer.Status == http.StatusNotFound && strings.HasPrefix(answer.Body, "{")
}

// Except returns err, unless it is an answer with one of the statuses. A 404 must be Missing.
func Except(err error, statuses ...int) error {
	if Is(err, statuses...) && (Missing(err) || !Is(err, http.StatusNotFound)) {
		return nil
	}
	return err
}

// Send makes a request with a raw body, and returns a successful answer for the caller to close.
func (c Client) Send(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.Base+path, body)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, c.Header)
	maps.Copy(request.Header, header)
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return nil, fmt.Errorf("reach %s: %w", c.Name, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, c.refusal(method, path, response)
	}
	return response, nil
}

func (c Client) refusal(method, path string, response *http.Response) *Error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 2000))
	path, _, _ = strings.Cut(path, "?")
	e := &Error{Status: response.StatusCode, Body: strings.TrimSpace(string(body)), what: c.Name + " (" + method + " " + path + ")", wait: time.Second}
	var hint struct {
		Seconds float64 `json:"retry_after_seconds"`
	}
	_ = json.Unmarshal(body, &hint) // few bodies have it
	for name, values := range response.Header {
		if seconds, err := strconv.ParseFloat(values[0], 64); err == nil && strings.HasPrefix(name, "Retry-After") {
			hint.Seconds = seconds
		}
	}
	e.wait = cmp.Or(time.Duration(hint.Seconds*float64(time.Second)), e.wait)
	return e
}

// Upload is Send for an answer that says nothing more.
func (c Client) Upload(ctx context.Context, method, path, contentType string, body io.Reader) error {
	response, err := c.Send(ctx, method, path, http.Header{"Content-Type": {contentType}}, body)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// Call sends in and decodes the answer into out, either of which may be nil. It waits out a rate limit.
func (c Client) Call(ctx context.Context, method, path string, in, out any) error {
	_, err := c.Exchange(ctx, method, path, in, out)
	return err
}

// Exchange is Call, and also returns the answer's header.
func (c Client) Exchange(ctx context.Context, method, path string, in, out any) (_ http.Header, err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return nil, err
		}
	}
	for {
		response, err := c.Send(ctx, method, path, http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(body))
		if limited, ok := errors.AsType[*Error](err); ok && limited.Status == http.StatusTooManyRequests && Pause(ctx, limited.wait) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if out != nil {
			err = json.NewDecoder(response.Body).Decode(out)
		} else {
			_, err = io.Copy(io.Discard, response.Body)
		}
		return response.Header, errors.Join(err, response.Body.Close())
	}
}

// Socket opens a WebSocket. ctx bounds the opening only.
func (c Client) Socket(ctx context.Context, path string, subprotocols ...string) (*websocket.Conn, error) {
	//nolint:bodyclose // Dial does
	socket, response, err := websocket.Dial(ctx, c.Base+path, &websocket.DialOptions{HTTPClient: c.HTTP, HTTPHeader: c.Header, Subprotocols: subprotocols})
	if err != nil && response != nil && response.Body != nil {
		return nil, c.refusal(http.MethodGet, path, response)
	}
	return socket, err
}

// Pause waits, and reports false if ctx ended first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Until asks, less and less often, until done returns true or an error.
func Until(ctx context.Context, done func() (bool, error)) error {
	for wait := 20 * time.Millisecond; ; wait = min(wait+wait/8, time.Second) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !Pause(ctx, wait) {
			return ctx.Err()
		}
	}
}

// Piped returns what write writes, as it is read. The caller closes it.
func Piped(write func(io.Writer) error) io.ReadCloser {
	r, w := io.Pipe()
	go func() { w.CloseWithError(write(w)) }()
	return r
}
