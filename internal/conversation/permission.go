package conversation

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"fountain/internal/account"
	"fountain/internal/acp"
	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/permission"
	"fountain/internal/runtimes"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// mostAsking bounds the requests that one agent may have waiting; further ones are denied.
const mostAsking = 64

// Only answers that hold for one call are given, so that a policy tightened later still binds.
const (
	allowOnce  = "allow_once"
	rejectOnce = "reject_once"
)

// decide applies the policies to a permission request.
func (s *session) decide(r *record, message acp.Message) error {
	a, request := s.adapter, message.Permission
	if r.running() != a.TurnID || a.Dying {
		a.reply(acp.Answer(message.RawID, ""))
		return nil
	}
	runtime, _ := runtimes.Lookup(r.Runtime) // an adapter is only started for a known one
	kind := runtime.ToolKind([]byte(gjson.Get(message.Data, "params").Raw), request.Tool.Kind)
	switch verdict := permission.Strictest(request.Tool.Title, kind, a.Policies...); {
	case verdict == permission.Allow:
		kinds := []string{allowOnce}
		if len(a.Policies) == 0 { // an adapter is replaced when its policies change
			kinds = append(kinds, "allow_always")
		}
		a.reply(acp.Answer(message.RawID, acp.OptionOfKind(request.Options, kinds...)))
		return nil
	case verdict == permission.Ask && a.Asking < mostAsking:
		return s.ask(r, message)
	}
	a.reply(acp.Answer(message.RawID, acp.OptionOfKind(request.Options, rejectOnce)))
	if !slices.Contains(permission.Kinds, kind) {
		kind = "other"
	}
	return r.audit("permission_denied", map[string]any{"turn_id": a.TurnID, "kind": kind})
}

// ask puts a request to whoever follows the conversation.
func (s *session) ask(r *record, message acp.Message) error {
	a := s.adapter
	options := slices.DeleteFunc(message.Permission.Options, func(o acp.Option) bool { return strings.HasSuffix(o.Kind, "_always") })
	var nonce [8]byte
	_, _ = rand.Read(nonce[:]) // never fails
	// It goes in a URL path, whatever the agent put in its own id.
	id := strings.Map(func(c rune) rune {
		if c < unicode.MaxASCII && (unicode.IsLetter(c) || unicode.IsDigit(c) || c == '-') {
			return c
		}
		return -1
	}, a.decoder.Secrets.Mask(message.RawID)) + "." + hex.EncodeToString(nonce[:])

	a.Asking++
	s.output(r, eventlog.ACP, message.Ask(id, options))
	r.stage(stageRequest, started, payload{
		"request_id": id, "tool": message.Permission.Tool.Name(), "options": options, "timeout_ms": s.Timeouts.Permission.Milliseconds(),
	}).TurnID = a.TurnID
	return r.tx.InsertPermissionRequest(r.ctx, db.InsertPermissionRequestParams{
		UserID: r.UserID, ConversationID: r.ID, ID: id, TurnID: a.TurnID,
		RpcID: db.Text(message.RawID), Options: encode(options), ExpiresAt: db.Now().Add(s.Timeouts.Permission),
	})
}

// Answer resolves a permission request with one of the options that it offered. The first answer wins.
func (e *Engine) Answer(ctx context.Context, tx *store.Tx, who account.Principal, id, requestID, optionID string) error {
	if who.IsSandbox() {
		return fault.New(fault.Forbidden, "sprite_may_not_answer", "A sandbox's token cannot answer a permission request.").With("reason", "insufficient_scope")
	}
	return e.changeAs(ctx, tx, who, id, func(r *record) error {
		if optionID == "" {
			return fault.New(fault.Invalid, "option_id_required", "Send option_id, one of the optionId values that the request offered.")
		}
		open, err := r.openRequests()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(open, func(request db.PermissionRequest) bool { return request.ID == requestID })
		if i < 0 {
			return fault.New(fault.Conflict, "permission_request_resolved", "This request is unknown, or was already resolved by an answer, its timeout or the end of its turn.")
		}
		options, err := decode[[]acp.Option](open[i].Options)
		if err != nil {
			return err
		}
		chosen := slices.IndexFunc(options, func(o acp.Option) bool { return o.ID == optionID })
		if chosen < 0 {
			return fault.New(fault.Invalid, "unknown_option", "The request did not offer this option_id.")
		}
		if err := r.resolve(open[i], "answered", optionID); err != nil {
			return err
		}
		return r.audit("permission_answered", map[string]any{"request_id": requestID, "allowed": options[chosen].Kind == allowOnce})
	})
}

func (r *record) openRequests() ([]db.PermissionRequest, error) {
	requests, err := r.tx.ListPermissionRequests(r.ctx, db.ListPermissionRequestsParams{UserID: r.UserID, ConversationID: r.ID})
	return slices.DeleteFunc(requests, func(request db.PermissionRequest) bool { return request.Resolved }), err
}

func (r *record) resolve(request db.PermissionRequest, how, optionID string) error {
	r.stage(stageRequest, done, payload{"request_id": request.ID, "outcome": how, "option_id": db.Null(optionID)}).TurnID = request.TurnID
	r.tellSession()
	return r.tx.ResolvePermissionRequest(r.ctx, db.ResolvePermissionRequestParams{
		UserID: r.UserID, ConversationID: r.ID, ID: request.ID, OptionID: db.Null(db.Text(optionID)),
	})
}

// closeRequests cancels the requests of a turn that is ending.
func (r *record) closeRequests() error {
	open, err := r.openRequests()
	for i := 0; i < len(open) && err == nil; i++ {
		err = r.resolve(open[i], "turn_ended", "")
	}
	return err
}

// expireRequests denies the requests that nobody answered in time.
func (r *record) expireRequests() error {
	open, err := r.openRequests()
	for i := 0; i < len(open) && err == nil && open[i].ExpiresAt <= db.Now(); i++ {
		var options []acp.Option
		if options, err = decode[[]acp.Option](open[i].Options); err == nil {
			err = r.resolve(open[i], "timeout", acp.OptionOfKind(options, rejectOnce))
		}
	}
	return err
}

// deliverAnswers passes resolved requests on to the adapter, and returns when the next one times out.
func (s *session) deliverAnswers(ctx context.Context) (due time.Time, err error) {
	a := s.adapter
	if a.Asking == 0 {
		return due, nil
	}
	requests, err := s.Store.Read().ListPermissionRequests(ctx, db.ListPermissionRequestsParams{UserID: s.userID, ConversationID: s.id})
	if err != nil || len(requests) == 0 {
		return due, err
	}
	anyResolved := slices.ContainsFunc(requests, func(request db.PermissionRequest) bool { return request.Resolved })
	if first := requests[0].ExpiresAt; !anyResolved && first > db.Now() {
		return first.Time(), nil
	}
	a.heard = time.Now()
	return time.Now(), s.commit(ctx, func(r *record) error {
		if err := r.expireRequests(); err != nil {
			return err
		}
		resolved, err := r.tx.DeleteResolvedPermissionRequests(ctx, db.DeleteResolvedPermissionRequestsParams{UserID: r.UserID, ConversationID: r.ID})
		for _, request := range resolved {
			a.Asking--
			a.Outbox = append(a.Outbox, write{"answer:" + request.ID, acp.Answer(request.RpcID, db.String(request.OptionID))})
		}
		return err
	})
}
