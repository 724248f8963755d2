package bridge

import (
	"context"
	"encoding/json"
	"io"
	"strconv"
	"sync"
)

// JSON-RPC's error codes, and ACP's.
const (
	codeParse         = -32700
	codeNoMethod      = -32601
	codeInvalidParams = -32602
	codeInternal      = -32603
	codeAuthRequired  = -32000
	codeNotFound      = -32002
)

type object = map[string]any

// message is a request, a notification or a response.
type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string { return e.Message }

// peer writes to the editor, and hands its responses to those who asked.
type peer struct {
	writing sync.Mutex
	out     io.Writer

	mu      sync.Mutex
	lastID  int
	waiting map[string]chan json.RawMessage
}

func (p *peer) send(fields object) {
	fields["jsonrpc"] = "2.0"
	p.writing.Lock()
	defer p.writing.Unlock()
	_ = json.NewEncoder(p.out).Encode(fields) // an editor that has gone closes stdin too
}

// call returns the editor's result, which is nil if it answered with an error.
func (p *peer) call(ctx context.Context, method string, params any) (json.RawMessage, error) {
	answer := make(chan json.RawMessage, 1)
	p.mu.Lock()
	p.lastID++
	id := p.lastID
	p.waiting[strconv.Itoa(id)] = answer
	p.mu.Unlock()
	defer p.deliver(message{ID: json.RawMessage(strconv.Itoa(id))}) // forgets a call that was given up
	p.send(object{"id": id, "method": method, "params": params})
	select {
	case result := <-answer:
		return result, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *peer) deliver(response message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if answer := p.waiting[string(response.ID)]; answer != nil {
		delete(p.waiting, string(response.ID))
		answer <- response.Result
	}
}
