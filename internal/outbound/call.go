package outbound

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Call is one request to the JSON API of a service that the operator chose, so
// no address is refused. With JSON or Form it is a POST, and otherwise a GET.
type Call struct {
	Method  string // unless the body tells it
	URL     string
	Bearer  string
	Header  http.Header
	JSON    any
	Form    url.Values
	Timeout time.Duration // 20 seconds by default
}

// StatusError is an answer other than 2xx.
type StatusError struct {
	Status  int
	Message string // the service's own, if it gave one
}

func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", e.Status, e.Message))
}

const maxAnswerBytes = 32 << 20

// Do makes the call, and decodes its answer unless answer is nil.
func (c Call) Do(ctx context.Context, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Timeout, 20*time.Second))
	defer cancel()
	req, err := c.request(ctx)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
	if resp.StatusCode/100 != 2 {
		message := cmp.Or(gjson.GetBytes(body, "error.message").String(), gjson.GetBytes(body, "message").String(),
			gjson.GetBytes(body, "detail.0.msg").Str, gjson.GetBytes(body, "detail").Str, gjson.GetBytes(body, "error").Str)
		return &StatusError{resp.StatusCode, fmt.Sprintf("%.300s", message)}
	}
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(body, answer)
}

func (c Call) request(ctx context.Context) (req *http.Request, err error) {
	method, header := http.MethodPost, http.Header{"Accept": {"application/json"}, "User-Agent": {"Fountain"}}
	var body []byte
	switch {
	case c.JSON != nil:
		header.Set("Content-Type", "application/json")
		if body, err = json.Marshal(c.JSON); err != nil {
			return nil, err
		}
	case c.Form != nil:
		header.Set("Content-Type", "application/x-www-form-urlencoded")
		body = []byte(c.Form.Encode())
	default:
		method = http.MethodGet
	}
	if c.Bearer != "" {
		header.Set("Authorization", "Bearer "+c.Bearer)
	}
	maps.Copy(header, c.Header)
	if req, err = http.NewRequestWithContext(ctx, cmp.Or(c.Method, method), c.URL, bytes.NewReader(body)); err == nil {
		req.Header = header
	}
	return req, err
}
