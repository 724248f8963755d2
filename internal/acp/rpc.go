// Package acp is the client's side of the Agent Client Protocol: it writes the
// requests, decodes an adapter's output, and parses stored lines into blocks.
//
// It holds no connection and draws no ids. The caller names each request and
// stores the decoder's state, so a new server can carry on an old exchange.
package acp

import (
	"encoding/json"
	"fmt"
)

// Methods that the server calls or answers.
const (
	MethodInitialize = "initialize"
	MethodNewSession = "session/new"
	MethodResume     = "session/resume"
	MethodLoad       = "session/load"
	MethodSetOption  = "session/set_config_option"
	MethodSetModel   = "session/set_model"
	MethodSetMode    = "session/set_mode"
	MethodPrompt     = "session/prompt"
	MethodCancel     = "session/cancel"
	MethodSteer      = "_session/steering"
	MethodUpdate     = "session/update"
	MethodPermission = "session/request_permission"
)

// JSON-RPC error codes with a meaning for the server.
const (
	CodeAuthRequired   = -32000
	CodeInvalidRequest = -32600
	codeMethodNotFound = -32601
)

type object = map[string]any

func line(message object) []byte {
	message["jsonrpc"] = "2.0"
	encoded, err := json.Marshal(message)
	if err != nil {
		panic(fmt.Sprintf("acp: encode a message: %v", err)) // every caller passes plain values and valid JSON
	}
	return append(encoded, '\n')
}

func request(id, method string, params object) []byte {
	return line(object{"id": id, "method": method, "params": params})
}

// Image is a picture in a prompt.
type Image struct {
	MediaType string
	Data      []byte
}

// Prompt starts a turn; the response with this id ends it.
func Prompt(id, sessionID, text string, images []Image) []byte {
	var content []object
	if text != "" {
		content = append(content, object{"type": "text", "text": text})
	}
	for _, image := range images {
		content = append(content, object{"type": "image", "mimeType": image.MediaType, "data": image.Data})
	}
	return request(id, MethodPrompt, object{"sessionId": sessionID, "prompt": content})
}

// Steer hands text to the running turn. An agent that has none does not start one.
func Steer(id, sessionID, text string) []byte {
	return request(id, MethodSteer, object{
		"sessionId": sessionID, "prompt": []object{{"type": "text", "text": text}},
		"_meta": object{"steering": object{"idleBehavior": "promptRequired"}},
	})
}

// Cancel asks the agent to stop its turn.
func Cancel(sessionID string) []byte {
	return line(object{"method": MethodCancel, "params": object{"sessionId": sessionID}})
}

// Answer replies to a permission request. Without an option, it says that the
// request was cancelled.
func Answer(rawID, optionID string) []byte {
	outcome := object{"outcome": "cancelled"}
	if optionID != "" {
		outcome = object{"outcome": "selected", "optionId": optionID}
	}
	return line(object{"id": json.RawMessage(rawID), "result": object{"outcome": outcome}})
}

// Decline replies to a request that the server does not serve.
func Decline(rawID string) []byte {
	return line(object{"id": json.RawMessage(rawID), "error": object{"code": codeMethodNotFound, "message": "Method not found"}})
}

// update builds a notification as an agent would have sent it.
func update(sessionID string, fields object) string {
	return string(line(object{"method": MethodUpdate, "params": object{"sessionId": sessionID, "update": fields}}))
}
