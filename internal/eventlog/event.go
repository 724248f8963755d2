package eventlog

import (
	"encoding/json"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"fountain/internal/acp"
	"fountain/internal/store/db"
)

// The streams that a reader can choose among.
const (
	Stdout = "stdout"
	Stderr = "stderr"
	ACP    = "acp"
	Stage  = "stage"
)

// The states of a stage.
const (
	Started     = "started"
	Done        = "done"
	Failed      = "failed"
	Interrupted = "interrupted"
)

// Event is one row of a conversation's log. It must not change once appended.
type Event struct {
	ID             int64
	ConversationID string
	TurnID         string
	Stream         string
	Stage          string
	State          string
	DurationMS     *int64
	Data           string
	At             db.Time

	// A live event is encoded once, without and with blocks, for all its subscribers.
	encoded *[2]atomic.Pointer[[]byte]
}

// Payload is the data of a stage event.
type Payload = map[string]any

// NewStage returns the event that a stage has reached a state.
func NewStage(stage, state string, payload Payload) *Event {
	data := []byte("{}")
	if len(payload) > 0 {
		var err error
		if data, err = json.Marshal(payload); err != nil {
			panic(fmt.Sprintf("eventlog: encode %s/%s: %v", stage, state, err)) // payloads hold plain values
		}
	}
	return &Event{Stream: Stage, Stage: stage, State: state, Data: string(data)}
}

// Since sets the event's duration to the time from start until now.
func (e *Event) Since(start db.Time) *Event {
	e.DurationMS = new(max(0, int64(db.Now()-start)/1000))
	return e
}

// Kind is "stage" or "output".
func (e *Event) Kind() string {
	if e.Stream == Stage {
		return "stage"
	}
	return "output"
}

// AppendJSON appends the event as the API shows it, on one line.
func (e *Event) AppendJSON(dst []byte, blocks bool) []byte {
	if e.encoded == nil {
		return e.encode(dst, blocks)
	}
	slot := &e.encoded[0]
	if blocks {
		slot = &e.encoded[1]
	}
	encoded := slot.Load()
	if encoded == nil {
		const envelope = 256
		encoded = new(e.encode(make([]byte, 0, envelope+len(e.Data)+len(e.Data)/4), blocks))
		slot.Store(encoded)
	}
	return append(dst, *encoded...)
}

func (e *Event) encode(dst []byte, blocks bool) []byte {
	stream := e.Stream
	if stream == Stage {
		stream = ""
	}
	dst = strconv.AppendInt(append(dst, `{"id":`...), e.ID, 10)
	dst = append(append(dst, `,"kind":"`...), e.Kind()...)
	dst = append(append(dst, `","stream":"`...), stream...)
	dst = appendNullable(append(dst, `","stage":`...), e.Stage)
	dst = appendNullable(append(dst, `,"state":`...), e.State)
	dst = appendNullable(append(dst, `,"turn_id":`...), e.TurnID)
	if dst = append(dst, `,"duration_ms":`...); e.DurationMS == nil {
		dst = append(dst, "null"...)
	} else {
		dst = strconv.AppendInt(dst, *e.DurationMS, 10)
	}
	dst = e.At.Time().AppendFormat(append(dst, `,"ts":"`...), "2006-01-02T15:04:05.000000Z")
	dst = gjson.AppendJSONString(append(dst, `","data":`...), e.Data)
	switch {
	case blocks && e.Stream == ACP:
		dst = acp.AppendBlocks(append(dst, `,"blocks":`...), e.Data)
	case blocks:
		dst = append(dst, `,"blocks":[]`...)
	}
	return append(dst, '}')
}

func appendNullable(dst []byte, value string) []byte {
	if value == "" {
		return append(dst, "null"...)
	}
	return gjson.AppendJSONString(dst, value)
}
