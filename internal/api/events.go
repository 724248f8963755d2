package api

import (
	"context"
	"net/http"
	"reflect"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/conversation"
	"fountain/internal/eventlog"
)

const defaultEventPage = 100

// EventChoice is the parameters that every read of events takes. It is exported
// only because huma ignores an embedded struct that is not.
type EventChoice struct {
	Streams string `query:"streams" doc:"A comma list of stdout, stderr, acp and stage. An agent's replies are on acp."`
	Blocks  bool   `query:"blocks" doc:"Adds each event's blocks."`
}

type eventPageInput struct {
	ID     string `path:"id"`
	After  int64  `query:"after" doc:"The last id that you have."`
	Before int64  `query:"before" doc:"Only events with a lower id."`
	Order  string `query:"order" enum:"asc,desc" default:"asc"`
	Limit  int    `query:"limit" doc:"100 by default, and at most 1000. A page of large events may have fewer."`
	EventChoice
}

// StreamChoice is the parameters that every stream takes.
type StreamChoice struct {
	LastEventID string `header:"Last-Event-ID" doc:"The last id that you have."`
	EventChoice
}

func (c StreamChoice) query(userID, conversationID string) eventlog.Query {
	after, _ := strconv.ParseInt(c.LastEventID, 10, 64) // anything else means no cursor
	return eventlog.Query{UserID: userID, ConversationID: conversationID, After: max(0, after), Streams: commaList(c.Streams)}
}

type conversationStreamInput struct {
	ID   string `path:"id"`
	Wait bool   `query:"wait" default:"true" doc:"false closes the stream once it has replayed what is stored."`
	StreamChoice
}

func (a *API) eventRoutes() {
	register(a, route{
		pattern: "GET /api/conversations/{id}/events", id: "listEvents", summary: "Read a page of its events",
		access: anyKey, embed: account.GrantRead, produces: "application/json",
	}, a.eventPage)
	// Events have one encoder, the log's, so huma is only told their shape.
	a.OpenAPI().Paths["/api/conversations/{id}/events"].Get.Responses["200"].Content["application/json"].Schema =
		a.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[client.EventPage](), true, "")

	register(a, route{
		pattern: "GET /api/conversations/{id}/stream", id: "streamConversation", summary: "Replay its events and follow it",
		access: anyKey, embed: account.GrantRead, produces: eventStream,
	}, func(ctx context.Context, who caller, in *conversationStreamInput) (*huma.StreamResponse, error) {
		if _, err := conversation.Get(ctx, a.Store.Read(), who, in.ID); err != nil {
			return nil, err
		}
		return a.stream(ctx, feed{query: in.query(who.UserID, in.ID), blocks: in.Blocks, replayOnly: !in.Wait})
	})

	register(a, route{pattern: "GET /api/events/stream", id: "streamEvents", summary: "Follow all of your conversations", access: fullKey, produces: eventStream},
		func(ctx context.Context, who caller, in *StreamChoice) (*huma.StreamResponse, error) {
			return a.tenantStream(ctx, who, in, feed{
				signals: []string{conversation.ListChanged},
				label: func(_ context.Context, event *eventlog.Event) (string, error) {
					return `"conversation_id":"` + event.ConversationID + `"`, nil
				},
			})
		})
}

// tenantStream follows many conversations: from its cursor, or without one from now.
func (a *API) tenantStream(ctx context.Context, who caller, in *StreamChoice, f feed) (answer *huma.StreamResponse, err error) {
	if f.query, f.blocks = in.query(who.UserID, ""), in.Blocks; f.query.After == 0 {
		if f.query.After, err = a.Events.LastID(ctx, who.UserID); err != nil {
			return nil, err
		}
	}
	return a.stream(ctx, f)
}

func (a *API) eventPage(ctx context.Context, who caller, in *eventPageInput) (*huma.StreamResponse, error) {
	if _, err := conversation.Get(ctx, a.Store.Read(), who, in.ID); err != nil {
		return nil, err
	}
	limit := min(in.Limit, eventlog.MaxPage)
	if limit <= 0 {
		limit = defaultEventPage
	}
	query := eventlog.Query{
		UserID: who.UserID, ConversationID: in.ID, After: in.After, Before: in.Before, NewestFirst: in.Order == "desc", Streams: commaList(in.Streams), Limit: limit,
	}
	if err := a.Events.CheckCursor(ctx, query); err != nil {
		return nil, err
	}
	events, more, err := a.Events.Page(ctx, query)
	if err != nil {
		return nil, err
	}
	return streamed(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		out := newEventWriter(w)
		defer out.release()
		out.text(`{"data":[`)
		cursor := "null"
		for i, event := range events {
			if i > 0 {
				out.text(",")
			}
			out.event(event, in.Blocks, "")
			cursor = strconv.FormatInt(event.ID, 10)
		}
		out.text(`],"meta":{"limit":` + strconv.Itoa(limit) + `,"has_more":` + strconv.FormatBool(more) + `,"next_cursor":` + cursor + "}}\n")
		_ = out.flush() // a failure means that the client has gone
	})
}
