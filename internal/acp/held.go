package acp

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"fountain/internal/redact"
)

const (
	// terminalOutput is where codex streams what a command prints.
	terminalOutput = "_meta.terminal_output_delta.data"
	mostHeld       = 32
)

var plainStreams = map[Kind]string{KindStdout: "stdout", KindStderr: "stderr"}

// held is the end of one stream of text that could be the start of a secret.
type held struct {
	// Stream is a plain stream's name or a kind of update.
	Stream    string      `json:"stream"`
	ToolID    string      `json:"tool_id,omitempty"`
	SessionID string      `json:"session_id,omitempty"`
	Tail      redact.Tail `json:"tail"`
}

// feed passes a stream's next chunk through redaction and returns what may be shown.
func (d *Decoder) feed(stream held, chunk string, sessionID func() string) string {
	i := slices.IndexFunc(d.Carry.Held, func(h held) bool { return h.Stream == stream.Stream && h.ToolID == stream.ToolID })
	if i >= 0 {
		stream = d.Carry.Held[i]
		d.Carry.Held = slices.Delete(d.Carry.Held, i, i+1)
	}
	var shown string
	if shown, stream.Tail = d.Secrets.Feed(stream.Tail, chunk); len(stream.Tail.Text) > 0 {
		if len(d.Carry.Held) >= mostHeld {
			d.Release()
		}
		if i < 0 {
			stream.SessionID = sessionID()
		}
		d.Carry.Held = append(d.Carry.Held, stream)
	}
	return shown
}

func (d *Decoder) plain(kind Kind, text string) {
	if shown := d.feed(held{Stream: plainStreams[kind]}, text, func() string { return "" }); shown != "" {
		d.emit(Message{Kind: kind, Data: shown})
	}
}

// streamed redacts the field at path in an update, as the next chunk of a
// stream. It returns the line to store, or "" for a chunk that is wholly held.
func (d *Decoder) streamed(line string, params gjson.Result, stream held, path string) string {
	chunk := params.Get("update." + path)
	if chunk.Type != gjson.String {
		return line
	}
	shown := d.feed(stream, chunk.Str, func() string {
		return strings.Clone(d.Secrets.Mask(shorten(params.Get("sessionId").Str, longestToolField)))
	})
	if shown == chunk.Str {
		return line
	}
	if shown == "" && stream.Stream != toolCallUpdate {
		return ""
	}
	rewritten, err := sjson.Set(line, "params.update."+path, shown)
	if err != nil {
		return "" // never the line as it came: it holds the secret
	}
	return rewritten
}

// toolOutput redacts what a running command has printed, and releases the rest when it ends.
func (d *Decoder) toolOutput(line string, params, update gjson.Result) string {
	stream := held{Stream: toolCallUpdate, ToolID: d.Secrets.Mask(parseTool(update).ID)}
	line = d.streamed(line, params, stream, terminalOutput)
	if !toolEnded(update) {
		return line
	}
	i := slices.IndexFunc(d.Carry.Held, func(h held) bool { return h.Stream == toolCallUpdate && h.ToolID == stream.ToolID })
	if i < 0 {
		return line
	}
	const path = "params.update." + terminalOutput
	rest := d.Secrets.Flush(d.Carry.Held[i].Tail)
	d.Carry.Held = slices.Delete(d.Carry.Held, i, i+1)
	if rewritten, err := sjson.Set(line, path, gjson.Get(line, path).Str+rest); err == nil {
		return rewritten
	}
	return line
}

// Release gives up all that is held back, for the end of a turn.
func (d *Decoder) Release() {
	d.announceAll()
	d.release(func(held) bool { return true })
}

// releaseWords gives up what the agent said and thought, so that it comes before a tool call.
func (d *Decoder) releaseWords() {
	d.release(func(h held) bool { return h.Stream == messageChunk || h.Stream == thoughtChunk })
}

func (d *Decoder) release(chosen func(held) bool) {
	d.Carry.Held = slices.DeleteFunc(d.Carry.Held, func(h held) bool {
		if !chosen(h) {
			return false
		}
		if text := d.Secrets.Flush(h.Tail); text != "" {
			d.emit(h.message(text))
		}
		return true
	})
}

func (h held) message(text string) Message {
	for kind, stream := range plainStreams {
		if h.Stream == stream {
			return Message{Kind: kind, Data: text}
		}
	}
	fields := object{"sessionUpdate": h.Stream}
	if h.Stream == toolCallUpdate {
		fields["toolCallId"], fields["_meta"] = h.ToolID, object{"terminal_output_delta": object{"data": text}}
	} else {
		fields["content"] = object{"type": "text", "text": text}
	}
	return Message{Kind: KindUpdate, Data: update(h.SessionID, fields)}
}
