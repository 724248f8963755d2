package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/audit"
	"fountain/internal/store"
)

// access says who may call a route.
type access string

const (
	public    access = "public"
	anyKey    access = "any" // a sandbox's token too; the handler confines it
	fullKey   access = "full"
	adminOnly access = "admin"
)

const (
	defaultMaxBody = 4 << 20
	bodyTimeout    = time.Minute
	eventStream    = "text/event-stream"
)

// route describes one method and path.
type route struct {
	pattern string // as for http.ServeMux: "GET /api/agents/{id}"
	id      string // the operation's name in generated clients
	summary string
	access  access
	// embed opens it to a token with that grant on the conversation {id}.
	embed account.Grant

	status   int    // of success; by default 200, or 204 when there is no body
	also     int    // a second status of success, with the same body
	produces string // the media type of an answer that is not JSON
	maxBody  int64  // defaultMaxBody unless set
	tooLarge error  // its own refusal of a larger one

	takesForm bool // the body may be a form instead of JSON
	page      bool // it is a page for people, outside the OpenAPI document

	perHour     int    // a limit for each address, on routes that guess at passwords or send mail
	sharesLimit string // the id of another route whose perHour count this one adds to
}

// caller is who a request acts as. It is zero on a public route.
type caller = account.Principal

// register serves a route and documents it. I and O are huma's input and output
// structs. The handler's error reaches the caller only if it is a fault.
func register[I, O any](a *API, r route, handler func(ctx context.Context, who caller, in *I) (*O, error)) {
	op := a.operation(&r)
	registry := a.OpenAPI().Components.Schemas
	aliasOptionals(registry, reflect.TypeFor[I]())
	if _, hasBody := reflect.TypeFor[O]().FieldByName("Body"); !hasBody {
		r.status = cmp.Or(r.status, http.StatusNoContent)
	}
	r.status = cmp.Or(r.status, http.StatusOK)
	op.DefaultStatus = r.status
	if r.produces != "" {
		op.Responses[strconv.Itoa(r.status)] = &huma.Response{
			Description: http.StatusText(r.status),
			Content:     map[string]*huma.MediaType{r.produces: {Schema: &huma.Schema{Type: huma.TypeString}}},
		}
	}
	_, raw := reflect.TypeFor[I]().FieldByName("RawBody")
	op.Metadata = map[string]any{"route": r, "raw": raw}

	huma.Register(a.huma, op, func(ctx context.Context, in *I) (*O, error) {
		if err := refuseNUL(in); err != nil {
			return nil, a.explain(ctx, err)
		}
		out, err := handler(ctx, callerOf(ctx), in)
		if err != nil {
			return nil, a.explain(ctx, err)
		}
		return out, nil
	})
	if r.also != 0 {
		op.Responses[strconv.Itoa(r.also)] = op.Responses[strconv.Itoa(r.status)]
	}
	allowNullObjects(registry, reflect.TypeFor[O]())
}

func (a *API) operation(r *route) huma.Operation {
	if r.access == "" || r.id == "" || r.summary == "" {
		panic(fmt.Sprintf("route %s must declare its id, its summary and who may call it", r.pattern))
	}
	method, path, _ := strings.Cut(r.pattern, " ")
	problemSchema := a.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[problem](), true, "")
	op := huma.Operation{
		Method: method, Path: path, OperationID: r.id, Summary: r.summary,
		Tags:            []string{section(path)},
		Extensions:      map[string]any{"x-access": r.access},
		MaxBodyBytes:    cmp.Or(r.maxBody, defaultMaxBody),
		BodyReadTimeout: bodyTimeout,
		Responses: map[string]*huma.Response{"default": {
			Description: "A refusal",
			Content:     map[string]*huma.MediaType{"application/json": {Schema: problemSchema}},
		}},
	}
	if r.embed != "" {
		op.Extensions["x-embed"] = r.embed
	}
	if r.access != public {
		op.Security = []map[string][]string{{"bearer": {}}}
	}
	return op
}

// section is the first word of a path: "agents" for /api/agents/{id}.
func section(path string) string {
	rest, isAPI := strings.CutPrefix(path, "/api/")
	if !isAPI || strings.Contains(rest, ".") {
		return "server"
	}
	word, _, _ := strings.Cut(rest, "/")
	return word
}

// adapter puts the guard in front of every operation that huma serves.
type adapter struct{ *API }

func (a adapter) Handle(op *huma.Operation, handler func(huma.Context)) {
	r, raw := op.Metadata["route"].(route), op.Metadata["raw"].(bool)
	a.guard(r, func(w http.ResponseWriter, req *http.Request) {
		if r.tooLarge != nil && req.ContentLength > op.MaxBodyBytes {
			a.fail(w, req, r.tooLarge)
			return
		}
		if r.takesForm {
			formToJSON(w, req)
		}
		if op.RequestBody != nil && !raw {
			req.Header.Set("Content-Type", "application/json") // curl -d says that it sends a form
		}
		for _, param := range op.Parameters {
			if param.In == "header" && !isText(req.Header.Get(param.Name)) {
				a.fail(w, req, errNotText)
				return
			}
		}
		handler(humago.NewContext(op, req, w))
	})
}

// none is an input with no parameters, or an answer with no body.
type none struct{}

// byID is the input of a route whose only parameter is {id}.
type byID struct {
	ID string `path:"id"`
}

// body is an input or an answer that is only a body.
type body[T any] struct{ Body T }

// bodyByID is an input with an {id} and a body.
type bodyByID[T any] struct {
	ID   string `path:"id"`
	Body T
}

// data is an answer in the {"data": …} envelope.
type data[T any] struct{ Body client.Data[T] }

// bare answers with value and no envelope.
func bare[T any](value T, err error) (*body[T], error) { return &body[T]{value}, err }

// enveloped answers with value in the envelope.
func enveloped[T any](value T, err error) (*data[T], error) {
	return &data[T]{client.Data[T]{Data: value}}, err
}

// streamed answers by writing to the connection, once the handler has checked
// everything that could be refused. The route sets produces.
func streamed(write func(w http.ResponseWriter, r *http.Request)) (*huma.StreamResponse, error) {
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		r, w := humago.Unwrap(ctx)
		write(w, r)
	}}, nil
}

// write runs change in a transaction of the tenant, together with the request's audit row.
func write[T any](ctx context.Context, a *API, userID string, change func(*store.Tx) (T, error)) (result T, err error) {
	err = a.Store.Write(ctx, userID, func(tx *store.Tx) (err error) {
		if result, err = change(tx); err != nil {
			return err
		}
		return audit.RecordRequest(ctx, tx)
	})
	return result, err
}

// writeOnly is write for a route that answers with no body.
func writeOnly(ctx context.Context, a *API, userID string, change func(*store.Tx) error) (*none, error) {
	return write(ctx, a, userID, func(tx *store.Tx) (*none, error) { return nil, change(tx) })
}
