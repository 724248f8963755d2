package acp

import (
	"cmp"
	"math"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Kind tells what a Message is.
type Kind int

// The kinds of Message.
const (
	KindStdout     Kind = iota // output that is not ACP
	KindStderr                 // the adapter's standard error
	KindUpdate                 // a session/update
	KindPermission             // a request for permission
	KindRequest                // any other request
	KindResponse               // the answer to one of the server's requests
)

// Message is one decoded piece of an adapter's output, with its secrets hidden.
type Message struct {
	Kind Kind
	// Data is the text or the line to store.
	Data string
	// RawID is a request's id, as JSON.
	RawID string
	// Work marks an update that shows the agent working, not just reporting.
	Work bool
	// EndsCycle marks the last update of work that the agent began by itself.
	EndsCycle  bool
	Response   *Response
	Permission *Permission
}

// Response is an agent's answer to a request.
type Response struct {
	ID string
	// Result is JSON, unless the request failed.
	Result  string
	Failed  bool
	Code    int64
	Message string
}

const longestErrorMessage = 2000

func parseResponse(masked string) *Response {
	message := gjson.Parse(masked)
	response := &Response{Result: message.Get("result").Raw}
	if failure := message.Get("error"); failure.Type != gjson.Null {
		response.Failed, response.Code = true, failure.Get("code").Int()
		response.Message = cmp.Or(failure.Get("message").Str, failure.Raw)
		// Several agents say only "Internal error", and put the cause here.
		data := failure.Get("data")
		if detail := cmp.Or(data.Str, data.Get("details").Str, data.Get("message").Str); !strings.Contains(response.Message, detail) {
			response.Message += ": " + detail
		}
		response.Message = shorten(response.Message, longestErrorMessage)
	}
	return response
}

// StopReason tells why a prompt ended.
func (r *Response) StopReason() string {
	const longest = 100
	return shorten(cmp.Or(gjson.Get(r.Result, "stopReason").String(), "end_turn"), longest)
}

// Steered reports whether the running turn took the text of a Steer.
func (r *Response) Steered() bool { return gjson.Get(r.Result, "outcome").Str == "injected" }

// ExitCode is the status of the command that the shell runtime ran.
func (r *Response) ExitCode() *int64 { return count(gjson.Get(r.Result, "_meta.fountain.exitCode")) }

// Usage is the tokens that a turn used. A count is nil when it was not reported.
type Usage struct{ Input, Output, CacheRead, CacheWrite *int64 }

// Usage returns what a prompt's result reports, leaving out any nonsense.
func (r *Response) Usage() Usage {
	usage := gjson.Get(r.Result, "usage")
	if !usage.IsObject() {
		usage = gjson.Get(r.Result, "_meta")
	}
	return Usage{
		Input:      count(usage.Get("inputTokens")),
		Output:     count(usage.Get("outputTokens")),
		CacheRead:  count(usage.Get("cachedReadTokens")),
		CacheWrite: count(usage.Get("cachedWriteTokens")),
	}
}

// count accepts a whole number that is small enough for sums of many not to overflow.
func count(value gjson.Result) *int64 {
	const largest = 1e10
	if value.Type != gjson.Number || value.Num < 0 || value.Num > largest || value.Num != math.Trunc(value.Num) {
		return nil
	}
	return new(int64(value.Num))
}

// Option is one way to answer a permission request.
type Option struct {
	ID   string `json:"optionId"`
	Name string `json:"name"`
	Kind string `json:"kind"`
}

// Permission is an agent's request to run a tool.
type Permission struct {
	Tool    Tool
	Options []Option
}

// Tool is what a permission policy knows of a tool call.
type Tool struct {
	ID    string `json:"id"`
	Title string `json:"title,omitempty"`
	Kind  string `json:"kind,omitempty"`
	// Printed is the end of what its command has printed, where that is streamed.
	Printed string `json:"printed,omitempty"`
}

// Name is how the call is shown.
func (t Tool) Name() string { return cmp.Or(t.Title, t.Kind, "tool") }

const longestToolField = 1024

func parseTool(call gjson.Result) Tool {
	field := func(name string) string { return strings.Clone(shorten(call.Get(name).String(), longestToolField)) }
	return Tool{ID: field("toolCallId"), Title: field("title"), Kind: field("kind"), Printed: call.Get(terminalOutput).Str}
}

// over fills t's missing fields from what was known of the call before.
func (t Tool) over(earlier Tool) Tool {
	const longest = 4096
	printed := earlier.Printed + t.Printed
	if len(printed) > longest {
		printed = "…" + strings.ToValidUTF8(printed[len(printed)-longest+len("…"):], "")
	}
	return Tool{ID: t.ID, Title: cmp.Or(t.Title, earlier.Title), Kind: cmp.Or(t.Kind, earlier.Kind), Printed: printed}
}

func parseOptions(params gjson.Result) []Option {
	const most = 32
	options := []Option{}
	params.Get("options").ForEach(func(_, option gjson.Result) bool {
		if id := option.Get("optionId").Str; id != "" && len(id) <= longestToolField {
			options = append(options, Option{
				ID:   id,
				Name: shorten(option.Get("name").String(), longestToolField),
				Kind: shorten(option.Get("kind").String(), longestToolField),
			})
		}
		return len(options) < most
	})
	return options
}

// OptionOfKind returns the id of the first option of the first kind that is
// offered, or "".
func OptionOfKind(options []Option, kinds ...string) string {
	for _, kind := range kinds {
		for _, option := range options {
			if option.Kind == kind {
				return option.ID
			}
		}
	}
	return ""
}

// Ask rewrites a permission request for the people who answer it: it carries
// the id that they post back, the tool's full name and only the given options.
func (m Message) Ask(requestID string, options []Option) string {
	asked := strings.TrimSuffix(m.Data, "\n")
	set := func(path string, value any) {
		if changed, err := sjson.Set(asked, path, value); err == nil { // fails only where the request is no object
			asked = changed
		}
	}
	set("id", requestID)
	set("params.toolCall.title", m.Permission.Tool.Name())
	set("params.options", options)
	return asked + "\n"
}

// shorten cuts text to at most limit bytes and an ellipsis, between characters.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
