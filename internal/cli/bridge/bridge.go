// Package bridge is an ACP agent on stdio whose sessions are Fountain
// conversations. A session's id is its conversation's. The agent works in its
// sandbox, so the editor's directory and MCP servers are not used.
package bridge

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"sync"

	"fountain/client"
	"fountain/internal/acp"
)

const loginMethod = "fountain-cli-login"

// Options says what new sessions run, and where.
type Options struct {
	// Connect is called for each request, so that a sign-in takes effect at once.
	Connect func(context.Context) (*client.Client, error)
	Run     client.RunOptions
	Version string
	Log     *slog.Logger
}

type bridge struct {
	Options
	editor *peer

	mu sync.Mutex
	// cancels stops each session's prompts.
	cancels map[string][]context.CancelCauseFunc
}

// params is the fields that the bridge reads, of any request.
type params struct {
	SessionID string         `json:"sessionId"`
	Prompt    []contentBlock `json:"prompt"`
	Meta      struct {
		ChannelID    string `json:"channelId"`
		FreshSession bool   `json:"freshSession"`
		SandboxID    string `json:"sandboxId"`
		SandboxMode  string `json:"sandboxMode"`
	} `json:"_meta"`
}

// Serve answers an editor until it closes in. Turns that are running then go on.
func Serve(ctx context.Context, in io.Reader, out io.Writer, options Options) error {
	b := &bridge{Options: options, editor: &peer{out: out, waiting: map[string]chan json.RawMessage{}}, cancels: map[string][]context.CancelCauseFunc{}}
	ended := make(chan error, 1)
	go func() {
		turns, leave := context.WithCancel(ctx)
		var handlers sync.WaitGroup
		lines := bufio.NewScanner(in)
		for lines.Buffer(nil, acp.MaxLine); lines.Scan(); {
			if len(bytes.TrimSpace(lines.Bytes())) > 0 {
				b.receive(ctx, turns, lines.Bytes(), &handlers)
			}
		}
		leave()
		handlers.Wait()
		ended <- lines.Err()
	}()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return nil
	}
}

// receive takes one message. Prompts and cancels are noted here, in the order that they came.
func (b *bridge) receive(ctx, turns context.Context, line []byte, handlers *sync.WaitGroup) {
	var m message
	var p params
	if json.Unmarshal(line, &m) != nil {
		b.editor.send(object{"id": nil, "error": &rpcError{codeParse, "This line is not a JSON-RPC message."}})
		return
	}
	b.Log.Debug("received", "method", m.Method, "id", string(m.ID))
	var malformed error
	if len(m.Params) > 0 {
		malformed = json.Unmarshal(m.Params, &p)
	}
	switch {
	case m.Method == "":
		b.editor.deliver(m)
		return
	case m.Method == acp.MethodCancel:
		if !b.cancel(p.SessionID) {
			handlers.Go(func() { b.interrupt(ctx, p.SessionID) })
		}
		return
	case m.ID == nil:
		return
	case malformed != nil:
		b.respond(m, nil, &rpcError{codeInvalidParams, malformed.Error()})
		return
	case m.Method == acp.MethodPrompt:
		ctx = b.cancellable(turns, p.SessionID)
	}
	handlers.Go(func() {
		result, err := b.handle(ctx, m.Method, p)
		b.respond(m, result, err)
	})
}

var errCancelled = errors.New("the editor cancelled the turn")

func (b *bridge) cancellable(ctx context.Context, sessionID string) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cancels[sessionID] = append(b.cancels[sessionID], cancel)
	return ctx
}

// cancel reports whether this editor has prompted the session since it last cancelled.
func (b *bridge) cancel(sessionID string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	cancels := b.cancels[sessionID]
	for _, cancel := range cancels {
		cancel(errCancelled)
	}
	delete(b.cancels, sessionID)
	return len(cancels) > 0
}

// interrupt stops a turn that began before the session was loaded.
func (b *bridge) interrupt(ctx context.Context, sessionID string) {
	c, err := b.Connect(ctx)
	if err == nil {
		err = c.Interrupt(ctx, sessionID)
	}
	if err != nil && !client.IsCode(err, "no_turn_running") {
		b.Log.Warn("could not interrupt", "error", err)
	}
}

func (b *bridge) respond(request message, result object, err error) {
	if err == nil {
		b.editor.send(object{"id": request.ID, "result": result})
		return
	}
	b.Log.Info("refused", "method", request.Method, "error", err)
	refusal := &rpcError{codeInternal, err.Error()}
	if own, ok := errors.AsType[*rpcError](err); ok {
		refusal = own
	} else if errors.Is(err, client.ErrUnauthorized) {
		refusal.Code = codeAuthRequired
	} else if errors.Is(err, client.ErrNotFound) {
		refusal.Code = codeNotFound
	}
	b.editor.send(object{"id": request.ID, "error": refusal})
}

func (b *bridge) handle(ctx context.Context, method string, p params) (object, error) {
	serve := map[string]func(context.Context, *client.Client, params) (object, error){
		"authenticate": authenticate, acp.MethodNewSession: b.newSession, acp.MethodLoad: b.load, acp.MethodPrompt: b.prompt,
	}[method]
	switch {
	case method == acp.MethodInitialize:
		return b.initialize(ctx), nil
	case method == acp.MethodSetOption:
		return object{"configOptions": []any{}}, nil // the agent's settings are Fountain's
	case serve == nil:
		return nil, &rpcError{codeNoMethod, "Fountain does not serve " + method + "."}
	}
	c, err := b.Connect(ctx)
	if err != nil {
		return nil, &rpcError{codeAuthRequired, err.Error()}
	}
	return serve(ctx, c, p)
}

func (b *bridge) initialize(ctx context.Context) object {
	methods := []object{}
	if _, err := b.Connect(ctx); err != nil {
		methods = append(methods, object{"id": loginMethod, "name": "Sign in to Fountain", "description": "Run `fountain auth login` in a terminal."})
	}
	return object{
		"protocolVersion": 1, "authMethods": methods, "agentInfo": object{"name": "fountain", "title": "Fountain", "version": b.Version},
		"agentCapabilities": object{"loadSession": true, "promptCapabilities": object{"image": true, "audio": false, "embeddedContext": true}},
	}
}

func authenticate(ctx context.Context, c *client.Client, _ params) (object, error) {
	_, err := c.Me(ctx)
	return object{}, err
}

func (b *bridge) newSession(ctx context.Context, c *client.Client, p params) (object, error) {
	run := b.Run
	if run.Agent == "" {
		return nil, &rpcError{codeInvalidParams, "Name an agent in the editor's settings: fountain acp --agent NAME."}
	}
	launch := &run.Launch
	launch.ChannelID, launch.Fresh = p.Meta.ChannelID, p.Meta.FreshSession
	launch.SandboxID, launch.SandboxMode = cmp.Or(p.Meta.SandboxID, launch.SandboxID), cmp.Or(p.Meta.SandboxMode, launch.SandboxMode)
	id, _, err := c.Start(ctx, "", run)
	return object{"sessionId": id}, err
}
