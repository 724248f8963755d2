package servertest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"fountain/internal/api"
)

// Operations returns the documented routes, by pattern: "GET /api/agents/{id}".
func Operations(a *api.API) map[string]*huma.Operation {
	operations := map[string]*huma.Operation{}
	for _, op := range api.Operations(a.OpenAPI()) {
		operations[op.Method+" "+op.Path] = op
	}
	return operations
}

// checked fails the test on a 500, and on any answer under /api that the document does not allow.
func checked(t testing.TB, a *api.API) http.Handler {
	operations := Operations(a)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := &recorder{ResponseWriter: w}
		a.ServeHTTP(answer, r)
		op := operations[r.Pattern]
		switch {
		case answer.status == http.StatusInternalServerError:
			t.Errorf("%s answered 500", r.Pattern)
		case op == nil && strings.Contains(r.Pattern, " /api/"):
			t.Errorf("%s is served, but is not in the OpenAPI document", r.Pattern)
		case op != nil && r.Method != http.MethodHead:
			if err := answer.check(a.OpenAPI().Components.Schemas, op); err != nil {
				t.Errorf("%s answered %d, against the OpenAPI document: %v", r.Pattern, answer.status, err)
			}
		}
	})
}

type recorder struct {
	http.ResponseWriter
	status int
	json   bytes.Buffer
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *recorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(chunk []byte) (int, error) {
	if r.mediaType() == "application/json" && r.Header().Get("Content-Encoding") == "" {
		r.json.Write(chunk)
	}
	return r.ResponseWriter.Write(chunk)
}

func (r *recorder) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(r.Header().Get("Content-Type"))
	return mediaType
}

func (r *recorder) check(schemas huma.Registry, op *huma.Operation) error {
	status := cmp.Or(r.status, http.StatusOK)
	documented := op.Responses[strconv.Itoa(status)]
	if documented == nil && status >= http.StatusBadRequest {
		documented = op.Responses["default"]
	}
	if documented == nil {
		return errors.New("that status is not listed")
	}
	if len(documented.Content) == 0 && r.json.Len() == 0 {
		return nil
	}
	family, _, _ := strings.Cut(r.mediaType(), "/")
	content := cmp.Or(documented.Content[r.mediaType()], documented.Content[family+"/*"], documented.Content["*/*"])
	if content == nil {
		return fmt.Errorf("the media type %q is not listed", r.mediaType())
	}
	if r.json.Len() == 0 {
		return nil
	}
	var value any
	if err := json.Unmarshal(r.json.Bytes(), &value); err != nil {
		return err
	}
	var result huma.ValidateResult
	huma.Validate(schemas, content.Schema, huma.NewPathBuffer(nil, 0), huma.ModeReadFromServer, value, &result)
	return errors.Join(result.Errors...)
}
