package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"fountain/client"
	"fountain/internal/conversation"
	"fountain/internal/store"
)

type launchInput struct {
	Parent         string `header:"X-Fountain-Parent-Conversation-Id" doc:"Records the new conversation as a child of this one."`
	ManagoatParent string `header:"X-Managoat-Parent-Conversation-Id" doc:"The same."`
	AoDParent      string `header:"X-AoD-Parent-Conversation-Id" doc:"The same."`
	Body           client.Launch
}

type launchOutput struct {
	Status int
	Body   client.Launched
}

type conversationFilter struct {
	AgentID   string `query:"agent_id"`
	ChannelID string `query:"channel_id"`
	Status    string `query:"status" doc:"A comma list."`
	RootsOnly bool   `query:"roots_only" doc:"Leaves out the conversations that agents started."`
}

// commaList splits a query value, forgiving spaces and stray commas.
func commaList(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == ',' || c == ' ' })
}

func (a *API) conversationRoutes() {
	const one = "/api/conversations/{id}"

	register(a, route{
		pattern: "POST /api/conversations", id: "createConversation", summary: "Start a conversation, or resume the one on a channel",
		access: anyKey, status: http.StatusCreated, also: http.StatusOK, maxBody: conversation.MaxRequestBytes,
	}, a.launch)

	register(a, route{pattern: "GET /api/conversations", id: "listConversations", summary: "List conversations, the last updated first", access: fullKey},
		func(ctx context.Context, who caller, in *conversationFilter) (*data[[]client.Conversation], error) {
			return enveloped(conversation.List(ctx, a.Store.Read(), who.UserID, client.ConversationFilter{
				AgentID: in.AgentID, ChannelID: in.ChannelID, Statuses: commaList(in.Status), RootsOnly: in.RootsOnly,
			}))
		})

	register(a, route{pattern: "GET " + one, id: "getConversation", summary: "Read a conversation", access: anyKey},
		func(ctx context.Context, who caller, in *byID) (*data[client.Conversation], error) {
			return enveloped(conversation.Show(ctx, a.Store.Read(), who, in.ID))
		})

	register(a, route{pattern: "GET " + one + "/tree", id: "getConversationTree", summary: "List the conversations in its spawn tree", access: anyKey},
		func(ctx context.Context, who caller, in *byID) (*data[[]client.TreeNode], error) {
			return enveloped(conversation.Tree(ctx, a.Store.Read(), who, in.ID))
		})

	action := func(r route, act func(*conversation.Engine, context.Context, *store.Tx, caller, string) error) {
		register(a, r, func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return act(a.Engine, ctx, tx, who, in.ID) })
		})
	}
	action(route{pattern: "POST " + one + "/interrupt", id: "interruptConversation", summary: "Stop its turn", access: anyKey}, (*conversation.Engine).Interrupt)
	action(route{pattern: "POST " + one + "/terminate", id: "terminateConversation", summary: "End it, keeping its transcript", access: anyKey}, (*conversation.Engine).Terminate)
	action(route{pattern: "POST " + one + "/read", id: "markConversationRead", summary: "Clear its unread mark", access: fullKey}, (*conversation.Engine).MarkRead)
	action(route{pattern: "DELETE " + one, id: "deleteConversation", summary: "End it and delete its transcript", access: anyKey}, (*conversation.Engine).Delete)
}

func (a *API) launch(ctx context.Context, who caller, in *launchInput) (*launchOutput, error) {
	input, err := conversation.ParseInput(in.Body.Prompt, in.Body.Images)
	if err != nil {
		return nil, err
	}
	launch := conversation.Launch{Launch: in.Body, Input: input, ParentID: cmp.Or(in.ManagoatParent, in.Parent, in.AoDParent)}
	launched, err := write(ctx, a, who.UserID, func(tx *store.Tx) (client.Launched, error) { return a.Engine.Launch(ctx, tx, who, launch) })
	if launched.Meta.Resumed {
		return &launchOutput{http.StatusOK, launched}, err
	}
	return &launchOutput{http.StatusCreated, launched}, err
}
