// Package fault describes why a request was refused, in words that are safe to
// show to its caller. Any other error is internal: it is logged, never shown.
package fault

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Kind is the class of a refusal. The API gives each kind one status.
type Kind int

// The kinds of refusal.
const (
	BadRequest      Kind = iota + 1 // the request cannot be acted on as sent
	Unauthenticated                 // no valid credential
	PaymentRequired                 // the account must pay first
	Forbidden                       // the credential may not do this
	NotFound                        // unknown, or another tenant's
	Conflict                        // at odds with the current state
	Gone                            // over for good; do not retry
	TooLarge                        // past a size limit
	Unsupported                     // a media type that is not accepted
	Invalid                         // well formed, but breaks a rule
	Dependency                      // an outside service refused
	TooMany                         // past a rate limit or quota
	Unreachable                     // an outside service could not be reached
	Unavailable                     // cannot be done now; retry later
	Timeout                         // an outside service did not answer in time
)

// Error is a refusal. Clients branch on Code; Message names the cause and the remedy.
type Error struct {
	Kind       Kind
	Code       string
	Message    string
	Extra      map[string]any // further keys of the error body
	RetryAfter time.Duration
}

// New returns a refusal whose message is formatted as by fmt.Sprintf.
func New(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Missing is the refusal for something that is unknown or another tenant's.
func Missing(what string) *Error {
	return New(NotFound, "not_found", "%s not found. Check the id, and that it belongs to this account.", what)
}

func (e *Error) Error() string { return e.Message }

// With returns a copy whose body also carries key.
func (e *Error) With(key string, value any) *Error {
	c := *e
	c.Extra = map[string]any{key: value}
	maps.Copy(c.Extra, e.Extra)
	return &c
}

// After returns a copy that tells the caller when to try again.
func (e *Error) After(wait time.Duration) *Error {
	c := *e
	c.RetryAfter = wait
	return &c
}

// Is reports whether err is a refusal of the given kind.
func Is(err error, kind Kind) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == kind
}

// Fields is a validation failure: what is wrong with each named field.
type Fields map[string][]string

// Add records one problem with a field.
func (f Fields) Add(field, problem string) { f[field] = append(f[field], problem) }

// Err returns f, or nil when it holds no problem.
func (f Fields) Err() error {
	if len(f) == 0 {
		return nil
	}
	return f
}

func (f Fields) Error() string {
	var parts []string
	for _, field := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, field+" "+strings.Join(f[field], ", "))
	}
	return strings.Join(parts, "; ")
}
