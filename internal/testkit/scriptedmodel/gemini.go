package scriptedmodel

import (
	"path"
	"strings"

	"github.com/tidwall/gjson"
)

func decodeGemini(urlPath string, body gjson.Result) call {
	model, method, _ := strings.Cut(path.Base(urlPath), ":")
	c := call{
		protocol: Gemini, model: model, streaming: method == "streamGenerateContent",
		tools: stringsAt(body, "tools.#.functionDeclarations.#.name|@flatten"),
	}
	c.side = len(c.tools) == 0
	if body.Get("generationConfig.responseMimeType").Str == "application/json" {
		c.sideReply = object{"next_speaker": "user", "reasoning": "scripted", "complexity_reasoning": "scripted", "complexity_score": 1}.String()
	}
	for _, content := range body.Get("contents").Array() {
		for _, part := range content.Get("parts").Array() {
			switch {
			case part.Get("functionCall").Exists():
				c.add(toolUse, "")
			case part.Get("functionResponse").Exists():
				c.add(toolResult, part.Get("functionResponse.response").Raw)
			default:
				c.addText(content.Get("role").Str, part.Get("text"))
			}
		}
	}
	return c
}

type geminiEncoder struct{ stream }

func candidate(part object, last bool) object {
	first := object{"content": object{"role": "model", "parts": list{part}}}
	body := object{"candidates": list{first}}
	if last {
		first["finishReason"] = "STOP"
		body["usageMetadata"] = object{"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens}
	}
	return body
}

func (e *geminiEncoder) whole(text string) object { return candidate(object{"text": text}, true) }
func (e *geminiEncoder) begin()                   {}
func (e *geminiEncoder) say(text string)          { e.data(candidate(object{"text": text}, false)) }
func (e *geminiEncoder) end()                     { e.data(e.whole("")) }

func (e *geminiEncoder) think(text string) {
	e.data(candidate(object{"text": text, "thought": true}, false))
}

func (e *geminiEncoder) use(tool toolCall) {
	e.data(candidate(object{"functionCall": object{"name": tool.name, "args": tool.args}, "thoughtSignature": "c2NyaXB0ZWQ="}, false))
}
