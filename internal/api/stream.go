package api

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"fountain/internal/conversation"
	"fountain/internal/eventlog"
)

const (
	heartbeat = 15 * time.Second
	// idleLimit closes a stream that has had no event. Clients reconnect from their cursors.
	idleLimit = 60 * time.Second
	// signalGap is the least time between two signals of one name.
	signalGap = time.Second

	// farewell is the last frame of a conversation that has ended. It is not stored, and has no id.
	farewell = "event: stage\ndata: " + `{"kind":"stage","stream":"","stage":"server","state":"done","turn_id":null,` +
		`"data":"{\"reason\":\"ended\",\"message\":\"The conversation has ended.\"}","ts":"`
)

// feed is what one stream carries.
type feed struct {
	query      eventlog.Query
	blocks     bool
	replayOnly bool
	// signals are those that it passes on.
	signals []string
	// label returns the members that tell an event's conversation, or "" to leave the event out.
	label func(context.Context, *eventlog.Event) (string, error)
}

// stream answers with server-sent events.
func (a *API) stream(ctx context.Context, f feed) (*huma.StreamResponse, error) {
	if err := a.Events.CheckCursor(ctx, f.query); err != nil {
		return nil, err
	}
	return streamed(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", eventStream)
		header.Set("Cache-Control", "no-cache")
		header.Set("X-Stream-Cursor", strconv.FormatInt(f.query.After, 10)) // to reconnect from, if no event comes first
		header.Set("X-Accel-Buffering", "no")                               // or nginx would hold events back

		s := &subscriber{feed: f, out: newEventWriter(w), events: a.Events.Follow(f.query), lastEvent: time.Now()}
		defer s.events.Close()
		defer s.out.release()
		if s.out.text(""); f.query.ConversationID == "" {
			s.out.text(": connected\n\n")
		}
		// A key that is revoked loses its open streams too.
		allowed := func() bool {
			_, err := a.authenticate(requestOf(r.Context()), r)
			return err == nil
		}
		if err := s.serve(r.Context(), allowed); err != nil {
			if s.out.err == nil && r.Context().Err() == nil {
				a.Log.Error("a stream failed", "error", err)
			}
			panic(http.ErrAbortHandler) // a clean close would pass for the end of a replay
		}
	})
}

type subscriber struct {
	feed
	out       *eventWriter
	events    *eventlog.Subscription
	lastEvent time.Time
	// waiting holds the signals that are not sent yet, and pause runs while no more may be.
	waiting []string
	pause   <-chan time.Time
}

func (s *subscriber) serve(ctx context.Context, allowed func() bool) error {
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for {
		signals := s.events.Signals()
		if err := s.sendEvents(ctx); err != nil {
			return err
		}
		ended := slices.Contains(signals, conversation.Ended)
		if ended {
			s.out.text(farewell + time.Now().UTC().Format(time.RFC3339Nano) + "\"}\n\n")
		}
		s.sendSignals(signals)
		if err := s.out.flush(); err != nil || ended || s.replayOnly {
			return err
		}
		select {
		case <-s.events.Wake():
		case <-s.pause:
			s.pause = nil
		case <-beat.C:
			if time.Since(s.lastEvent) > idleLimit-heartbeat/2 || !allowed() {
				return nil
			}
			s.out.text(": heartbeat\n\n")
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *subscriber) sendEvents(ctx context.Context) (err error) {
	for more := true; more && s.out.err == nil; {
		var events []*eventlog.Event
		if events, more, err = s.events.Next(ctx); err != nil {
			return err
		}
		for _, event := range events {
			var label string
			if s.label != nil {
				if label, err = s.label(ctx, event); err != nil {
					return err
				} else if label == "" {
					continue
				}
			}
			s.out.frame(event, s.blocks, label)
		}
		if len(events) > 0 {
			s.lastEvent = time.Now()
		}
	}
	return nil
}

func (s *subscriber) sendSignals(signals []string) {
	for _, name := range signals {
		if slices.Contains(s.signals, name) && !slices.Contains(s.waiting, name) {
			s.waiting = append(s.waiting, name)
		}
	}
	if len(s.waiting) == 0 || s.pause != nil {
		return
	}
	for _, name := range s.waiting {
		s.out.text("event: " + name + "\ndata: {\"reason\":\"changed\"}\n\n")
	}
	s.waiting, s.pause, s.lastEvent = nil, time.After(signalGap), time.Now()
}
