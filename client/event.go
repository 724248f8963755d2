package client

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

// Event is one entry of a conversation's log: a piece of output, or a stage
// reaching a state.
type Event struct {
	ID         int64     `json:"id"`
	Kind       string    `json:"kind" enum:"output,stage"`
	Stream     string    `json:"stream" doc:"stdout, stderr or acp; empty on a stage event."`
	Data       string    `json:"data" doc:"Text, a line of ACP, or a stage's JSON object as a string."`
	Stage      string    `json:"stage" nullable:"true"`
	State      string    `json:"state" nullable:"true"`
	DurationMS *int64    `json:"duration_ms"`
	TurnID     string    `json:"turn_id" nullable:"true"`
	TS         time.Time `json:"ts"`
	Blocks     []Block   `json:"blocks,omitempty" doc:"Present with ?blocks=true."`
	// ConversationID is set on the streams that follow many conversations.
	ConversationID string `json:"conversation_id,omitempty"`
	// AgentID is set on the team's stream.
	AgentID string `json:"agent_id,omitempty"`
}

// Block is a piece of a transcript. Its kind says which fields it has.
type Block struct {
	Kind      string             `json:"kind" enum:"text,thinking,tool_use,tool_result,permission_request"`
	Body      string             `json:"body,omitempty"`
	ID        string             `json:"id,omitempty"`
	Name      string             `json:"name,omitempty"`
	Summary   string             `json:"summary,omitempty"`
	ToolID    string             `json:"tool_id,omitempty"`
	Error     bool               `json:"error,omitempty"`
	RequestID string             `json:"request_id,omitempty"`
	Options   []PermissionOption `json:"options,omitempty"`
}

// PermissionOption is one way to answer a permission request.
type PermissionOption struct {
	OptionID string `json:"optionId"`
	Name     string `json:"name"`
	Kind     string `json:"kind"`
}

// StageData is the fields of a stage event's data that clients commonly read.
type StageData struct {
	TurnNumber int64  `json:"turn_number"`
	StopReason string `json:"stop_reason"`
	Reason     string `json:"reason"`
	ExitCode   *int   `json:"exit_code"`
	Event      string `json:"event"`
	Message    string `json:"message"`
	RequestID  string `json:"request_id"`
	Outcome    string `json:"outcome"`
}

// StageData decodes the data of a stage event. It is empty for output.
func (e Event) StageData() StageData {
	var stage StageData
	if e.Kind == "stage" {
		_ = json.Unmarshal([]byte(e.Data), &stage) // a field of another type is left empty
	}
	return stage
}

// EndsTurn reports whether this is the one event with which a turn ends.
func (e Event) EndsTurn() bool { return e.Kind == "stage" && e.Stage == "turn" && e.State != "started" }

// EventPage is one page of a conversation's log.
type EventPage struct {
	Data []Event       `json:"data"`
	Meta EventPageMeta `json:"meta"`
}

// EventPageMeta tells how to read on.
type EventPageMeta struct {
	Limit      int    `json:"limit"`
	HasMore    bool   `json:"has_more"`
	NextCursor *int64 `json:"next_cursor" doc:"The last event's id, to pass as after, or as before when the order is desc."`
}

// EventQuery chooses events.
type EventQuery struct {
	After   int64
	Streams []string // stdout, stderr, acp and stage; none means all
	Blocks  bool
	// These are for pages only.
	Limit       int
	Before      int64
	NewestFirst bool
}

func (q EventQuery) path(base string, more ...string) string {
	return withQuery(base, append(more, "streams", strings.Join(q.Streams, ","), "blocks", flag(q.Blocks))...)
}

// Events reads one page of a conversation's log.
func (c *Client) Events(ctx context.Context, id string, q EventQuery) (EventPage, error) {
	paging := []string{"after", positive(q.After), "before", positive(q.Before), "limit", positive(int64(q.Limit))}
	if q.NewestFirst {
		paging = append(paging, "order", "desc")
	}
	return bare[EventPage](ctx, c, http.MethodGet, q.path(apiPath("conversations", id, "events"), paging...), nil)
}
