package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/conversation"
	"fountain/internal/fault"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/toolset"
)

const toolsName = "fountain-team"

type object = map[string]any

// member is a teammate that is calling a tool.
type member struct {
	*Service
	who    account.Principal
	thread db.Conversation
}

// OwnThread returns the thread whose token who is, if that is id.
func OwnThread(ctx context.Context, q *db.Queries, who account.Principal, id string) (db.Conversation, error) {
	c, err := conversation.Get(ctx, q, who, id)
	if err == nil && (who.ConversationID != id || !IsThread(c)) {
		err = fault.New(fault.NotFound, "not_found", "These tools are for a teammate's own conversation, with its own token.")
	}
	return c, err
}

// Tools returns the team's tools for a conversation.
func (s *Service) Tools(ctx context.Context, who account.Principal, id string) (toolset.Set, error) {
	thread, err := OwnThread(ctx, s.Store.Read(), who, id)
	if err != nil {
		return toolset.Set{}, err
	}
	m, tools := member{s, who, thread}, toolset.New(ctx, s.Logger, toolsName, "")
	toolset.Add(tools, "list_teammates", "Lists everyone on your team, with what each is for and whether each is free. Start here.", m.list)
	toolset.Add(tools, "get_teammate", `Finds one teammate by name, role or keyword, such as "the engineer".`, m.get)
	toolset.Add(tools, "send_to_teammate", "Sends a teammate a message, which starts a turn of theirs. They see none of your conversation or files, "+
		"so say all that they need. Then call wait_for_teammate.", m.send)
	toolset.Add(tools, "wait_for_teammate", "Waits for a teammate's turn to end, and returns their reply. If it times out or the connection is lost, call it again. "+
		"Do not end your own turn to wait: nobody would pick the reply up.", m.wait)
	toolset.Add(tools, "read_teammate", "Returns a teammate's recent prompts and replies, the newest last.", m.read)
	return tools, nil
}

func (m member) describe(mates ...client.Teammate) []object {
	described := make([]object, len(mates))
	for i, mate := range mates {
		described[i] = object{
			"name": mate.Name, "agent_id": mate.AgentID, "agent_name": mate.Agent.Name, "about": mate.Agent.Description,
			"runtime": mate.Agent.Runtime, "model": mate.Agent.Model, "presence": mate.Presence.State,
			"conversation_id": mate.Conversation.ID, "is_you": mate.AgentID == *m.thread.AgentID,
		}
	}
	return described
}

func describeTurn(turn db.Turn) object {
	shown := conversation.ShowTurn(turn)
	described := object{"turn": shown.TurnNumber, "status": turn.Status, "at": shown.InsertedAt, "prompt": start(turn.Prompt, 2000), "reply": start(db.String(turn.Reply), 6000)}
	if turn.Failure != nil {
		described["failure"] = turn.Failure
	}
	if len(described["reply"].(string)) < len(db.String(turn.Reply)) {
		described["reply_truncated"] = true
	}
	return described
}

func (m member) list(ctx context.Context, _ struct{}) (any, error) {
	mates, err := m.Roster(ctx, m.Store.Read(), m.who.UserID)
	return m.describe(mates...), err
}

func (m member) candidates(ctx context.Context, query string) ([]client.Teammate, error) {
	mates, err := m.Roster(ctx, m.Store.Read(), m.who.UserID)
	if mates = resolve(mates, start(query, 500)); err == nil && len(mates) == 0 {
		err = toolset.Refuse("No teammate matches %.100q. Call list_teammates.", query)
	}
	return mates, err
}

func (m member) find(ctx context.Context, query string) (client.Teammate, error) {
	mates, err := m.candidates(ctx, query)
	if err != nil {
		return client.Teammate{}, err
	}
	if len(mates) > 1 {
		err = toolset.Refuse("%.100q is ambiguous: it could be %s (%s) or %s (%s). Use an agent_id.", query, mates[0].Name, mates[0].AgentID, mates[1].Name, mates[1].AgentID)
	}
	return mates[0], err
}

// findOther is find, for what one cannot do to oneself.
func (m member) findOther(ctx context.Context, query string) (client.Teammate, error) {
	mate, err := m.find(ctx, query)
	if err == nil && mate.AgentID == *m.thread.AgentID {
		err = toolset.Refuse("%s is you. Name another teammate.", mate.Name)
	}
	return mate, err
}

