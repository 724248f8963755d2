package scriptedmodel

import (
	"crypto/rand"
	"strings"

	"github.com/tidwall/gjson"
)

// toolSearch is the call with which codex must find an MCP tool before it can use it.
const toolSearch = "tool_search"

func decodeResponses(body gjson.Result) call {
	c := call{protocol: Responses, model: body.Get("model").Str, streaming: body.Get("stream").Bool(), tools: stringsAt(body, "tools.#.name")}
	c.side = len(c.tools) == 0
	if body.Get("text.format.type").Str == "json_schema" {
		c.side, c.sideReply = true, object{"title": Title}.String()
	}
	for _, item := range body.Get("input").Array() {
		switch item.Get("type").Str {
		case "message", "":
			c.addText(item.Get("role").Str, item.Get("content"))
		case "function_call", "tool_search_call":
			c.add(toolUse, "")
		case "function_call_output":
			c.add(toolResult, strings.Join(texts(item.Get("output")), ""))
		case "tool_search_output":
			c.add(toolSearchResult, "")
		}
	}
	return c
}

type responsesEncoder struct {
	stream
	index int
	// messageID and text belong to the unfinished message, if any.
	messageID string
	text      strings.Builder
}

func response(status string, output list) object {
	return object{
		"id": "resp_scripted", "object": "response", "created_at": 1, "model": "scripted", "status": status, "output": output,
		"usage": object{
			"input_tokens": InputTokens, "input_tokens_details": object{"cached_tokens": 0},
			"output_tokens": OutputTokens, "output_tokens_details": object{"reasoning_tokens": 0}, "total_tokens": InputTokens + OutputTokens,
		},
	}
}

func outputMessage(id, text string) object {
	return object{"type": "message", "id": id, "role": "assistant", "content": list{object{"type": "output_text", "text": text, "annotations": list{}}}}
}

func (e *responsesEncoder) whole(text string) object {
	return response("completed", list{outputMessage("msg_scripted", text)})
}

func (e *responsesEncoder) begin() {
	e.event("response.created", object{"response": response("in_progress", list{})})
}

func (e *responsesEncoder) added(item object) {
	e.event("response.output_item.added", object{"output_index": e.index, "item": item})
}

func (e *responsesEncoder) done(item object) {
	e.event("response.output_item.done", object{"output_index": e.index, "item": item})
	e.index++
}

func (e *responsesEncoder) closeMessage() {
	if e.messageID != "" {
		e.done(outputMessage(e.messageID, e.text.String()))
		e.messageID = ""
		e.text.Reset()
	}
}

func (e *responsesEncoder) think(text string) {
	e.closeMessage()
	id := "rs_" + rand.Text()
	e.added(object{"type": "reasoning", "id": id, "summary": list{}})
	e.event("response.reasoning_summary_part.added", object{"item_id": id, "output_index": e.index, "summary_index": 0})
	e.event("response.reasoning_summary_text.delta", object{"item_id": id, "output_index": e.index, "summary_index": 0, "delta": text})
	e.done(object{"type": "reasoning", "id": id, "summary": list{object{"type": "summary_text", "text": text}}})
}

func (e *responsesEncoder) say(text string) {
	if e.messageID == "" {
		e.messageID = "msg_" + rand.Text()
		e.added(outputMessage(e.messageID, ""))
	}
	e.text.WriteString(text)
	e.event("response.output_text.delta", object{"item_id": e.messageID, "output_index": e.index, "content_index": 0, "delta": text})
}

func (e *responsesEncoder) use(tool toolCall) {
	e.closeMessage()
	item := object{"type": "function_call", "id": "fc_" + rand.Text(), "call_id": tool.id, "name": tool.name, "arguments": tool.args.String(), "status": "completed"}
	if tool.namespace != "" {
		item["namespace"] = tool.namespace
	}
	if tool.name == toolSearch {
		item = object{"type": "tool_search_call", "call_id": tool.id, "execution": "client", "arguments": tool.args}
	}
	e.added(item)
	e.done(item)
}

func (e *responsesEncoder) end() {
	e.closeMessage()
	e.event("response.completed", object{"response": response("completed", list{})})
}
