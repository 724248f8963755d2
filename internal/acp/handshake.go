package acp

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"
)

// Handshake takes a new adapter from `initialize` to a session that can be
// prompted. It is plain data, to be stored between steps. Each request's id is
// its method, since none is sent twice.
type Handshake struct {
	Dir        string          `json:"dir"`
	MCPServers json.RawMessage `json:"mcp_servers"`
	// Model is selected over ACP, unless it is empty.
	Model string `json:"model,omitempty"`
	// Mode is selected likewise. A resumed session would keep the one it had.
	Mode string `json:"mode,omitempty"`
	// Meta goes with the request that opens the session.
	Meta json.RawMessage `json:"meta,omitempty"`
	// SessionID is the session to resume, if any, and later the open one.
	SessionID string `json:"session_id,omitempty"`
	// Forgot reports that the agent no longer knew the session to resume.
	Forgot bool `json:"forgot,omitempty"`
	// Waiting is the request that is outstanding; empty once the session is open.
	Waiting string `json:"waiting,omitempty"`
	// Reopen is the method by which this agent resumes a session.
	Reopen string `json:"reopen,omitempty"`
	// Steers reports that the agent takes text in mid-turn.
	Steers bool `json:"steers,omitempty"`
}

// ErrModelRefused marks an agent's refusal of the chosen model.
var ErrModelRefused = errors.New("the agent refused the model")

// Begin returns the first request. meta extends the client's capabilities.
func (h *Handshake) Begin(meta json.RawMessage) []byte {
	capabilities := object{"fs": object{"readTextFile": false, "writeTextFile": false}, "terminal": false}
	if len(meta) > 0 {
		capabilities["_meta"] = meta
	}
	return h.send(MethodInitialize, object{
		"protocolVersion":    1,
		"clientCapabilities": capabilities,
		"clientInfo":         object{"name": "fountain", "version": "1"},
	})
}

// Replaying reports whether updates are now the agent's replay of its history.
func (h *Handshake) Replaying() bool { return h.Waiting == MethodLoad }

// Next takes the response to the outstanding request and returns the next
// request, or nil when the session is open.
func (h *Handshake) Next(response Response) ([]byte, error) {
	method := h.Waiting
	h.Waiting = ""
	if response.Failed {
		return h.recover(method, response)
	}
	result := gjson.Parse(response.Result)
	switch method {
	case MethodInitialize:
		h.Steers = result.Get("_meta.steering.supported").Bool()
		switch capabilities := result.Get("agentCapabilities"); {
		case capabilities.Get("sessionCapabilities.resume").IsObject():
			h.Reopen = MethodResume
		case capabilities.Get("loadSession").Bool():
			h.Reopen = MethodLoad
		}
		return h.open(), nil
	case MethodNewSession:
		const longestID = 512
		id := result.Get("sessionId")
		if id.Type != gjson.String || id.Str == "" || len(id.Str) > longestID {
			return nil, errors.New("the agent opened a session without a usable sessionId")
		}
		h.SessionID = id.Str
		return h.configure(result), nil
	case MethodResume, MethodLoad:
		return h.configure(result), nil
	case MethodSetOption, MethodSetModel:
		return h.selectMode(), nil
	}
	return nil, nil
}

func (h *Handshake) recover(method string, response Response) ([]byte, error) {
	switch method {
	case MethodResume, MethodLoad:
		// These two mean that the session exists but cannot be opened now.
		if response.Code != CodeAuthRequired && response.Code != CodeInvalidRequest {
			h.Reopen = ""
			return h.open(), nil
		}
	case MethodSetOption, MethodSetModel:
		return nil, fmt.Errorf("%w %s: %s", ErrModelRefused, h.Model, response.Message)
	}
	return nil, fmt.Errorf("the agent refused %s: %s", method, response.Message)
}

func (h *Handshake) open() []byte {
	params := object{"cwd": h.Dir, "mcpServers": h.MCPServers}
	if len(h.Meta) > 0 {
		params["_meta"] = h.Meta
	}
	if h.SessionID != "" && h.Reopen != "" {
		params["sessionId"] = h.SessionID
		return h.send(h.Reopen, params)
	}
	h.Forgot, h.SessionID = h.SessionID != "", ""
	return h.send(MethodNewSession, params)
}

// configure selects the model and then the mode, where the open session has others.
func (h *Handshake) configure(session gjson.Result) []byte {
	if session.Get("modes.currentModeId").Str == h.Mode {
		h.Mode = ""
	}
	option := session.Get(`configOptions.#(id=="model")`)
	switch {
	case h.Model == "" || option.Get("currentValue").Str == h.Model:
		return h.selectMode()
	case option.Exists():
		return h.send(MethodSetOption, object{"sessionId": h.SessionID, "configId": "model", "value": h.Model})
	default:
		return h.send(MethodSetModel, object{"sessionId": h.SessionID, "modelId": h.Model})
	}
}

func (h *Handshake) selectMode() []byte {
	if h.Mode == "" {
		return nil
	}
	return h.send(MethodSetMode, object{"sessionId": h.SessionID, "modeId": h.Mode})
}

func (h *Handshake) send(method string, params object) []byte {
	h.Waiting = method
	return request(method, method, params)
}
