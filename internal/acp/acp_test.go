package acp_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"fountain/internal/acp"
	"fountain/internal/redact"
)

const secret = "sk-live-0123456789"

func updateLine(fields string) string {
	return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{` + fields + "}}}\n"
}

func chunk(text string) string {
	quoted, _ := json.Marshal(text)
	return updateLine(`"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":` + string(quoted) + `}`)
}

// decode feeds output in pieces of the given size, to a new Decoder each time,
// as if the server had been restarted between any two.
func decode(t testing.TB, output string, size int) []acp.Message {
	t.Helper()
	secrets, stored := redact.New([]string{secret}), []byte("{}")
	var line []byte
	var messages []acp.Message
	for rest := []byte(output); len(rest) > 0; {
		decoder := &acp.Decoder{Secrets: secrets, Line: line}
		if err := json.Unmarshal(stored, &decoder.Carry); err != nil {
			t.Fatal(err)
		}
		n := min(size, len(rest))
		decoder.Stdout(rest[:n])
		if rest = rest[n:]; len(rest) == 0 {
			decoder.Close()
		}
		messages, line = append(messages, decoder.Take()...), decoder.Line
		stored, _ = json.Marshal(decoder.Carry)
	}
	return messages
}

func TestASecretCutAcrossChunksIsHidden(t *testing.T) {
	for cut := 1; cut < len(secret); cut++ {
		output := chunk("é "+secret[:cut]) + updateLine(`"sessionUpdate":"usage_update","used":1`) + chunk(secret[cut:]+" and sk-")
		var reply string
		for _, message := range decode(t, output+`{"id":"x","result":{}}`+"\n", 7) {
			reply += acp.ReplyText(message.Data)
		}
		if reply != "é [REDACTED] and sk-" {
			t.Errorf("cut at %d gave %q", cut, reply)
		}
	}
}

func TestHeldTextComesBeforeAToolCall(t *testing.T) {
	var blocks []string
	for _, message := range decode(t, chunk("a sk")+updateLine(`"sessionUpdate":"tool_call","toolCallId":"1"`), 1000) {
		blocks = append(blocks, string(acp.AppendBlocks(nil, message.Data)))
	}
	want := `[{"kind":"text","body":"a "}] [{"kind":"text","body":"sk"}] [{"kind":"tool_use","id":"1","name":"tool","summary":"","body":""}]`
	if got := strings.Join(blocks, " "); got != want {
		t.Errorf("got %s", got)
	}
}

func TestASecretCutAcrossTerminalOutputIsHidden(t *testing.T) {
	delta := func(text, more string) string {
		return updateLine(`"sessionUpdate":"tool_call_update","toolCallId":"1","_meta":{"terminal_output_delta":{"data":"` + text + `"}}` + more)
	}
	messages := decode(t, delta(secret[:9], "")+delta(secret[9:]+" sk", "")+delta("-", `,"status":"completed"`), 50)
	want := delta("", "") + delta("[REDACTED] ", "") + delta("sk-", `,"status":"completed","rawOutput":"[REDACTED] sk-"`)
	if got := messages[0].Data + messages[1].Data + messages[2].Data; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAPermissionRequestIsMergedWithItsToolCall(t *testing.T) {
	output := updateLine(`"sessionUpdate":"tool_call","toolCallId":"7","title":"Fetch","kind":"fetch"`) +
		`{"id":0,"method":"session/request_permission","params":{"toolCall":{"toolCallId":"7"},"options":[{"optionId":"y","name":"Yes","kind":"allow_once"}]}}` + "\n"
	request := decode(t, output, 30)[1]
	if tool := request.Permission.Tool; tool.Title != "Fetch" || tool.Kind != "fetch" || request.RawID != "0" {
		t.Errorf("got %+v with id %s", tool, request.RawID)
	}
	want := `[{"kind":"permission_request","request_id":"0.ab","name":"Fetch","summary":"","options":[{"optionId":"y","name":"Yes","kind":"allow_once"}]}]`
	if got := string(acp.AppendBlocks(nil, request.Ask("0.ab", request.Permission.Options))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAToolCallIsShownWithTheInputThatFollowsIt(t *testing.T) {
	announce := func(id string) string {
		return updateLine(`"sessionUpdate":"tool_call","toolCallId":"` + id + `","title":"Terminal","status":"pending","rawInput":{}`)
	}
	output := announce("a") + announce("b") + updateLine(`"sessionUpdate":"tool_call_update","toolCallId":"b","title":"echo","rawInput":{"key":"`+secret+`"}`)
	var shown []byte
	for _, message := range decode(t, output, 9) {
		shown = acp.AppendBlocks(shown, message.Data)
	}
	const want = `[{"kind":"tool_use","id":"b","name":"echo","summary":"key=[REDACTED]","body":"{\n  \"key\": \"[REDACTED]\"\n}"}][]` +
		`[{"kind":"tool_use","id":"a","name":"Terminal","summary":"","body":"{}"}]`
	if string(shown) != want {
		t.Errorf("the blocks are %s", shown)
	}
}

func TestBlocks(t *testing.T) {
	for fields, want := range map[string]string{
		`"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"hm"}`: `[{"kind":"thinking","body":"hm"}]`,
		`"sessionUpdate":"agent_message_chunk","content":{"type":"image"}`:            `[{"kind":"text","body":"[image]"}]`,
		`"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":""}`:   `[]`,
		`"sessionUpdate":"plan"`: `[]`,
		`"sessionUpdate":"tool_call","toolCallId":"c","title":"Bash","rawInput":{"command":"echo hello"}`:                                           `[{"kind":"tool_use","id":"c","name":"Bash","summary":"command=echo hello","body":"{\n  \"command\": \"echo hello\"\n}"}]`,
		`"sessionUpdate":"tool_call","toolCallId":"c","kind":"edit","locations":[{"path":"/a"}]`:                                                    `[{"kind":"tool_use","id":"c","name":"edit","summary":"/a","body":""}]`,
		`"sessionUpdate":"tool_call_update","toolCallId":"c","status":"in_progress"`:                                                                `[]`,
		`"sessionUpdate":"tool_call_update","toolCallId":"c","status":"failed","rawOutput":"no"`:                                                    `[{"kind":"tool_result","tool_id":"c","body":"no","error":true}]`,
		`"sessionUpdate":"tool_call_update","toolCallId":"c","status":"completed","content":[{"content":{"text":"a"}},{"type":"diff","path":"/b"}]`: `[{"kind":"tool_result","tool_id":"c","body":"a\ndiff: /b","error":false}]`,
	} {
		if got := string(acp.AppendBlocks(nil, updateLine(fields))); got != want {
			t.Errorf("%s\n got %s\nwant %s", fields, got, want)
		}
	}
}

