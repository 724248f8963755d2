package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fountain/client"
	"fountain/internal/acp"
)

// contentBlock is one part of an editor's prompt.
type contentBlock struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Data     string `json:"data"`
	MimeType string `json:"mimeType"`
	URI      string `json:"uri"`
	Resource struct {
		URI  string  `json:"uri"`
		Text *string `json:"text"`
	} `json:"resource"`
}

// promptOf joins the blocks. A file that the editor embeds goes as text, since the sandbox cannot open it.
func promptOf(blocks []contentBlock) (prompt client.Prompt, err error) {
	var texts []string
	for _, block := range blocks {
		switch {
		case block.Type == "text":
			texts = append(texts, block.Text)
		case block.Type == "image":
			prompt.Images = append(prompt.Images, client.Image{Data: block.Data, MediaType: block.MimeType})
		case block.Type == "resource_link":
			texts = append(texts, block.URI)
		case block.Type == "resource" && block.Resource.Text != nil:
			texts = append(texts, "The editor's "+block.Resource.URI+":\n<file>\n"+*block.Resource.Text+"\n</file>")
		default:
			return prompt, &rpcError{codeInvalidParams, "A prompt may hold text, images and text files, but not this " + block.Type + "."}
		}
	}
	prompt.Prompt, prompt.Queue = strings.Join(texts, "\n"), true
	return prompt, nil
}

func (b *bridge) prompt(ctx context.Context, c *client.Client, p params) (object, error) {
	prompt, err := promptOf(p.Prompt)
	if err != nil {
		return nil, err
	}
	turn, err := c.Submit(context.WithoutCancel(ctx), p.SessionID, prompt)
	if err != nil {
		return nil, err
	}
	asking, stopAsking := context.WithCancel(ctx)
	defer stopAsking()
	_, err = c.Wait(ctx, p.SessionID, turn, func(event client.Event) {
		b.forward(p.SessionID, event)
		for _, block := range event.Blocks {
			if block.Kind == "permission_request" {
				go b.askPermission(asking, c, p.SessionID, event, block)
			}
		}
	})
	failure, failed := errors.AsType[*client.TurnError](err)
	switch {
	case err == nil:
		return object{"stopReason": "end_turn"}, nil
	case errors.Is(context.Cause(ctx), errCancelled):
		return object{"stopReason": "cancelled"}, c.CancelTurn(context.WithoutCancel(ctx), p.SessionID, turn)
	case failed && failure.State != client.TurnFailed:
		return object{"stopReason": "cancelled"}, nil
	case failed && slices.Contains([]string{"max_tokens", "max_turn_requests", "refusal"}, failure.StopReason):
		return object{"stopReason": failure.StopReason}, nil
	}
	return nil, err
}

// paramsOf returns a stored line's params as the editor's session, with the call under key kept off its disk.
func paramsOf(sessionID, line, key string) (fields object) {
	decoder := json.NewDecoder(strings.NewReader(gjson.Get(line, "params").Raw))
	if decoder.UseNumber(); decoder.Decode(&fields) != nil || fields == nil {
		return nil
	}
	fields["sessionId"] = sessionID
	// An editor would open these paths on its own machine.
	if call, _ := fields[key].(object); call["locations"] != nil {
		meta, _ := call["_meta"].(object)
		if meta == nil {
			meta = object{}
		}
		meta["fountain.sandboxLocations"], call["_meta"] = call["locations"], meta
		delete(call, "locations")
	}
	return fields
}

func (b *bridge) forward(sessionID string, event client.Event) {
	if event.Stream != "acp" || gjson.Get(event.Data, "method").Str != acp.MethodUpdate {
		return
	}
	if update := paramsOf(sessionID, event.Data, "update"); update != nil {
		b.editor.send(object{"method": acp.MethodUpdate, "params": update})
	}
}

// askPermission has the editor choose. Anything but a choice is a refusal.
func (b *bridge) askPermission(ctx context.Context, c *client.Client, sessionID string, event client.Event, request client.Block) {
	result, err := b.editor.call(ctx, acp.MethodPermission, paramsOf(sessionID, event.Data, "toolCall"))
	if err != nil {
		return
	}
	var chosen, refusal string
	if outcome := gjson.GetBytes(result, "outcome"); outcome.Get("outcome").Str == "selected" {
		chosen = outcome.Get("optionId").Str
	}
	if i := slices.IndexFunc(request.Options, func(o client.PermissionOption) bool { return strings.HasPrefix(o.Kind, "reject") }); i >= 0 {
		refusal = request.Options[i].OptionID
	}
	_, err = client.Repeat(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, c.Answer(ctx, sessionID, request.RequestID, cmp.Or(chosen, refusal))
	})
	if err != nil {
		b.Log.Info("the answer was not taken", "error", err) // as when somebody else was first
	}
}

// load replays a conversation: each prompt, and what the agent made of it.
func (b *bridge) load(ctx context.Context, c *client.Client, p params) (object, error) {
	turns, err := c.Turns(ctx, p.SessionID)
	if err != nil {
		return nil, err
	}
	prompts := map[string]string{}
	for _, turn := range turns {
		prompts[turn.ID] = turn.Prompt
	}
	for query := (client.EventQuery{Streams: []string{"acp", "stage"}, Limit: 1000}); ; {
		page, err := c.Events(ctx, p.SessionID, query)
		for _, event := range page.Data {
			if said := prompts[event.TurnID]; said != "" && event.Stage == "turn" && event.State == "started" {
				b.editor.send(object{"method": acp.MethodUpdate, "params": object{
					"sessionId": p.SessionID, "update": object{"sessionUpdate": "user_message_chunk", "content": object{"type": "text", "text": said}},
				}})
			}
			b.forward(p.SessionID, event)
			query.After = event.ID
		}
		if err != nil || !page.Meta.HasMore {
			return object{}, err
		}
	}
}
