package client

import (
	"cmp"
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
)

// Error is a refusal from the server.
type Error struct {
	Status     int                 `json:"-"`
	Code       string              `json:"error"`  // a sentence on authentication failures, whose code is Reason
	Reason     string              `json:"reason"` // a finer code, where there is one
	Message    string              `json:"message"`
	Fields     map[string][]string `json:"errors"`
	UpgradeURL string              `json:"upgrade_url"`
	RetryAfter time.Duration       `json:"-"`
	Body       []byte              `json:"-"`
}

func (e *Error) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "http %d: %s", e.Status, cmp.Or(e.Message, e.Code, http.StatusText(e.Status)))
	for _, field := range slices.Sorted(maps.Keys(e.Fields)) {
		for _, problem := range e.Fields[field] {
			if !strings.Contains(e.Message, problem) {
				fmt.Fprintf(&text, "\n  %s: %s", field, problem)
			}
		}
	}
	if e.UpgradeURL != "" {
		fmt.Fprintf(&text, "\n  buy credit at %s", e.UpgradeURL)
	}
	return text.String()
}

// The kinds of refusal, for [errors.Is].
var (
	ErrUnauthorized    = errors.New("the key was refused")
	ErrPaymentRequired = errors.New("the account has no credit")
	ErrForbidden       = errors.New("the key may not do this")
	ErrNotFound        = errors.New("not found")
	ErrInvalid         = errors.New("the request is invalid")
	ErrRateLimited     = errors.New("too many requests")
	ErrBusy            = errors.New("a turn is running")
	ErrNotReady        = errors.New("the sandbox is not ready")
	ErrQuotaExceeded   = errors.New("the account is at its sandbox cap")
)

var (
	kindOfCode = map[string]error{
		"conversation_busy": ErrBusy, "sandbox_quota_exceeded": ErrQuotaExceeded,
		"provisioning": ErrNotReady, "sprite_probe_failed": ErrNotReady, "fleet_full": ErrNotReady, "runner_offline": ErrNotReady,
	}
	kindOfStatus = map[int]error{
		http.StatusUnauthorized: ErrUnauthorized, http.StatusPaymentRequired: ErrPaymentRequired, http.StatusForbidden: ErrForbidden,
		http.StatusNotFound: ErrNotFound, http.StatusUnprocessableEntity: ErrInvalid, http.StatusTooManyRequests: ErrRateLimited,
	}
)

// Unwrap returns the refusal's kind, by its code or else by its status.
func (e *Error) Unwrap() error { return cmp.Or(kindOfCode[e.Code], kindOfStatus[e.Status]) }

// IsCode reports whether err is a refusal with that code or reason.
func IsCode(err error, code string) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && (refusal.Code == code || refusal.Reason == code)
}

func readError(resp *http.Response) *Error {
	refusal := &Error{Status: resp.StatusCode}
	// A proxy may answer in any format, and the status is then all that we know.
	refusal.Body, _ = io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	_ = json.Unmarshal(refusal.Body, refusal)
	if to := resp.Header.Get("Location"); to != "" && resp.StatusCode/100 == 3 {
		refusal.Message = "The server redirects to " + to + ". If that is where Fountain is, use it as the base URL."
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		refusal.RetryAfter = time.Duration(seconds) * time.Second
	}
	return refusal
}