func TestNonsenseInUsageIsLeftOut(t *testing.T) {
	usage := (&acp.Response{Result: `{"usage":{"inputTokens":12,"outputTokens":-1,"cachedReadTokens":"9","cachedWriteTokens":1e300}}`}).Usage()
	if *usage.Input != 12 || usage.Output != nil || usage.CacheRead != nil || usage.CacheWrite != nil {
		t.Errorf("got %+v", usage)
	}
}

func TestALineThatIsTooLongIsLeftOutAndSaysSo(t *testing.T) {
	messages := decode(t, strings.Repeat("x", acp.MaxLine+5<<20)+"\n"+chunk("after"), 4<<20)
	if len(messages) != 2 || !strings.Contains(messages[0].Data, "left out") || acp.ReplyText(messages[1].Data) != "after" {
		t.Errorf("got %d messages", len(messages))
	}
}

func TestHandshake(t *testing.T) {
	const canResume = `{"agentCapabilities":{"loadSession":true,"sessionCapabilities":{"resume":{}}}}`
	ok := func(result string) acp.Response { return acp.Response{Result: result} }
	failed := func(code int64) acp.Response { return acp.Response{Failed: true, Code: code, Message: "no"} }
	for name, c := range map[string]struct {
		start     acp.Handshake
		responses []acp.Response
		want      string
	}{
		"new":          {acp.Handshake{}, []acp.Response{ok(canResume), ok(`{"sessionId":"n"}`)}, "session/new open:n"},
		"resume":       {acp.Handshake{SessionID: "o"}, []acp.Response{ok(canResume), ok(`{}`)}, "session/resume open:o"},
		"load":         {acp.Handshake{SessionID: "o"}, []acp.Response{ok(`{"agentCapabilities":{"loadSession":true}}`), ok(`null`)}, "session/load open:o"},
		"forgotten":    {acp.Handshake{SessionID: "o"}, []acp.Response{ok(canResume), failed(-32002), ok(`{"sessionId":"n"}`)}, "session/resume session/new open:n forgot"},
		"still in use": {acp.Handshake{SessionID: "o"}, []acp.Response{ok(canResume), failed(-32600)}, "session/resume error"},
		"model":        {acp.Handshake{Model: "m"}, []acp.Response{ok(`{}`), ok(`{"sessionId":"n","configOptions":[{"id":"model"}]}`), failed(-32602)}, "session/new session/set_config_option refused"},
	} {
		h := c.start
		h.Begin(nil)
		var steps []string
		for _, response := range c.responses {
			switch next, err := h.Next(response); {
			case errors.Is(err, acp.ErrModelRefused):
				steps = append(steps, "refused")
			case err != nil:
				steps = append(steps, "error")
			case next == nil:
				steps = append(steps, "open:"+h.SessionID)
			default:
				steps = append(steps, h.Waiting)
			}
		}
		if h.Forgot {
			steps = append(steps, "forgot")
		}
		if got := strings.Join(steps, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(chunk("a"+secret[:5])+chunk(secret[5:]), 9)
	f.Add("\x00\xff not json "+secret+"\n[1,2]\n"+`{"id":{},"method":"x"}`+"\n", 3)
	f.Add(`{"id":1,"method":"session/request_permission","params":[]}`+"\n"+strings.Repeat("[", 20000), 4096)
	f.Fuzz(func(t *testing.T, output string, size int) {
		for _, message := range decode(t, output, max(1, size)) {
			if strings.Contains(message.Data, secret) {
				t.Fatalf("the secret is in %q", message.Data)
			}
			line := message.Data
			switch message.Kind {
			case acp.KindPermission:
				line = message.Ask("id", message.Permission.Options)
				acp.Answer(message.RawID, "")
			case acp.KindRequest:
				acp.Decline(message.RawID)
				continue
			case acp.KindStdout, acp.KindStderr, acp.KindResponse:
				continue
			case acp.KindUpdate:
			}
			if blocks := acp.AppendBlocks(nil, line); !json.Valid(blocks) {
				t.Fatalf("%q gave the blocks %q", line, blocks)
			}
		}
	})
}
