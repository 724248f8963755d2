package telemetry

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"fountain/internal/eventlog"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

// Observer reports to whichever of its two parts is not nil.
type Observer struct {
	Metrics *Metrics
	Tracer  *Tracer
}

// Request is one that has been answered.
type Request struct {
	Pattern     string // "GET /api/agents/{id}"
	Status      int
	Started     time.Time
	ID, UserID  string
	Traceparent string
}

// OnRequest reports a request. Its span joins the caller's trace, and follows the caller's choice to sample it.
func (o Observer) OnRequest(r Request) {
	ended := time.Now()
	if o.Metrics != nil {
		o.Metrics.requests.observe(r.Pattern, strconv.Itoa(r.Status), ended.Sub(r.Started))
	}
	if o.Tracer == nil || strings.HasPrefix(r.Pattern, "GET /health") {
		return
	}
	traceID, parentID, sampled := parseTraceparent(r.Traceparent)
	if !sampled {
		return
	}
	method, route, _ := strings.Cut(r.Pattern, " ")
	attributes := texts("http.request.method", method, "http.route", route, "user.id", r.UserID, "fountain.request_id", r.ID)
	o.Tracer.add(span{
		TraceID: traceID, ParentID: parentID, Name: r.Pattern, Kind: kindServer, Start: r.Started.UnixNano(), End: ended.UnixNano(),
		Attributes: append(attributes, number("http.response.status_code", r.Status)),
	}, r.Status >= http.StatusInternalServerError)
}

// parseTraceparent reads W3C's header. Without a valid one, a new trace begins.
func parseTraceparent(header string) (traceID, parentID string, sampled bool) {
	isID := func(text string, length int) bool {
		return len(text) == length && strings.Trim(text, "0123456789abcdef") == "" && strings.Trim(text, "0") != ""
	}
	if fields := strings.Split(header, "-"); len(fields) >= 4 && isID(fields[1], 32) && isID(fields[2], 16) {
		if flags, err := strconv.ParseUint(fields[3], 16, 8); err == nil {
			return fields[1], fields[2], flags&1 == 1
		}
	}
	return newSpanID() + newSpanID(), "", true
}

// OnStage is the engine's hook, which reports each stage that ends. The id of a
// turn's trace is the turn's, and that of any other stage's is its conversation's.
func (o Observer) OnStage(_ context.Context, tx *store.Tx, c db.Conversation, stage *eventlog.Event) error {
	if stage.State == eventlog.Started {
		return nil
	}
	var took time.Duration
	if stage.DurationMS != nil {
		took = time.Duration(*stage.DurationMS) * time.Millisecond
	}
	tx.AfterCommit(func() {
		if o.Metrics != nil {
			o.Metrics.stages.observe(stage.Stage, stage.State, took)
		}
		if o.Tracer != nil {
			o.Tracer.add(span{
				TraceID: strings.ReplaceAll(cmp.Or(stage.TurnID, c.ID), "-", ""), Name: stage.Stage, Kind: kindInternal,
				Start: stage.At.Add(-took).Time().UnixNano(), End: stage.At.Time().UnixNano(),
				Attributes: texts("user.id", c.UserID, "fountain.conversation_id", c.ID, "fountain.turn_id", stage.TurnID,
					"fountain.runtime", c.Runtime, "fountain.state", stage.State),
			}, stage.State == eventlog.Failed)
		}
	})
	return nil
}