func (m member) get(ctx context.Context, in struct {
	Query string `json:"query" jsonschema:"A name, a role or a keyword."`
}) (any, error) {
	mates, err := m.candidates(ctx, in.Query)
	if len(mates) == 1 {
		return m.describe(mates...)[0], err
	}
	return object{"ambiguous": m.describe(mates...)}, err
}

type sendInput struct {
	Teammate string `json:"teammate" jsonschema:"Their name, role or agent_id."`
	Message  string `json:"message"`
	Queue    bool   `json:"queue,omitempty" jsonschema:"If they are busy, the message waits for its turn instead of being refused."`
}

func (m member) send(ctx context.Context, in sendInput) (any, error) {
	mate, err := m.findOther(ctx, in.Teammate)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(in.Message) == "" {
		return nil, fault.Fields{"message": {fault.Blank}}
	}
	input, err := m.compose(ctx, in)
	if err != nil {
		return nil, err
	}
	var result object
	err = m.Store.Write(ctx, m.who.UserID, func(tx *store.Tx) error {
		sent, err := m.Message(ctx, tx, m.who.UserID, mate.AgentID, input)
		if err != nil {
			return err
		}
		c, err := Current(ctx, tx.Queries, m.who.UserID, mate.AgentID)
		if err != nil {
			return err
		}
		waiting, err := conversation.Queue(ctx, tx.Queries, account.Principal{UserID: m.who.UserID}, c.ID)
		turn := c.TurnCount + int64(len(waiting))
		result = object{
			"sent": true, "teammate": mate.Name, "agent_id": mate.AgentID, "conversation_id": sent.ConversationID, "turn": turn,
			"hint": fmt.Sprintf("Call wait_for_teammate with since_turn %d for the reply.", turn-1),
		}
		return err
	})
	if refusal, ok := errors.AsType[*fault.Error](err); ok && (refusal.Code == "conversation_busy" || refusal.Code == "provisioning") {
		state := map[string]string{"conversation_busy": "busy with another turn", "provisioning": "still starting"}[refusal.Code]
		err = toolset.Refuse("%s is %s. Send again with queue true, or wait and try again.", mate.Name, state)
	}
	return result, err
}

// compose names the sender in front of a message, and hides the sender's secrets in it.
func (m member) compose(ctx context.Context, in sendInput) (conversation.Input, error) {
	q := m.Store.Read()
	a, err := m.Agents.Get(ctx, q, m.who.UserID, *m.thread.AgentID)
	if err == nil {
		err = m.HideAuthorsSecrets(ctx, q, m.who, &in.Message)
	}
	if err != nil {
		return conversation.Input{}, err
	}
	text := fmt.Sprintf("[Message from your teammate %q. Only your owner and your teammates can send you one.]\n\n%s", cmp.Or(db.String(m.thread.Title), a.Name), in.Message)
	return conversation.ParsePrompt(client.Prompt{Prompt: text, Queue: in.Queue})
}

func (m member) read(ctx context.Context, in struct {
	Teammate string `json:"teammate" jsonschema:"Their name, role or agent_id."`
	Limit    int64  `json:"limit,omitempty" jsonschema:"How many turns: 5 by default, and at most 20."`
}) (any, error) {
	mate, err := m.find(ctx, in.Teammate)
	if err != nil {
		return nil, err
	}
	limit := min(max(1, cmp.Or(in.Limit, 5)), 20)
	turns, err := m.turnsAfter(ctx, mate, mate.Conversation.TurnCount-limit, limit)
	described := make([]object, len(turns))
	for i, turn := range turns {
		described[i] = describeTurn(turn)
	}
	return object{"teammate": mate.Name, "conversation_id": mate.Conversation.ID, "presence": mate.Presence.State, "turns": described}, err
}

func (m member) turnsAfter(ctx context.Context, mate client.Teammate, number, most int64) ([]db.Turn, error) {
	return m.Store.Read().ListTurnsAfter(ctx, db.ListTurnsAfterParams{UserID: m.who.UserID, ConversationID: mate.Conversation.ID, TurnNumber: &number, Most: most})
}
