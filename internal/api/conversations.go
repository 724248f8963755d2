package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/conversation"
	"fountain/internal/store"
)

type launchInput struct {
	Parent         string `header:"X-Fountain-Parent-Conversation-Id" doc:"Records the new conversation as a child of this one."`
	ManagoatParent string `header:"X-Managoat-Parent-Conversation-Id" doc:"The same."`
	AoDParent      string `header:"X-AoD-Parent-Conversation-Id" doc:"The same."`
	Body           client.Launch
	Repeatable
}

type launchOutput struct {
	Status int
	Body   client.Launched
}

type conversationFilter struct {
	AgentID   string   `query:"agent_id"`
	ChannelID string   `query:"channel_id"`
	Status    string   `query:"status" doc:"A comma list."`
	RootsOnly bool     `query:"roots_only" doc:"Leaves out the conversations that agents started."`
	Labels    []string `query:"label,explode" doc:"key:value. Repeat it to require several."`
	Limit     int      `query:"limit" minimum:"0" doc:"At most 500. Without it, the whole list."`
	Cursor    string   `query:"cursor" doc:"The next_cursor of the page before."`
}

type terminateInput struct {
	ID   string `path:"id"`
	Tree bool   `query:"tree" doc:"Ends its descendants too."`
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
		func(ctx context.Context, who caller, in *conversationFilter) (*body[client.ConversationPage], error) {
			return bare(a.Engine.List(ctx, a.Store.Read(), who.UserID, client.ConversationFilter{
				AgentID: in.AgentID, ChannelID: in.ChannelID, Statuses: commaList(in.Status), RootsOnly: in.RootsOnly,
				Labels: in.Labels, Limit: in.Limit, Cursor: in.Cursor,
			}))
		})

	register(a, route{pattern: "GET " + one, id: "getConversation", summary: "Read a conversation", access: anyKey, embed: account.GrantRead},
		func(ctx context.Context, who caller, in *byID) (*data[client.Conversation], error) {
			return enveloped(a.Engine.Show(ctx, a.Store.Read(), who, in.ID))
		})

	register(a, route{pattern: "GET " + one + "/tree", id: "getConversationTree", summary: "List the conversations in its spawn tree", access: anyKey},
		func(ctx context.Context, who caller, in *byID) (*data[[]client.TreeNode], error) {
			return enveloped(conversation.Tree(ctx, a.Store.Read(), who, in.ID))
		})

	register(a, route{pattern: "GET " + one + "/budgets", id: "listConversationBudgets", summary: "List the budgets that bind it, with their use", access: anyKey},
		func(ctx context.Context, who caller, in *byID) (*data[[]client.BudgetUse], error) {
			return enveloped(conversation.Budgets(ctx, a.Store.Read(), who, in.ID))
		})

	register(a, route{pattern: "PATCH " + one + "/labels", id: "labelConversation", summary: "Change its labels", access: fullKey},
		func(ctx context.Context, who caller, in *bodyByID[client.LabelChange]) (*data[client.Conversation], error) {
			return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (client.Conversation, error) {
				if err := a.Engine.Relabel(ctx, tx, who, in.ID, in.Body); err != nil {
					return client.Conversation{}, err
				}
				return a.Engine.Show(ctx, tx.Queries, who, in.ID)
			}))
		})

	register(a, route{
		pattern: "POST " + one + "/fork", id: "forkConversation", summary: "Start a conversation from a copy of this one",
		access: fullKey, status: http.StatusCreated, maxBody: conversation.MaxRequestBytes,
	}, a.fork)

	register(a, route{pattern: "POST " + one + "/terminate", id: "terminateConversation", summary: "End it, keeping its transcript", access: anyKey},
		func(ctx context.Context, who caller, in *terminateInput) (*none, error) {
			terminate := a.Engine.Terminate
			if in.Tree {
				terminate = a.Engine.TerminateTree
			}
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return terminate(ctx, tx, who, in.ID) })
		})

	action := func(r route, act func(*conversation.Engine, context.Context, *store.Tx, caller, string) error) {
		register(a, r, func(ctx context.Context, who caller, in *byID) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return act(a.Engine, ctx, tx, who, in.ID) })
		})
	}
	action(route{pattern: "POST " + one + "/interrupt", id: "interruptConversation", summary: "Stop its turn", access: anyKey, embed: account.GrantPrompt}, (*conversation.Engine).Interrupt)
	action(route{pattern: "POST " + one + "/read", id: "markConversationRead", summary: "Clear its unread mark", access: fullKey}, (*conversation.Engine).MarkRead)
	action(route{pattern: "DELETE " + one, id: "deleteConversation", summary: "End it and delete its transcript", access: anyKey}, (*conversation.Engine).Delete)
}

func (a *API) launch(ctx context.Context, who caller, in *launchInput) (*launchOutput, error) {
	input, err := conversation.ParseInput(in.Body.Prompt, in.Body.Images)
	if err != nil {
		return nil, err
	}
	launch := conversation.Launch{Launch: in.Body, Input: input, ParentID: cmp.Or(in.ManagoatParent, in.Parent, in.AoDParent)}
	launched, err := writeOnce(ctx, a, who, in.Repeatable, in, func(tx *store.Tx) (client.Launched, error) { return a.Engine.Launch(ctx, tx, who, launch) })
	if launched.Meta.Resumed {
		return &launchOutput{http.StatusOK, launched}, err
	}
	return &launchOutput{http.StatusCreated, launched}, err
}

func (a *API) fork(ctx context.Context, who caller, in *repeatableByID[*client.Fork]) (*body[client.Launched], error) {
	fork := cmp.Or(in.Body, &client.Fork{})
	input, err := conversation.ParsePrompt(client.Prompt{Prompt: fork.Prompt, Images: fork.Images, Queue: fork.Queue})
	if err != nil {
		return nil, err
	}
	return bare(writeOnce(ctx, a, who, in.Repeatable, in, func(tx *store.Tx) (client.Launched, error) {
		return a.Engine.Fork(ctx, tx, who, in.ID, fork.Title, input)
	}))
}
