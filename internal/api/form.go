package api

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"
)

// limitBody bounds the size and the time of a body that huma does not read.
func limitBody(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // every real connection supports it
	r.Body = http.MaxBytesReader(w, r.Body, signInMaxBody)
}

// formToJSON rewrites a body that is a form, as OAuth libraries send. Any other is left for huma to judge.
func formToJSON(w http.ResponseWriter, r *http.Request) {
	limitBody(w, r)
	content, _ := io.ReadAll(r.Body) // what was read is then refused as broken JSON
	form, err := url.ParseQuery(string(content))
	if err == nil && r.Header.Get("Content-Type") != "application/json" && !json.Valid(content) {
		fields := map[string]string{}
		for name := range form {
			fields[name] = form.Get(name)
		}
		content, _ = json.Marshal(fields) // strings always encode
	}
	r.Body = io.NopCloser(bytes.NewReader(content))
}
