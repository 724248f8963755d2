package scriptedmodel

import (
	"strings"

	"github.com/tidwall/gjson"
)

func decodeChat(body gjson.Result) call {
	c := call{protocol: Chat, model: body.Get("model").Str, streaming: body.Get("stream").Bool(), tools: stringsAt(body, "tools.#.function.name")}
	c.side = len(c.tools) == 0
	for _, message := range body.Get("messages").Array() {
		switch role := message.Get("role").Str; {
		case role == "tool":
			c.add(toolResult, strings.Join(texts(message.Get("content")), ""))
		case message.Get("tool_calls.0").Exists():
			c.add(toolUse, "")
		default:
			c.addText(role, message.Get("content"))
		}
	}
	return c
}

type chatEncoder struct {
	stream
	usedTool bool
}

func completion(kind string, choice object) object {
	choice["index"] = 0
	body := object{"id": "chatcmpl-scripted", "object": kind, "created": 1, "model": "scripted", "choices": list{choice}}
	if choice["finish_reason"] != nil {
		body["usage"] = object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	}
	return body
}

func (e *chatEncoder) whole(text string) object {
	return completion("chat.completion", object{"message": object{"role": "assistant", "content": text}, "finish_reason": "stop"})
}

func (e *chatEncoder) delta(delta object, finishReason any) {
	e.data(completion("chat.completion.chunk", object{"delta": delta, "finish_reason": finishReason}))
}

func (e *chatEncoder) begin()            { e.delta(object{"role": "assistant"}, nil) }
func (e *chatEncoder) think(text string) { e.delta(object{"reasoning_content": text}, nil) }
func (e *chatEncoder) say(text string)   { e.delta(object{"content": text}, nil) }

func (e *chatEncoder) use(tool toolCall) {
	e.usedTool = true
	function := object{"name": tool.name, "arguments": tool.args.String()}
	e.delta(object{"tool_calls": list{object{"index": 0, "id": tool.id, "type": "function", "function": function}}}, nil)
}

func (e *chatEncoder) end() {
	finishReason := "stop"
	if e.usedTool {
		finishReason = "tool_calls"
	}
	e.delta(object{}, finishReason)
	e.write("data: [DONE]")
}
