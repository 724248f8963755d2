package api

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"fountain/internal/fault"
)

// problem is the body of every refusal.
type problem struct {
	Code    string         `json:"error" doc:"The code to branch on. On an authentication failure it is a sentence, and the code is in reason."`
	Message string         `json:"message" doc:"The cause and the remedy, for a person."`
	Reason  string         `json:"reason,omitempty"`
	Errors  map[string]any `json:"errors,omitempty" doc:"With validation_failed, the list of problems of each field."`

	status int
	extra  map[string]any
	header http.Header
}

func (p *problem) Error() string           { return p.Message }
func (p *problem) GetStatus() int          { return p.status }
func (p *problem) GetHeaders() http.Header { return p.header }

func (p *problem) MarshalJSON() ([]byte, error) {
	fields := map[string]any{"error": p.Code, "message": p.Message}
	maps.Copy(fields, p.extra)
	return json.Marshal(fields)
}

var statusOf = map[fault.Kind]int{
	fault.BadRequest:      http.StatusBadRequest,
	fault.Unauthenticated: http.StatusUnauthorized,
	fault.PaymentRequired: http.StatusPaymentRequired,
	fault.Forbidden:       http.StatusForbidden,
	fault.NotFound:        http.StatusNotFound,
	fault.Conflict:        http.StatusConflict,
	fault.Gone:            http.StatusGone,
	fault.TooLarge:        http.StatusRequestEntityTooLarge,
	fault.Unsupported:     http.StatusUnsupportedMediaType,
	fault.Invalid:         http.StatusUnprocessableEntity,
	fault.Dependency:      http.StatusFailedDependency,
	fault.TooMany:         http.StatusTooManyRequests,
	fault.Unreachable:     http.StatusBadGateway,
	fault.Unavailable:     http.StatusServiceUnavailable,
	fault.Timeout:         http.StatusGatewayTimeout,
}

// statusClientGone is nginx's status for a caller who left before the answer.
const statusClientGone = 499

// explain is the one place where an error becomes a status and a body.
func (a *API) explain(ctx context.Context, err error) *problem {
	if fields, ok := errors.AsType[fault.Fields](err); ok {
		return invalidFields(fields)
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		p := &problem{status: statusOf[refusal.Kind], Code: refusal.Code, Message: refusal.Message, extra: refusal.Extra}
		if refusal.RetryAfter > 0 {
			p.header = http.Header{"Retry-After": {strconv.Itoa(int(math.Ceil(refusal.RetryAfter.Seconds())))}}
		}
		return p
	}
	if ctx.Err() != nil {
		return &problem{status: statusClientGone, Code: "cancelled", Message: "The request was cancelled."}
	}
	id := requestOf(ctx).id
	a.Log.Error("request failed", "request_id", id, "error", err)
	return plainProblem(http.StatusInternalServerError, "The server failed. Its log has the cause, under request "+id+".")
}

// fail answers with err, from outside a huma handler.
func (a *API) fail(w http.ResponseWriter, r *http.Request, err error) {
	a.explain(r.Context(), err).write(w)
}

func (p *problem) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), p.header)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(p.status)
	_ = json.NewEncoder(w).Encode(p) // fails only if the caller has left
}

func invalidFields(fields fault.Fields) *problem {
	return &problem{
		status: http.StatusUnprocessableEntity, Code: "validation_failed",
		Message: fields.Error(), extra: map[string]any{"errors": fields},
	}
}

// plainProblem is a refusal that says no more than its status does.
func plainProblem(status int, message string) *problem {
	phrase := http.StatusText(status)
	return &problem{
		status: status, Code: strings.ToLower(strings.ReplaceAll(phrase, " ", "_")), Message: message,
		extra: map[string]any{"errors": map[string]string{"detail": phrase}},
	}
}

// maxFieldProblems keeps the answer to a huge, wholly wrong body small.
const maxFieldProblems = 50

// humaProblem words the refusals that huma makes before a handler runs. It drops
// the rejected values, which may be secrets.
func humaProblem(status int, message string, causes ...error) huma.StatusError {
	fields := fault.Fields{}
	for _, cause := range causes[:min(len(causes), maxFieldProblems)] {
		detail, ok := errors.AsType[*huma.ErrorDetail](cause)
		switch {
		case !ok:
		case status == http.StatusBadRequest && detail.Location == "body":
			return plainProblem(status, "The body is not valid JSON: "+detail.Message+".")
		default:
			fields.Add(fieldProblem(detail))
		}
	}
	if len(fields) > 0 {
		return invalidFields(fields)
	}
	return plainProblem(status, "The request was refused: "+message+".")
}

// fieldProblem files a problem at, say, body.skills[0].name under "skills".
func fieldProblem(detail *huma.ErrorDetail) (field, message string) {
	location, message := detail.Location, "is invalid: "+detail.Message
	if name, ok := strings.CutPrefix(detail.Message, "expected required property "); ok {
		location, message = location+"."+strings.TrimSuffix(name, " to be present"), fault.Blank
	}
	_, field, nested := strings.Cut(location, ".")
	if !nested {
		return location, message
	}
	if end := strings.IndexAny(field, ".["); end > 0 {
		return field[:end], strings.TrimPrefix(field[end:], ".") + " " + message
	}
	return field, message
}

// unrouted answers what no route matches.
func (a *API) unrouted(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := a.mux.Handler(&http.Request{Method: method, URL: r.URL}); strings.HasPrefix(pattern, method) {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		plainProblem(http.StatusNotFound, "No route has this path. The API is under /api, and /api/docs lists it.").write(w)
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	plainProblem(http.StatusMethodNotAllowed, "This path takes only "+strings.Join(allowed, ", ")+".").write(w)
}
