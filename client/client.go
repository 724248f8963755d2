// Package client calls Fountain's API, and holds the types that cross it.
//
//	c := client.New("http://127.0.0.1:4000", os.Getenv("FOUNTAIN_API_KEY"))
//	result, err := c.Run(ctx, "Fix the failing test", client.RunOptions{Agent: "fixer", Vault: "github"})
//
// A refusal from the server is an [*Error], which [errors.Is] matches with
// [ErrNotFound], [ErrBusy] and the rest.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// requestTimeout bounds a JSON request. Streams are bounded by their context alone.
const requestTimeout = 60 * time.Second

// Client calls one server with one key. It is safe for concurrent use.
type Client struct {
	BaseURL string // without /api
	APIKey  string
	HTTP    *http.Client
	// Patience is how long a stream waits for a server that is away, as during
	// a restart. Zero is two minutes.
	Patience time.Duration
}

// New returns a client of the server at baseURL. It follows no redirect, so it calls no other host.
func New(baseURL, apiKey string) *Client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{BaseURL: strings.TrimRight(baseURL, "/"), APIKey: apiKey, HTTP: &http.Client{CheckRedirect: stay}}
}

type idempotencyKey struct{}

// WithIdempotencyKey makes a launch, fork, prompt or message safe to repeat: for
// a day, the same request with the same key gets the first answer again.
func WithIdempotencyKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, idempotencyKey{}, key)
}

// Data is the envelope around most answers.
type Data[T any] struct {
	Data T `json:"data"`
}

// Message is an answer that is only prose.
type Message struct {
	Message string `json:"message"`
}

// Do sends body as JSON to a path such as "/api/agents", and decodes the
// answer into out. Either may be nil.
func (c *Client) Do(ctx context.Context, method, path string, body, out any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.exchange(ctx, method, path, body, out)
}

func (c *Client) exchange(ctx context.Context, method, path string, body, out any) error {
	resp, err := c.Open(ctx, method, path, body, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && out != nil {
		err = json.Unmarshal(answer, out)
	}
	if err != nil {
		return fmt.Errorf("read the answer to %s %s: %w", method, path, err)
	}
	return nil
}

// Open sends a request and returns a 2xx response, whose body the caller closes.
// A body that is an io.Reader goes as it is, and any other as JSON.
func (c *Client) Open(ctx context.Context, method, path string, body any, header http.Header) (*http.Response, error) {
	payload, raw := body.(io.Reader)
	if body != nil && !raw {
		encoded, err := json.Marshal(body)
		if err != nil {
			return nil, fmt.Errorf("encode %s %s: %w", method, path, err)
		}
		payload = bytes.NewReader(encoded)
	}
	req, err := http.NewRequestWithContext(ctx, method, c.BaseURL+path, payload)
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, header)
	if body != nil && !raw {
		req.Header.Set("Content-Type", "application/json")
	}
	if key, ok := ctx.Value(idempotencyKey{}).(string); ok && method == http.MethodPost {
		req.Header.Set("Idempotency-Key", key)
	}
	if c.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+c.APIKey)
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		return nil, readError(resp)
	}
	return resp, nil
}

// download returns the body of a GET, which the caller closes.
func (c *Client) download(ctx context.Context, path string) (io.ReadCloser, error) {
	resp, err := c.Open(ctx, http.MethodGet, path, nil, nil)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// bare makes a request whose answer has no envelope.
func bare[T any](ctx context.Context, c *Client, method, path string, body any) (T, error) {
	var answer T
	err := c.Do(ctx, method, path, body, &answer)
	return answer, err
}

// data makes a request whose answer is in a [Data] envelope.
func data[T any](ctx context.Context, c *Client, method, path string, body any) (T, error) {
	answer, err := bare[Data[T]](ctx, c, method, path, body)
	return answer.Data, err
}

// apiPath joins segments under /api, escaping each.
func apiPath(segments ...string) string {
	path := "/api"
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// withQuery appends the name and value pairs whose value is not empty.
func withQuery(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Add(pairs[i], pairs[i+1])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}
