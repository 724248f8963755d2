package api

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"fountain/internal/eventlog"
)

const (
	writeChunk = 64 << 10
	// stallLimit is how long a client may leave one chunk unread before it is cut off.
	stallLimit = time.Minute
)

var eventBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, writeChunk+writeChunk/4)) }}

// eventWriter gathers events into large writes. It holds a buffer only between
// a write and the next flush, so an idle stream holds none.
type eventWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
	buffer  *[]byte
	err     error
}

func newEventWriter(w http.ResponseWriter) *eventWriter {
	return &eventWriter{w: w, control: http.NewResponseController(w)}
}

func (o *eventWriter) text(text string) {
	if o.buffer == nil {
		o.buffer = eventBuffers.Get().(*[]byte)
	}
	*o.buffer = append(*o.buffer, text...)
}

// event writes an event's JSON, with more members if there are any.
func (o *eventWriter) event(event *eventlog.Event, blocks bool, more string) {
	o.text("")
	encoded := event.AppendJSON(*o.buffer, blocks)
	if more != "" {
		encoded = append(append(append(encoded[:len(encoded)-1], ','), more...), '}')
	}
	if *o.buffer = encoded; len(encoded) >= writeChunk {
		o.drain()
	}
}

// frame writes an event as a server-sent one.
func (o *eventWriter) frame(event *eventlog.Event, blocks bool, more string) {
	o.text("id: ")
	*o.buffer = strconv.AppendInt(*o.buffer, event.ID, 10)
	o.text("\nevent: ")
	o.text(event.Kind())
	o.text("\ndata: ")
	o.event(event, blocks, more)
	o.text("\n\n")
}

func (o *eventWriter) drain() {
	for rest := *o.buffer; len(rest) > 0 && o.err == nil; {
		_ = o.control.SetWriteDeadline(time.Now().Add(stallLimit)) // a test's recorder has no deadlines
		var n int
		n, o.err = o.w.Write(rest[:min(len(rest), 4*writeChunk)])
		rest = rest[n:]
	}
	*o.buffer = (*o.buffer)[:0]
}

// flush sends all that was written, and returns the first error so far.
func (o *eventWriter) flush() error {
	if o.buffer != nil {
		if o.drain(); o.err == nil {
			o.err = o.control.Flush()
		}
		o.release()
	}
	return o.err
}

func (o *eventWriter) release() {
	if o.buffer != nil && cap(*o.buffer) <= 4*writeChunk {
		*o.buffer = (*o.buffer)[:0]
		eventBuffers.Put(o.buffer)
	}
	o.buffer = nil
}
