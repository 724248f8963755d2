package acp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// The kinds of update that the server tells apart.
const (
	messageChunk   = "agent_message_chunk"
	thoughtChunk   = "agent_thought_chunk"
	toolCall       = "tool_call"
	toolCallUpdate = "tool_call_update"
)

// AppendBlocks appends the JSON list of the blocks that a transcript shows for
// a stored line: one, or none for an update that says nothing to a reader.
func AppendBlocks(dst []byte, line string) []byte {
	dst = append(dst, '[')
	params := gjson.Get(line, "params")
	if update := params.Get("update"); update.Exists() {
		dst = appendUpdate(dst, update)
	} else if gjson.Get(line, "method").Str == MethodPermission {
		call := params.Get("toolCall")
		options, _ := json.Marshal(parseOptions(params)) // strings always encode
		dst = appendBlock(dst, "permission_request",
			"request_id", gjson.Get(line, "id").String(), "name", toolName(call), "summary", toolSummary(call))
		dst = append(append(append(dst, `,"options":`...), options...), '}')
	}
	return append(dst, ']')
}

// ReplyText returns what a stored line adds to its turn's reply.
func ReplyText(line string) string {
	if update := gjson.Get(line, "params.update"); update.Get("sessionUpdate").Str == messageChunk {
		return contentText(update.Get("content"))
	}
	return ""
}

func appendUpdate(dst []byte, update gjson.Result) []byte {
	switch kind := update.Get("sessionUpdate").Str; kind {
	case messageChunk, thoughtChunk:
		body := contentText(update.Get("content"))
		if body == "" {
			return dst
		}
		if kind == thoughtChunk {
			return append(appendBlock(dst, "thinking", "body", body), '}')
		}
		return append(appendBlock(dst, "text", "body", body), '}')
	case toolCall:
		return append(appendBlock(dst, "tool_use", "id", update.Get("toolCallId").String(),
			"name", toolName(update), "summary", toolSummary(update), "body", indented(update.Get("rawInput"))), '}')
	case toolCallUpdate:
		if toolEnded(update) {
			dst = appendBlock(dst, "tool_result", "tool_id", update.Get("toolCallId").String(), "body", toolResult(update))
			return append(strconv.AppendBool(append(dst, `,"error":`...), update.Get("status").Str != "completed"), '}')
		}
	}
	return dst
}

// appendBlock opens a block with its text fields, given as names and values.
func appendBlock(dst []byte, kind string, fields ...string) []byte {
	dst = append(append(append(dst, `{"kind":"`...), kind...), '"')
	for i := 0; i < len(fields); i += 2 {
		dst = gjson.AppendJSONString(append(append(append(dst, `,"`...), fields[i]...), `":`...), fields[i+1])
	}
	return dst
}

func toolEnded(update gjson.Result) bool {
	status := update.Get("status").Str
	return status == "completed" || status == "failed" || status == "cancelled"
}

func toolName(call gjson.Result) string {
	return Tool{Title: call.Get("title").String(), Kind: call.Get("kind").String()}.Name()
}

func toolSummary(call gjson.Result) string {
	const longestValue, longest = 40, 120
	if path := call.Get("locations.0.path").Str; path != "" {
		return path
	}
	input := call.Get("rawInput")
	if !input.IsObject() {
		return ""
	}
	var summary string
	input.ForEach(func(key, value gjson.Result) bool {
		summary += " " + shorten(key.Str, longest) + "=" + shorten(value.String(), longestValue)
		return len(summary) <= longest+1
	})
	return shorten(strings.TrimPrefix(summary, " "), longest)
}

func toolResult(update gjson.Result) string {
	var parts []string
	for _, item := range update.Get("content").Array() {
		text := contentText(item.Get("content"))
		if item.Get("type").Str == "diff" {
			text = "diff: " + item.Get("path").String()
		}
		if text != "" {
			parts = append(parts, text)
		}
	}
	if len(parts) > 0 {
		return strings.Join(parts, "\n")
	}
	output := update.Get("rawOutput")
	if output.Type == gjson.String {
		return output.Str
	}
	return cmp.Or(update.Get(terminalOutput).Str, indented(output))
}

func contentText(content gjson.Result) string {
	switch kind := content.Get("type").Str; kind {
	case "image", "audio":
		return "[" + kind + "]"
	case "resource_link":
		return content.Get("uri").Str
	case "resource":
		return cmp.Or(content.Get("resource.text").Str, content.Get("resource.uri").Str)
	}
	return content.Get("text").Str
}

// indented lays JSON out for reading. Deep nesting is left flat, since its
// indentation would grow with the square of its size.
func indented(value gjson.Result) string {
	const deepest = 12
	if value.Type == gjson.Null {
		return ""
	}
	var laidOut bytes.Buffer
	if !within(value, deepest) || json.Indent(&laidOut, []byte(value.Raw), "", "  ") != nil {
		return value.Raw
	}
	return laidOut.String()
}

func within(value gjson.Result, depth int) bool {
	ok := depth >= 0
	if ok && value.Type == gjson.JSON {
		value.ForEach(func(_, item gjson.Result) bool {
			ok = within(item, depth-1)
			return ok
		})
	}
	return ok
}
