package scriptedmodel

import (
	"crypto/rand"
	"strings"

	"github.com/tidwall/gjson"
)

func decodeAnthropic(body gjson.Result) call {
	c := call{protocol: Anthropic, model: body.Get("model").Str, streaming: body.Get("stream").Bool(), tools: stringsAt(body, "tools.#.name")}
	c.side = len(c.tools) == 0
	for _, message := range body.Get("messages").Array() {
		role := message.Get("role").Str
		for _, block := range message.Get("content").Array() {
			switch block.Get("type").Str {
			case "":
				c.addText(role, block)
			case "text":
				c.addText(role, block.Get("text"))
			case "tool_use":
				c.add(toolUse, "")
			case "tool_result":
				c.add(toolResult, strings.Join(texts(block.Get("content")), ""))
			}
		}
	}
	return c
}

type anthropicEncoder struct {
	stream
	model string
	index int
	// open is the type of the unfinished block, if any.
	open string
}

func (e *anthropicEncoder) message(content list, stopReason any) object {
	return object{
		"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": e.model, "content": content, "stop_reason": stopReason,
		"usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0},
	}
}

func (e *anthropicEncoder) whole(text string) object {
	return e.message(list{object{"type": "text", "text": text}}, "end_turn")
}

func (e *anthropicEncoder) begin() {
	e.event("message_start", object{"message": e.message(list{}, nil)})
}

func (e *anthropicEncoder) delta(kind string, block, delta object) {
	if e.open != kind {
		e.closeBlock()
		e.open, block["type"] = kind, kind
		e.event("content_block_start", object{"index": e.index, "content_block": block})
	}
	e.event("content_block_delta", object{"index": e.index, "delta": delta})
}

func (e *anthropicEncoder) closeBlock() {
	if e.open != "" {
		e.event("content_block_stop", object{"index": e.index})
		e.index++
	}
}

func (e *anthropicEncoder) think(text string) {
	e.delta("thinking", object{"thinking": "", "signature": ""}, object{"type": "thinking_delta", "thinking": text})
	e.delta("thinking", nil, object{"type": "signature_delta", "signature": "scripted"})
}

func (e *anthropicEncoder) say(text string) {
	e.delta("text", object{"text": ""}, object{"type": "text_delta", "text": text})
}

func (e *anthropicEncoder) use(tool toolCall) {
	e.delta("tool_use", object{"id": tool.id, "name": tool.name, "input": object{}}, object{"type": "input_json_delta", "partial_json": tool.args.String()})
}

func (e *anthropicEncoder) end() {
	stopReason := "end_turn"
	if e.open == "tool_use" {
		stopReason = "tool_use"
	}
	e.closeBlock()
	e.event("message_delta", object{"delta": object{"stop_reason": stopReason}, "usage": object{"output_tokens": OutputTokens}})
	e.event("message_stop", object{})
}
