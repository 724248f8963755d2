package scriptedagent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"fountain/internal/testkit/script"
)

type turn struct {
	*agent
	session session
	request message

	earlier []string
	images  []object
	result  object
	after   []func()
}

func (t *turn) run(ctx context.Context) {
	var prompt string
	for _, block := range t.request.Params.Prompt {
		prompt += block.Text
		if block.Type == "image" {
			t.images = append(t.images, object{"mimeType": block.MimeType, "data": block.Data})
		}
	}
	if err := t.remember(prompt); err != nil {
		t.fail(t.request.ID, -32603, err.Error())
		return
	}
	t.result = object{"stopReason": "end_turn", "usage": object{"inputTokens": InputTokens, "outputTokens": OutputTokens}}
	directives := script.Parse(prompt)
	if len(directives) == 0 {
		t.say("echo: " + prompt)
	}
	for _, d := range directives {
		if d.Name == "ignore-cancel" {
			ctx = context.WithoutCancel(ctx)
			continue
		}
		err := t.perform(ctx, d)
		if ctx.Err() != nil {
			t.result["stopReason"] = "cancelled"
			break
		}
		if err != nil {
			t.fail(t.request.ID, -32603, err.Error())
			return
		}
	}
	t.respond(t.request.ID, t.result)
	for _, cycle := range t.after {
		cycle()
	}
}

// remember loads the session's earlier prompts and adds this one.
func (t *turn) remember(prompt string) error {
	file := t.session.file()
	t.earlier = []string{}
	if data, err := os.ReadFile(file); err == nil {
		if err := json.Unmarshal(data, &t.earlier); err != nil {
			return err
		}
	}
	return errors.Join(
		os.MkdirAll(filepath.Dir(file), 0o700),
		os.WriteFile(file+".new", []byte(encode(append(t.earlier, prompt))), 0o600),
		os.Rename(file+".new", file),
	)
}

func (t *turn) perform(ctx context.Context, d script.Directive) error {
	first, rest := d.Cut()
	duration, _ := time.ParseDuration(first)
	switch d.Name {
	case "say":
		t.say(script.Unquote(d.Arg))
	case "think":
		t.update(object{"sessionUpdate": "agent_thought_chunk", "content": textBlock(script.Unquote(d.Arg))})
	case "split":
		for piece := range strings.SplitSeq(d.Arg, "|") {
			t.say(script.Unquote(piece))
		}
	case "chunks":
		d.Chunks(func(text string) bool {
			t.say(text)
			return ctx.Err() == nil
		})
	case "huge":
		t.say(strings.Repeat("x", d.Int()))
	case "raw":
		t.write(script.Unquote(d.Arg))
	case "stderr":
		fmt.Fprintln(os.Stderr, script.Unquote(d.Arg))
	case "env":
		value := []byte(os.Getenv(first))
		size, _ := strconv.Atoi(rest)
		for piece := range slices.Chunk(value, cmp.Or(size, len(value), 1)) {
			t.say(string(piece))
		}
	case "shell":
		t.shell(ctx, d.Arg)
	case "ask":
		t.ask(ctx, first, rest)
	case "sleep":
		select {
		case <-time.After(duration):
		case <-ctx.Done():
		}
	case "hang":
		<-ctx.Done()
	case "exit":
		os.Exit(d.Int())
	case "stop":
		t.result["stopReason"] = d.Arg
	case "error":
		return errors.New(d.Arg)
	case "usage":
		t.result["usage"] = json.RawMessage(d.Arg)
	case "later":
		t.after = append(t.after, func() { t.backgroundCycle(duration, rest) })
	case "recall":
		t.say(encode(t.earlier))
	case "session":
		t.say(encode(object{
			"pid": os.Getpid(), "id": t.session.id, "cwd": t.session.cwd, "model": t.session.model,
			"mcpServers": t.session.mcpServers, "images": t.images,
		}))
	default:
		return fmt.Errorf("unknown directive #%s", d.Name)
	}
	return nil
}

func (t *turn) shell(ctx context.Context, command string) {
	id := t.announce("execute", command)
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.WaitDelay = 100 * time.Millisecond
	output, err := cmd.CombinedOutput()
	status := "completed"
	if err != nil {
		status = "failed"
	}
	t.update(object{
		"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status,
		"content": []object{{"type": "content", "content": textBlock(string(output))}},
	})
	t.say(string(output))
}

// ask leaves the title and kind out of its request, as real agents do: they are in the tool_call before it.
func (t *turn) ask(ctx context.Context, kind, title string) {
	answer := t.agent.request("session/request_permission", object{
		"sessionId": t.session.id,
		"toolCall":  object{"toolCallId": t.announce(kind, title)},
		"options": []object{
			{"optionId": "always", "name": "Always allow", "kind": "allow_always"},
			{"optionId": "allow", "name": "Allow", "kind": "allow_once"},
			{"optionId": "never", "name": "Always reject", "kind": "reject_always"},
			{"optionId": "reject", "name": "Reject", "kind": "reject_once"},
		},
	})
	select {
	case option := <-answer:
		t.say("permission: " + option)
	case <-ctx.Done():
	}
}

func (t *turn) announce(kind, title string) (toolCallID string) {
	id := "tool-" + rand.Text()
	t.update(object{"sessionUpdate": "tool_call", "toolCallId": id, "kind": kind, "title": title, "status": "pending", "rawInput": object{"command": title}})
	return id
}

// backgroundCycle ends as Claude Code's do.
func (t *turn) backgroundCycle(delay time.Duration, text string) {
	time.Sleep(delay)
	t.say(text)
	t.update(object{"sessionUpdate": "usage_update", "used": 1, "size": 1, "_meta": object{"_claude/origin": object{"kind": "task-notification"}}})
}

func (t *turn) say(text string) {
	t.update(object{"sessionUpdate": "agent_message_chunk", "content": textBlock(text)})
}

func (t *turn) update(update object) {
	t.send(object{"method": "session/update", "params": object{"sessionId": t.session.id, "update": update}})
}

func textBlock(text string) object { return object{"type": "text", "text": text} }
