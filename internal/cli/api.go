package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"fountain/client"
)

// rawRequest is the flags of `fountain api`.
type rawRequest struct {
	method, input         string
	texts, typed, headers []string
}

func (a *app) apiCommand() *cobra.Command {
	var r rawRequest
	cmd := a.remote("api [METHOD] PATH", "Call any route of the API, and print the answer", cobra.RangeArgs(1, 2), func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) == 2 {
			r.method = args[0]
		}
		resp, err := r.send(ctx, c, args[len(args)-1], a.stdin)
		if refusal, refused := errors.AsType[*client.Error](err); refused {
			_, _ = a.stdout.Write(refusal.Body) // the refusal is reported too
		}
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if _, shown := a.stdout.(terminal); shown && strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
			answer, err := io.ReadAll(resp.Body)
			return a.printValue(true, json.RawMessage(answer), "", err)
		}
		_, err = io.Copy(a.stdout, resp.Body)
		return err
	})
	cmd.Example = "  fountain api catalog\n  fountain api POST model-endpoints -f name=lab -f protocol=anthropic \\\n    -f base_url=https://models.example.com\n  fountain api PATCH agents/ID -F 'budget={\"tokens\":100000}'"
	flags := cmd.Flags()
	flags.StringVarP(&r.method, "method", "X", "", "GET, or POST when there is a body")
	flags.StringArrayVarP(&r.texts, "raw-field", "f", nil, "`KEY=TEXT` in the body, or in a GET's query")
	flags.StringArrayVarP(&r.typed, "field", "F", nil, "the same, as `KEY=JSON`")
	flags.StringArrayVarP(&r.headers, "header", "H", nil, "a header, as `NAME:VALUE`")
	flags.StringVar(&r.input, "input", "", "a `file` to send as the body, or - for stdin")
	cmd.MarkFlagsMutuallyExclusive("input", "field")
	cmd.MarkFlagsMutuallyExclusive("input", "raw-field")
	return cmd
}

func (r rawRequest) send(ctx context.Context, c *client.Client, path string, stdin io.Reader) (*http.Response, error) {
	address, err := url.Parse(path)
	if err != nil || address.Host != "" || address.Scheme != "" {
		return nil, errors.New("give a path on the configured server, such as agents or /api/agents")
	}
	if path = "/" + strings.TrimPrefix(path, "/"); !strings.HasPrefix(path, "/api/") && !strings.HasPrefix(path, "/health") {
		path = "/api" + path
	}
	header := http.Header{}
	for _, line := range r.headers {
		name, value, _ := strings.Cut(line, ":")
		header.Add(name, strings.TrimSpace(value))
	}
	fields, query, err := r.fields()
	if err != nil {
		return nil, err
	}
	method := strings.ToUpper(r.method)
	var body any
	switch {
	case r.input == "-":
		body = io.NopCloser(stdin)
	case r.input != "":
		if body, err = os.Open(r.input); err != nil { // the request closes it
			return nil, err
		}
	case len(fields) == 0:
		return c.Open(ctx, cmp.Or(method, http.MethodGet), path, nil, header)
	case method == http.MethodGet:
		base, given, _ := strings.Cut(path, "?")
		return c.Open(ctx, method, base+"?"+strings.TrimPrefix(given+"&"+query.Encode(), "&"), nil, header)
	default:
		body = fields
	}
	header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), "application/json"))
	return c.Open(ctx, cmp.Or(method, http.MethodPost), path, body, header)
}

// fields returns -f and -F, both as a body and as a query.
func (r rawRequest) fields() (map[string]any, url.Values, error) {
	texts, badText := pairs("-f", r.texts)
	typed, badTyped := pairs("-F", r.typed)
	fields, query := map[string]any{}, url.Values{}
	for key, value := range texts {
		fields[key], query[key] = value, []string{value}
	}
	for key, value := range typed {
		if !json.Valid([]byte(value)) {
			return nil, nil, errors.New("-F " + key + " must be JSON; for text, use -f")
		}
		fields[key], query[key] = json.RawMessage(value), []string{value}
	}
	return fields, query, errors.Join(badText, badTyped)
}
