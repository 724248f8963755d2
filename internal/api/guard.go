package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"fountain/internal/account"
	"fountain/internal/audit"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/telemetry"
)

// request is what the guard knows about a call, and the writer of its answer.
type request struct {
	http.ResponseWriter
	id     string
	status int
	who    caller
	audit  audit.Request
}

func (r *request) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

// Unwrap lets http.ResponseController reach the connection.
func (r *request) Unwrap() http.ResponseWriter { return r.ResponseWriter }

type requestKey struct{}

func requestOf(ctx context.Context) *request { return ctx.Value(requestKey{}).(*request) }

func callerOf(ctx context.Context) caller { return requestOf(ctx).who }

var (
	errScope = fault.New(fault.Forbidden, "insufficient_scope", "A sandbox may not call this route. It needs a full-scope key, used from outside.").
			With("reason", "insufficient_scope").With("required_scope", "full")
	errGrant    = fault.New(fault.Forbidden, "insufficient_scope", "This token's scope does not cover this route.").With("reason", "insufficient_scope")
	errNotAdmin = fault.New(fault.Forbidden, "admin_required", "This route needs an account with the admin role.")
)

// guard serves a route once its caller is known, allowed and within the rate
// limit. It audits every write of a known caller, refused or not.
func (a *API) guard(rt route, next http.HandlerFunc) {
	method, path, _ := strings.Cut(rt.pattern, " ")
	action := strings.NewReplacer("{", ":", "}", "").Replace(rt.pattern)
	resourceType := strings.TrimSuffix(section(path), "s")

	a.mux.HandleFunc(rt.pattern, func(w http.ResponseWriter, r *http.Request) {
		call := &request{ResponseWriter: w, id: strconv.FormatUint(rand.Uint64(), 36)}
		call.audit.Actor, call.audit.IP = audit.APIKey, a.clientIP(r)
		w.Header()["X-Request-Id"] = []string{call.id}
		ctx := audit.WithRequest(context.WithValue(r.Context(), requestKey{}, call), &call.audit)
		if rt.produces == eventStream {
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(a.closing, cancel)()
		}
		r = r.WithContext(ctx)
		defer a.finish(rt, call, r, time.Now())

		err := a.identify(rt, call, r)
		if err == nil && method != http.MethodGet && call.who.UserID != "" {
			call.audit.Entry = audit.Entry{
				UserID: call.who.UserID, Action: action, ResourceType: resourceType,
				ResourceID: db.Text(fmt.Sprintf("%.64s", r.PathValue("id"))), Metadata: map[string]any{"status": rt.status},
			}
		}
		switch err = cmp.Or(err, permit(rt, call.who, r)); {
		case err == nil:
			next(call, r)
		case rt.page:
			a.render(call, r, view{}, err)
		default:
			a.fail(call, r, err)
		}
	})
}

// identify finds the caller, and counts the request against the rate limits.
func (a *API) identify(rt route, call *request, r *http.Request) (err error) {
	if rt.access != public {
		call.who, err = a.authenticate(call, r)
	}
	return cmp.Or(a.countRequest(rt, call), err)
}

func (a *API) authenticate(call *request, r *http.Request) (caller, error) {
	sandboxID, inside := r.Context().Value(sandboxKey{}).(string)
	key, sent := bearer(r)
	if !sent {
		return a.sessionCaller(call, r)
	}
	who, err := a.Accounts.Authenticate(r.Context(), key)
	if err == nil && inside && (!who.IsSandbox() || who.SandboxID != sandboxID) {
		return caller{}, account.ErrInvalidKey
	}
	if who.IsSandbox() {
		call.audit.Actor = audit.Sandbox
	}
	return who, err
}

// bearer returns a request's key. Only a grant's may be in the address, as EventSource needs.
func bearer(r *http.Request) (key string, sent bool) {
	if scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(key), true
	}
	key = r.URL.Query().Get("access_token")
	return key, strings.HasPrefix(key, account.GrantPrefix)
}

func permit(rt route, who caller, r *http.Request) error {
	inside := r.Context().Value(sandboxKey{}) != nil
	switch {
	case rt.access == public && inside && r.Method != http.MethodGet:
		return errScope // or a sandbox could sign in, and carry data out to another account
	case who.Grant != "" && !who.Grant.Allows(rt.embed):
		return errGrant
	case who.Grant != "" && who.SubjectID != r.PathValue("id"):
		return fault.Missing("Conversation")
	case who.IsSandbox() && rt.access != anyKey:
		return errScope
	case rt.access == adminOnly && who.Role != account.RoleAdmin:
		return errNotAdmin
	case !urlIsText(r):
		return errNotText
	}
	return nil
}

// finish runs deferred, so that it also sees a handler's panic.
func (a *API) finish(rt route, call *request, r *http.Request, started time.Time) {
	cause := recover()
	if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
		panic(cause)
	}
	if cause != nil {
		refusal := a.explain(context.WithoutCancel(r.Context()), fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		if call.status == 0 {
			refusal.write(call)
		}
	}
	status := cmp.Or(call.status, http.StatusOK)
	if entry := &call.audit.Entry; entry.Action != "" && !call.audit.Recorded() {
		entry.Metadata["status"] = status
		ctx := context.WithoutCancel(r.Context())
		if err := a.Store.Write(ctx, entry.UserID, func(tx *store.Tx) error { return audit.RecordRequest(ctx, tx) }); err != nil {
			a.Log.Error("could not audit a request", "request_id", call.id, "error", err)
		}
	}
	if a.OnRequest != nil {
		a.OnRequest(telemetry.Request{
			Pattern: rt.pattern, Status: status, Started: started, ID: call.id, UserID: call.who.UserID, Traceparent: r.Header.Get("Traceparent"),
		})
	}
	// Only the pattern is logged: paths and queries can hold tokens and search terms.
	if a.Log.Enabled(r.Context(), slog.LevelDebug) {
		a.Log.Debug("request", "route", rt.pattern, "status", status, "took", time.Since(started), "user_id", call.who.UserID, "request_id", call.id)
	}
}
