// Package shell is the ACP agent of the shell runtime. It needs no model: it
// runs each prompt with sh in its own working directory, streams the output as
// the reply, and reports the exit code in the result's _meta.fountain.exitCode.
package shell

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"sync"
)

type object = map[string]any

type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		SessionID string `json:"sessionId"`
		Prompt    []struct {
			Text string `json:"text"`
		} `json:"prompt"`
	} `json:"params"`
}

type agent struct {
	mu  sync.Mutex
	out *json.Encoder
}

// Serve speaks ACP until in ends.
func Serve(in io.Reader, out io.Writer) {
	a := &agent{out: json.NewEncoder(out)}
	a.out.SetEscapeHTML(false)
	var turn sync.WaitGroup
	cancel := func() {}
	stop := func() {
		cancel()
		turn.Wait()
	}
	defer stop()
	for decoder := json.NewDecoder(in); ; {
		var m message
		if decoder.Decode(&m) != nil {
			return
		}
		switch m.Method {
		case "initialize":
			a.send(object{"id": m.ID, "result": object{
				"protocolVersion":   1,
				"agentCapabilities": object{"sessionCapabilities": object{"resume": object{}}},
			}})
		case "session/new":
			// The only state is the disk, so one name serves every session.
			a.send(object{"id": m.ID, "result": object{"sessionId": "shell"}})
		case "session/resume":
			a.send(object{"id": m.ID, "result": object{}})
		case "session/cancel":
			stop()
		case "session/prompt":
			stop()
			ctx, end := context.WithCancel(context.Background())
			cancel = end
			turn.Go(func() { a.prompt(ctx, m) })
		default:
			if m.ID != nil && m.Method != "" {
				a.send(object{"id": m.ID, "error": object{"code": -32601, "message": "the shell runtime has no method " + m.Method}})
			}
		}
	}
}

func (a *agent) prompt(ctx context.Context, m message) {
	var script []string
	for _, block := range m.Params.Prompt {
		script = append(script, block.Text)
	}
	code, err := run(ctx, strings.Join(script, "\n"), func(text string) {
		a.send(object{"method": "session/update", "params": object{
			"sessionId": m.Params.SessionID,
			"update":    object{"sessionUpdate": "agent_message_chunk", "content": object{"type": "text", "text": text}},
		}})
	})
	switch {
	case ctx.Err() != nil:
		a.send(object{"id": m.ID, "result": object{"stopReason": "cancelled"}})
	case err != nil:
		a.send(object{"id": m.ID, "error": object{"code": -32603, "message": "cannot run the prompt: " + err.Error()}})
	default:
		a.send(object{"id": m.ID, "result": object{"stopReason": "end_turn", "_meta": object{"fountain": object{"exitCode": code}}}})
	}
}

func (a *agent) send(m object) {
	m["jsonrpc"] = "2.0"
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.out.Encode(m) // a broken pipe ends the process
}
