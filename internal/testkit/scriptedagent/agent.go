// Package scriptedagent is an ACP agent for tests. It needs no model: each line of a
// prompt such as "#say hello" is a directive, carried out in order. A prompt with
// none is answered with "echo: " and the prompt.
//
//	#say TEXT              one message chunk; a Go-quoted TEXT is unquoted
//	#think TEXT            one thought chunk
//	#split A|B|C           one chunk for each piece
//	#chunks N [INTERVAL]   the chunks [1] to [N]
//	#huge BYTES            one chunk of that many x's
//	#raw "BYTES"           Go-quoted bytes straight to stdout, with no newline added
//	#stderr TEXT           a line on stderr
//	#env NAME [SIZE]       say a variable, in chunks of SIZE bytes
//	#shell COMMAND         run it as a tool call, then say its output
//	#ask KIND TITLE        request permission; say "permission: " and the option's id, or "cancelled"
//	#sleep DURATION        pause
//	#hang                  wait to be cancelled
//	#ignore-cancel         from here on, this turn takes no notice of session/cancel
//	#exit CODE             exit at once
//	#stop REASON           end with that stopReason
//	#error MESSAGE         end with a JSON-RPC error
//	#usage JSON            end with that usage instead of 100 tokens in and 20 out
//	#later DURATION TEXT   after the turn, say TEXT and signal the end of a background cycle
//	#recall                say the session's earlier prompts, from disk, as a JSON list
//	#session               say JSON with its pid, id, cwd, model, mcpServers and this prompt's images
//
// Sessions are files under $HOME/.scripted-agent. Resuming one that is not there is refused,
// as is any model whose id starts with "unknown". Steering is taken, unless its text is "late".
package scriptedagent

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// The usage of a turn with no #usage.
const InputTokens, OutputTokens = 100, 20

// Flag, as the first argument of a program that calls RunIfAsked, makes it the agent.
const Flag = "--scripted-agent"

// RunIfAsked turns a test binary into the agent when it was started by Command. Call it first in TestMain.
func RunIfAsked() {
	if len(os.Args) > 1 && os.Args[1] == Flag {
		Serve(os.Stdin, os.Stdout)
		os.Exit(0)
	}
}

// Command is a runtime_command that starts this test binary as the agent.
func Command() string {
	executable, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return "exec '" + executable + "' " + Flag
}

type object map[string]any

type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		SessionID  string
		Cwd        string
		MCPServers json.RawMessage
		Value      string
		Prompt     []struct{ Type, Text, MimeType, Data string }
	}
	Result struct {
		Outcome struct{ Outcome, OptionID string }
	}
}

type agent struct {
	writing sync.Mutex
	out     io.Writer

	mu       sync.Mutex
	session  session
	cancel   context.CancelFunc
	answers  map[string]chan string
	requests int
}

type session struct {
	id, cwd, model string
	mcpServers     json.RawMessage
}

func (s session) file() string {
	return filepath.Join(os.Getenv("HOME"), ".scripted-agent", filepath.Base(s.id))
}

// Serve speaks ACP until in ends.
func Serve(in io.Reader, out io.Writer) {
	a := &agent{out: out, cancel: func() {}, answers: map[string]chan string{}}
	lines := bufio.NewReader(in)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var m message
		if err := json.Unmarshal(line, &m); err != nil {
			a.fail(json.RawMessage("null"), -32700, err.Error())
			continue
		}
		a.handle(m)
	}
}

func (a *agent) handle(m message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	modelOption := []object{{"id": "model", "name": "Model", "type": "select", "currentValue": "default", "options": []object{}}}
	switch m.Method {
	case "":
		if answer, ok := a.answers[string(m.ID)]; ok {
			delete(a.answers, string(m.ID))
			if m.Result.Outcome.Outcome == "selected" {
				answer <- m.Result.Outcome.OptionID
			} else {
				answer <- "cancelled"
			}
		}
	case "initialize":
		a.respond(m.ID, object{"protocolVersion": 1, "_meta": object{"steering": object{"supported": true}}, "authMethods": []object{}, "agentCapabilities": object{
			"sessionCapabilities": object{"resume": object{}},
			"promptCapabilities":  object{"image": true},
			"mcpCapabilities":     object{"http": true, "sse": true},
		}})
	case "session/new":
		a.session = session{id: "session-" + rand.Text(), cwd: m.Params.Cwd, mcpServers: m.Params.MCPServers}
		a.respond(m.ID, object{"sessionId": a.session.id, "configOptions": modelOption})
	case "session/resume":
		resumed := session{id: m.Params.SessionID, cwd: m.Params.Cwd, mcpServers: m.Params.MCPServers}
		if _, err := os.Stat(resumed.file()); err != nil {
			a.fail(m.ID, -32002, "Resource not found: "+resumed.id)
			return
		}
		a.session = resumed
		a.respond(m.ID, object{"configOptions": modelOption})
	case "session/set_config_option":
		if strings.HasPrefix(m.Params.Value, "unknown") {
			a.fail(m.ID, -32602, "no such model: "+m.Params.Value)
			return
		}
		a.session.model = m.Params.Value
		a.respond(m.ID, object{"configOptions": modelOption})
	case "session/prompt":
		if m.Params.SessionID != a.session.id {
			a.fail(m.ID, -32002, "Resource not found: "+m.Params.SessionID)
			return
		}
		var ctx context.Context
		ctx, a.cancel = context.WithCancel(context.Background())
		go (&turn{agent: a, session: a.session, request: m}).run(ctx)
	case "_session/steering":
		outcome := "injected"
		if text := m.Params.Prompt[0].Text; text == "late" {
			outcome = "promptRequired"
		}
		a.respond(m.ID, object{"outcome": outcome})
	case "session/cancel":
		a.cancel()
	default:
		if m.ID != nil {
			a.fail(m.ID, -32601, "Method not found")
		}
	}
}

func (a *agent) respond(id json.RawMessage, result object) {
	a.send(object{"id": id, "result": result})
}

func (a *agent) fail(id json.RawMessage, code int, text string) {
	a.send(object{"id": id, "error": object{"code": code, "message": text}})
}

func (a *agent) send(m object) {
	m["jsonrpc"] = "2.0"
	a.write(encode(m) + "\n")
}

// write ignores errors: when the client has gone, stdin ends too.
func (a *agent) write(text string) {
	a.writing.Lock()
	defer a.writing.Unlock()
	_, _ = io.WriteString(a.out, text)
}

// request sends a request and returns where the chosen option will arrive.
func (a *agent) request(method string, params object) <-chan string {
	answer := make(chan string, 1)
	a.mu.Lock()
	id := a.requests
	a.requests++
	a.answers[encode(id)] = answer
	a.mu.Unlock()
	a.send(object{"id": id, "method": method, "params": params})
	return answer
}

func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(text.String(), "\n")
}
