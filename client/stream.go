package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"time"
)

const (
	usualPatience = 2 * time.Minute
	// silenceLimit is three missed heartbeats.
	silenceLimit = 50 * time.Second
)

// Stream follows a conversation's log from q.After. It reconnects from its
// cursor, so no event is missed or repeated, and ends when the loop breaks, the
// conversation ends or an error is yielded.
func (c *Client) Stream(ctx context.Context, id string, q EventQuery) iter.Seq2[Event, error] {
	return c.follow(ctx, q.path(apiPath("conversations", id, "stream")), q.After)
}

// StreamAll is Stream for all of the account's conversations. With no cursor it
// starts from now. A change to the list of conversations is an Event whose Kind
// is "conversations".
func (c *Client) StreamAll(ctx context.Context, q EventQuery) iter.Seq2[Event, error] {
	return c.follow(ctx, q.path(apiPath("events", "stream")), q.After)
}

// FollowTurn yields the events from an accepted prompt up to the end of its turn,
// less those of other turns. Steering text that comes too late for the running
// turn is followed into its own.
func (c *Client) FollowTurn(ctx context.Context, id string, turn Accepted) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		current, next := turn.TurnID, turn.SteerID
		for event, err := range c.Stream(ctx, id, EventQuery{After: turn.Cursor, Blocks: true}) {
			if event.EndsTurn() && event.TurnID == next {
				next = ""
			}
			if event.TurnID != "" && event.TurnID != current {
				continue
			}
			if !yield(event, err) || err != nil {
				return
			}
			if event.EndsTurn() {
				if current, next = next, ""; current == "" {
					return
				}
			}
		}
		yield(Event{}, errors.New("the conversation was deleted before its turn ended"))
	}
}

func (c *Client) patience() time.Duration { return cmp.Or(c.Patience, usualPatience) }

func (c *Client) follow(ctx context.Context, path string, cursor int64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		f := &follower{client: c, path: path, cursor: cursor, yield: yield, heard: time.Now()}
		for wait := time.Duration(0); ; {
			before := f.cursor
			err := f.connect(ctx)
			refusal, refused := errors.AsType[*Error](err)
			switch {
			case f.done:
				return
			case ctx.Err() != nil:
				yield(Event{}, context.Cause(ctx))
				return
			case err == nil && f.cursor > before:
				wait = 0
			case refused && refusal.Status < 500 && refusal.Status != http.StatusTooManyRequests, err != nil && time.Since(f.heard) > c.patience():
				yield(Event{}, err)
				return
			default:
				wait = min(max(2*wait, 25*time.Millisecond), time.Second)
			}
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
	}
}

// follower is what a stream keeps from one connection to the next.
type follower struct {
	client *Client
	path   string
	cursor int64
	yield  func(Event, error) bool
	heard  time.Time
	done   bool
}

// connect reads one connection to its end. It returns nil on a clean close.
func (f *follower) connect(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(silenceLimit, cancel)
	defer silence.Stop()
	resp, err := f.client.Open(ctx, http.MethodGet, f.path, nil, http.Header{"Last-Event-Id": {strconv.FormatInt(f.cursor, 10)}})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	// A stream from now must not start from a later now when it reconnects.
	began, _ := strconv.ParseInt(resp.Header.Get("X-Stream-Cursor"), 10, 64)
	f.cursor = max(f.cursor, began)
	for frames := bufio.NewReaderSize(resp.Body, 64<<10); !f.done; {
		silence.Reset(silenceLimit)
		frame, err := readFrame(frames)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		silence.Stop() // the caller's loop may take any time
		if err := f.deliver(frame); err != nil {
			return err
		}
		f.heard = time.Now()
	}
	return nil
}

func (f *follower) deliver(frame sseFrame) error {
	f.cursor = max(f.cursor, frame.id)
	if frame.data == nil {
		return nil
	}
	event := Event{Kind: frame.name}
	if err := json.Unmarshal(frame.data, &event); err != nil {
		return fmt.Errorf("decode an event: %w", err)
	}
	// The server's last word on a conversation that has ended is not part of its log.
	f.done = event.Stage == "server" || !f.yield(event, nil)
	return nil
}

type sseFrame struct {
	id   int64
	name string
	data []byte
}

// readFrame reads up to the next blank line. A frame that is cut short is dropped.
func readFrame(r *bufio.Reader) (frame sseFrame, err error) {
	for {
		line, err := r.ReadBytes('\n')
		if err != nil {
			return sseFrame{}, err
		}
		if line = bytes.TrimRight(line, "\r\n"); len(line) == 0 {
			return frame, nil
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "id":
			frame.id, _ = strconv.ParseInt(string(value), 10, 64) // an id that is no number moves no cursor
		case "event":
			frame.name = string(value)
		case "data":
			frame.data = append(frame.data, value...)
		}
	}
}

// AwaitSettled returns nil once the permission request in the event asked has been
// answered by anyone, has timed out, or has lost its turn.
func (c *Client) AwaitSettled(ctx context.Context, id string, asked Event, requestID string) error {
	for event, err := range c.Stream(ctx, id, EventQuery{After: asked.ID, Streams: []string{"stage"}}) {
		answered := event.Stage == "request" && event.State == "done" && event.StageData().RequestID == requestID
		if err != nil || answered || (event.EndsTurn() && event.TurnID == asked.TurnID) {
			return err
		}
	}
	return nil
}
