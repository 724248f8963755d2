package scriptedmodel

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fountain/internal/testkit/script"
)

// call is a completion request, in any protocol.
type call struct {
	protocol, model string
	history         []entry
	tools           []string
	side, streaming bool
	// sideReply replaces Title when the caller wants JSON.
	sideReply string
}

type entry struct {
	kind entryKind
	text string
}

type entryKind int

const (
	userText entryKind = iota
	modelText
	toolUse
	toolResult
	toolSearchResult
)

func (c *call) add(kind entryKind, text string) { c.history = append(c.history, entry{kind, text}) }

// addText records content that is a string or a list of parts.
func (c *call) addText(role string, content gjson.Result) {
	for _, text := range texts(content) {
		switch role {
		case "user":
			c.add(userText, text)
		case "assistant", "model":
			c.add(modelText, text)
		}
	}
}

func texts(content gjson.Result) []string {
	if content.Type == gjson.String {
		return []string{content.Str}
	}
	return stringsAt(content, "#.text")
}

func stringsAt(value gjson.Result, path string) []string {
	var found []string
	for _, item := range value.Get(path).Array() {
		found = append(found, item.Str)
	}
	return found
}

type toolCall struct {
	id, namespace, name string
	args                object
}

// encoder writes one reply in a protocol.
type encoder interface {
	// whole answers a request that did not ask for a stream.
	whole(text string) object
	begin()
	think(text string)
	say(text string)
	use(toolCall)
	end()
}

var toolDirectives = []string{"shell", "escalate", "read", "write", "mcp", "tool"}

// remaining returns the directives of the current turn that have not been carried
// out. It reads only the request, because agents retry and make side calls.
func (c *call) remaining() (directives []script.Directive, lastResult string) {
	var results []string
	for i, e := range slices.Backward(c.history) {
		endedATurn := e.kind == modelText && i+1 < len(c.history) && c.history[i+1].kind == userText
		if e.kind == toolResult {
			results = append(results, e.text)
		}
		if e.kind == userText {
			directives = script.Parse(e.text)
		}
		if endedATurn || len(directives) > 0 {
			break
		}
	}
	for range results {
		next := slices.IndexFunc(directives, func(d script.Directive) bool { return slices.Contains(toolDirectives, d.Name) })
		directives = directives[next+1:]
	}
	if len(results) > 0 {
		lastResult = "result: " + results[0]
	}
	return directives, lastResult
}

func (s *Server) reply(ctx context.Context, w http.ResponseWriter, c call, out encoder) {
	directives, fallback := c.remaining()
	if c.side {
		directives, fallback = nil, Title
	}
	if c.sideReply != "" {
		fallback = c.sideReply
	}
	if fallback == "" {
		fallback = "ok"
	}
	if len(directives) > 0 && directives[0].Name == "error" {
		status := directives[0].Int()
		writeError(w, status, fmt.Sprintf("scripted %d", status))
		return
	}
	if !c.streaming {
		writeJSON(w, http.StatusOK, out.whole(c.wholeText(directives, fallback)))
		return
	}

	out.begin()
	said := false
	for _, d := range directives {
		switch d.Name {
		case "say":
			out.say(script.Unquote(d.Arg))
			said = true
		case "think":
			out.think(d.Arg)
		case "chunks":
			d.Chunks(func(text string) bool {
				out.say(text)
				return ctx.Err() == nil
			})
			said = true
		case "hold":
			select {
			case <-s.released:
			case <-ctx.Done():
				return
			}
		case "hang":
			<-ctx.Done()
			return
		}
		if slices.Contains(toolDirectives, d.Name) {
			out.use(c.toolCall(d))
			out.end()
			return
		}
	}
	if !said {
		out.say(fallback)
	}
	out.end()
}

// wholeText serves an agent that falls back to a plain request when its stream breaks.
func (c *call) wholeText(directives []script.Directive, fallback string) string {
	var text strings.Builder
	for _, d := range directives {
		switch d.Name {
		case "say":
			text.WriteString(script.Unquote(d.Arg))
		case "chunks":
			text.WriteString(script.AllChunks(d.Int()))
		}
	}
	if text.Len() == 0 {
		return fallback
	}
	return text.String()
}

// toolCall words a directive for whichever agent is calling, known by the tools it offers.
func (c *call) toolCall(d script.Directive) toolCall {
	use := toolCall{id: "call_" + rand.Text()}
	offered := func(names ...string) string {
		for _, name := range names {
			if slices.Contains(c.tools, name) {
				return name
			}
		}
		return names[0]
	}
	pathKey := "file_path"
	if slices.Contains(c.tools, "bash") {
		pathKey = "filePath"
	}
	isCodex := slices.Contains(c.tools, "exec_command")
	first, rest := d.Cut()
	switch d.Name {
	case "read":
		use.name, use.args = offered("Read", "read", "read_file"), object{pathKey: d.Arg}
	case "write":
		use.name, use.args = offered("Write", "write", "write_file"), object{pathKey: first, "content": rest}
		if isCodex { // it takes this command for a call of its patch tool
			use.name, use.args = "exec_command", object{"cmd": "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: " + first + "\n+" + rest + "\n*** End Patch\nEOF"}
		}
	case "tool":
		use.name, use.args = first, parseObject(rest)
	case "mcp":
		tool, args, _ := strings.Cut(rest, " ")
		use.name, use.args = offered("mcp__"+first+"__"+tool, "mcp_"+first+"_"+tool, first+"_"+tool), parseObject(args)
		if isCodex {
			use.namespace, use.name = "mcp__"+first, tool
		}
		if isCodex && c.history[len(c.history)-1].kind != toolSearchResult {
			use.namespace, use.name, use.args = "", toolSearch, object{"query": tool}
		}
	default:
		use.name, use.args = offered("Bash", "bash", "run_shell_command"), object{"command": d.Arg, "description": "Run a command"}
		if isCodex {
			use.name, use.args = "exec_command", object{"cmd": d.Arg}
		}
		if isCodex && d.Name == "escalate" {
			use.args["sandbox_permissions"], use.args["justification"] = "require_escalated", "The test asks for it."
		}
	}
	return use
}

func parseObject(text string) object {
	parsed := object{}
	_ = json.Unmarshal([]byte(text), &parsed)
	return parsed
}
