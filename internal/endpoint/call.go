package endpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"fountain/client"
	"fountain/internal/fault"
	"fountain/internal/outbound"
)

const (
	checkTimeout  = 5 * time.Second
	maxReplyBytes = 4 << 20
	// maxOutputTokens leaves room for a model that reasons before a short answer.
	maxOutputTokens = 1024
)

// StatusError is a target's answer other than success.
type StatusError int

func (e StatusError) Error() string { return fmt.Sprintf("the model server answered %d", int(e)) }

// Check asks the target for its models, and says why it could not serve an agent.
func (t Target) Check(ctx context.Context, transport http.RoundTripper) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err := t.call(ctx, transport, http.MethodGet, "/models", nil)
	status, answered := errors.AsType[StatusError](err)
	refusal, refused := errors.AsType[*outbound.Refusal](err)
	switch {
	case err == nil:
		return nil
	case refused:
		return fault.New(fault.Invalid, "private_address", "%v.", refusal)
	case status == http.StatusBadRequest, status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fault.New(fault.Invalid, "invalid", "The endpoint rejected its credential with status %d.", status).With("provider_status", status)
	case answered:
		return fault.New(fault.Unreachable, "network", "%s answered %d. Check the base URL.", t.URL("/models"), status).With("provider_status", status)
	case errors.Is(err, context.DeadlineExceeded):
		return fault.New(fault.Timeout, "timeout", "The endpoint did not answer within %s.", checkTimeout)
	default:
		return fault.New(fault.Unreachable, "network", "The server could not reach the endpoint: %v.", err)
	}
}

// Complete returns a model's short answer to one prompt.
func (t Target) Complete(ctx context.Context, transport http.RoundTripper, model, prompt string) (string, error) {
	type object map[string]any
	messages := []object{{"role": "user", "content": prompt}}
	var route, textPath string
	var body object
	switch t.Protocol {
	case client.ProtocolAnthropic:
		route, textPath = "/messages", "content.#.text"
		body = object{"model": model, "messages": messages, "max_tokens": maxOutputTokens}
	case client.ProtocolOpenAIResponses:
		route, textPath = "/responses", `output.#(type=="message").content.#.text`
		body = object{"model": model, "input": messages, "max_output_tokens": maxOutputTokens, "store": false}
	case client.ProtocolOpenAIChat:
		route, textPath = "/chat/completions", "choices.#.message.content"
		body = object{"model": model, "messages": messages, "max_tokens": maxOutputTokens}
	default:
		route, textPath = "/models/"+url.PathEscape(model)+":generateContent", "candidates.0.content.parts.#.text"
		body = object{
			"contents":         []object{{"role": "user", "parts": []object{{"text": prompt}}}},
			"generationConfig": object{"maxOutputTokens": maxOutputTokens},
		}
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return "", err
	}
	reply, err := t.call(ctx, transport, http.MethodPost, route, encoded)
	var text strings.Builder
	for _, part := range gjson.GetBytes(reply, textPath).Array() {
		text.WriteString(part.Str)
	}
	return text.String(), err
}

// call follows no redirect, which would carry the credential to another host.
func (t Target) call(ctx context.Context, transport http.RoundTripper, method, route string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, t.URL(route), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	t.Introduce(request.Header)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		return nil, StatusError(response.StatusCode)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
}
