package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// Terminal is a shell in a sandbox.
type Terminal struct{ socket *websocket.Conn }

// Terminal opens a login shell, or runs command if that is not empty. Call [Terminal.Show] next.
func (c *Client) Terminal(ctx context.Context, sandboxID, command string, cols, rows int) (*Terminal, error) {
	path := withQuery(apiPath("sandboxes", sandboxID, "terminal"), "command", command, "cols", number(cols), "rows", number(rows))
	socket, resp, err := websocket.Dial(ctx, c.BaseURL+path, &websocket.DialOptions{ //nolint:bodyclose // Dial owns the body
		HTTPClient: c.HTTP, HTTPHeader: http.Header{"Authorization": {"Bearer " + c.APIKey}},
	})
	if err != nil && resp != nil && resp.StatusCode >= http.StatusMultipleChoices {
		return nil, readError(resp)
	} else if err != nil {
		return nil, err
	}
	socket.SetReadLimit(4 << 20)
	return &Terminal{socket}, nil
}

// Write types keys.
func (t *Terminal) Write(keys []byte) (int, error) {
	return len(keys), t.socket.Write(context.Background(), websocket.MessageBinary, keys)
}

// Resize tells the shell its window's size.
func (t *Terminal) Resize(ctx context.Context, cols, rows int) error {
	return wsjson.Write(ctx, t.socket, TerminalMessage{Type: "resize", Cols: uint16(cols), Rows: uint16(rows)})
}

// Show copies the screen until the shell exits or ctx ends, and closes the terminal.
func (t *Terminal) Show(ctx context.Context, screen io.Writer) (exitCode int, err error) {
	defer func() { _ = t.socket.CloseNow() }()
	for {
		kind, message, err := t.socket.Read(ctx)
		if err != nil {
			return 0, fmt.Errorf("the terminal's connection ended: %w", err)
		}
		if kind == websocket.MessageBinary {
			if _, err := screen.Write(message); err != nil {
				return 0, err
			}
			continue
		}
		var last TerminalMessage
		if err := json.Unmarshal(message, &last); err != nil || last.Type == "exit" {
			return last.ExitCode, err
		} else if last.Type == "error" {
			return 0, errors.New(last.Message)
		}
	}
}
