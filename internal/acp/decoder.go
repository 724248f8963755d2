package acp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"fountain/internal/redact"
)

const (
	// MaxLine is the length of the longest line that an adapter may write.
	MaxLine = 64 << 20

	longestRequestID = 256
	rememberedTools  = 32
)

// Decoder turns an adapter's output into messages that hold no secret.
type Decoder struct {
	Secrets *redact.Set
	Carry   *Carry
	// Line is the unfinished line. It can be long, so it is not part of Carry.
	Line []byte
	// Lines counts the times that Line was emptied.
	Lines int

	decoded []Message
}

// Carry is what a Decoder holds from one piece of output to the next. It may
// contain part of a secret.
type Carry struct {
	// Overlong is set while the rest of a line past MaxLine is skipped.
	Overlong bool   `json:"overlong,omitempty"`
	Held     []held `json:"held,omitempty"`
	Tools    []Tool `json:"tools,omitempty"`
	// Announced holds the lines of tool calls that wait for their input.
	Announced []string `json:"announced,omitempty"`
}

// Take returns the messages decoded since it was last called. A run of plain
// output is one message, however many lines it has.
func (d *Decoder) Take() []Message {
	messages := d.decoded[:0]
	for rest := d.decoded; len(rest) > 0; {
		message, run := rest[0], 1
		if _, isPlain := plainStreams[message.Kind]; isPlain {
			var text strings.Builder
			for run = 0; run < len(rest) && rest[run].Kind == message.Kind; run++ {
				text.WriteString(rest[run].Data)
			}
			message.Data = text.String()
		}
		messages, rest = append(messages, message), rest[run:]
	}
	d.decoded = nil
	return messages
}

func (d *Decoder) emit(message Message) { d.decoded = append(d.decoded, message) }

// Stderr takes bytes from the adapter's standard error.
func (d *Decoder) Stderr(data []byte) { d.plain(KindStderr, string(data)) }

// Stdout takes bytes from the adapter's standard output.
func (d *Decoder) Stdout(data []byte) {
	for len(data) > 0 {
		part, rest, ended := bytes.Cut(data, []byte("\n"))
		data = rest
		switch {
		case d.Carry.Overlong:
		case len(d.Line)+len(part) > MaxLine:
			d.Carry.Overlong = true
			d.dropLine()
			d.emit(Message{Kind: KindStderr, Data: fmt.Sprintf("[fountain] The agent wrote a line of more than %d MiB, which was left out.\n", MaxLine>>20)})
		case ended:
			d.decodeLine(slices.Concat(d.Line, part, []byte("\n")))
			d.dropLine()
		default:
			d.Line = append(d.Line, part...)
		}
		if ended {
			d.Carry.Overlong = false
		}
	}
}

// Close takes the end of the output.
func (d *Decoder) Close() {
	if len(d.Line) > 0 {
		d.decodeLine(d.Line)
		d.dropLine()
	}
	d.Release()
}

func (d *Decoder) dropLine() {
	d.Line = nil
	d.Lines++
}

func (d *Decoder) decodeLine(raw []byte) {
	line := string(raw)
	// The standard library's check also bounds nesting, which gjson's does not.
	if !json.Valid(raw) {
		d.plain(KindStdout, line)
		return
	}
	var id, method, params gjson.Result
	var answers bool
	gjson.Parse(line).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			id = value
		case "method":
			method = value
		case "params":
			params = value
		case "result", "error":
			answers = true
		}
		return true
	})
	switch {
	case method.Str == MethodUpdate:
		d.decodeUpdate(line, params)
	case method.Exists() && id.Type != gjson.Null && len(id.Raw) <= longestRequestID:
		d.decodeRequest(line, method.Str, strings.Clone(id.Raw), params)
	case method.Exists(): // a notification that means nothing to the server
	case answers:
		d.Release()
		response := parseResponse(d.Secrets.MaskJSON(line))
		response.ID = id.String()
		d.emit(Message{Kind: KindResponse, Response: response})
	default:
		d.plain(KindStdout, line)
	}
}

func (d *Decoder) decodeRequest(line, method, rawID string, params gjson.Result) {
	if method != MethodPermission {
		d.emit(Message{Kind: KindRequest, RawID: rawID})
		return
	}
	d.releaseWords()
	masked := d.Secrets.MaskJSON(line)
	if masked != line {
		params = gjson.Get(masked, "params")
	}
	d.announce(params.Get("toolCall"))
	permission := &Permission{Tool: d.remember(params.Get("toolCall")), Options: parseOptions(params)}
	d.emit(Message{Kind: KindPermission, Data: masked, RawID: rawID, Work: true, Permission: permission})
}

func (d *Decoder) decodeUpdate(line string, params gjson.Result) {
	update := params.Get("update")
	message := Message{Kind: KindUpdate}
	kind := update.Get("sessionUpdate").Str
	switch kind {
	case messageChunk, thoughtChunk:
		message.Work = true
		line = d.streamed(line, params, held{Stream: kind}, "content.text")
	case toolCall:
		message.Work = true
		d.releaseWords()
	case toolCallUpdate:
		line = d.toolOutput(line, params, update)
	case "usage_update":
		origin := update.Get(`_meta._claude/origin.kind`).Str
		if message.EndsCycle = origin != "" && origin != "human"; message.EndsCycle {
			d.Release()
		}
	}
	if line == "" {
		return
	}
	message.Data = d.Secrets.MaskJSON(line)
	if kind == toolCall || kind == toolCallUpdate {
		call := gjson.Get(message.Data, "params.update")
		message.Data = withPrinted(message.Data, call, d.remember(call).Printed)
		if d.announce(call); kind == toolCall && d.postpone(message.Data, call) {
			return
		}
	}
	d.emit(message)
}

// withPrinted gives a call's last update the output that came before it, since a transcript shows only that update.
func withPrinted(line string, call gjson.Result, printed string) string {
	if !toolEnded(call) || call.Get("rawOutput").Exists() || len(printed) <= len(call.Get(terminalOutput).Str) {
		return line
	}
	if filled, err := sjson.Set(line, "params.update.rawOutput", printed); err == nil {
		return filled
	}
	return line
}

// remember merges what is said of a tool call into what was known, since a
// permission request often leaves out fields that came before it.
func (d *Decoder) remember(call gjson.Result) Tool {
	tool, tools := parseTool(call), d.Carry.Tools
	var earlier Tool
	if i := slices.IndexFunc(tools, func(known Tool) bool { return known.ID == tool.ID }); i >= 0 {
		earlier = tools[i]
		tools = slices.Delete(tools, i, i+1)
	}
	if tool = tool.over(earlier); !toolEnded(call) {
		tools = append(tools, tool)
	}
	d.Carry.Tools = tools[max(0, len(tools)-rememberedTools):]
	return tool
}
