package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"fountain/client"
	"fountain/internal/conversation"
	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/schedule"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/team"
)

const oneTeammate = "/api/team/{agent_id}"

type byAgent struct {
	AgentID string `path:"agent_id"`
}

type bodyByAgent[T any] struct {
	AgentID string `path:"agent_id"`
	Body    T
}

type messageInput struct {
	AgentID string `path:"agent_id"`
	Body    client.Prompt
	Repeatable
}

type addedTeammate struct {
	Status int
	Body   client.Data[client.Teammate]
}

func (a *API) teamRoutes() {
	register(a, route{pattern: "GET /api/team", id: "listTeam", summary: "List the teammates, the last active first", access: fullKey},
		func(ctx context.Context, who caller, _ *none) (*data[[]client.Teammate], error) {
			return enveloped(a.Team.Roster(ctx, a.Store.Read(), who.UserID))
		})

	register(a, route{pattern: "POST /api/team", id: "addTeammate", summary: "Put an agent on the team, unless it is there", access: fullKey, status: http.StatusCreated, also: http.StatusOK},
		func(ctx context.Context, who caller, in *body[client.NewTeammate]) (*addedTeammate, error) {
			status := http.StatusOK
			mate, err := a.changeTeammate(ctx, who, in.Body.AgentID, func(tx *store.Tx) error {
				added, err := a.Team.Add(ctx, tx, who, in.Body)
				if added {
					status = http.StatusCreated
				}
				return err
			})
			return &addedTeammate{status, mate.Body}, err
		})

	register(a, route{pattern: "GET " + oneTeammate, id: "getTeammate", summary: "Read a teammate", access: fullKey},
		func(ctx context.Context, who caller, in *byAgent) (*data[client.Teammate], error) {
			return enveloped(a.Team.Get(ctx, a.Store.Read(), who.UserID, in.AgentID))
		})

	register(a, route{pattern: "PATCH " + oneTeammate, id: "renameTeammate", summary: "Rename a teammate", access: fullKey},
		func(ctx context.Context, who caller, in *bodyByAgent[client.TeammateName]) (*data[client.Teammate], error) {
			return a.changeTeammate(ctx, who, in.AgentID, func(tx *store.Tx) error {
				return a.Team.Rename(ctx, tx, who.UserID, in.AgentID, db.String(in.Body.Name))
			})
		})

	register(a, route{pattern: "DELETE " + oneTeammate, id: "removeTeammate", summary: "End a teammate's thread, schedules and contact", access: fullKey},
		func(ctx context.Context, who caller, in *byAgent) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return a.Team.Remove(ctx, tx, who.UserID, in.AgentID) })
		})

	register(a, route{
		pattern: "POST " + oneTeammate + "/messages", id: "messageTeammate", summary: "Start a turn in a teammate's thread",
		access: fullKey, status: http.StatusAccepted, maxBody: conversation.MaxRequestBytes,
	}, func(ctx context.Context, who caller, in *messageInput) (*body[client.TeamMessage], error) {
		input, err := conversation.ParsePrompt(in.Body)
		if err != nil {
			return nil, err
		}
		return bare(writeOnce(ctx, a, who, in.Repeatable, in, func(tx *store.Tx) (client.TeamMessage, error) {
			return a.Team.Message(ctx, tx, who.UserID, in.AgentID, input)
		}))
	})

	register(a, route{pattern: "GET " + oneTeammate + "/conversations", id: "listThreads", summary: "List a teammate's threads, newest first", access: fullKey},
		func(ctx context.Context, who caller, in *byAgent) (*data[[]client.Thread], error) {
			return enveloped(a.Team.Threads(ctx, a.Store.Read(), who.UserID, in.AgentID))
		})

	register(a, route{pattern: "POST " + oneTeammate + "/conversations", id: "startTeammateOver", summary: "Give a teammate a new thread on the same machine", access: fullKey, status: http.StatusCreated},
		func(ctx context.Context, who caller, in *byAgent) (*data[client.Teammate], error) {
			return a.changeTeammate(ctx, who, in.AgentID, func(tx *store.Tx) error { return a.Team.StartOver(ctx, tx, who.UserID, in.AgentID) })
		})

	register(a, route{pattern: "GET /api/team/stream", id: "streamTeam", summary: "Follow every teammate", access: fullKey, produces: eventStream},
		func(ctx context.Context, who caller, in *StreamChoice) (*huma.StreamResponse, error) {
			return a.tenantStream(ctx, who, in, feed{signals: []string{team.Changed, schedule.Changed}, label: a.teamLabels(who)})
		})
}

// changeTeammate answers with the teammate as a change leaves it.
func (a *API) changeTeammate(ctx context.Context, who caller, agentID string, change func(*store.Tx) error) (*data[client.Teammate], error) {
	return enveloped(write(ctx, a, who.UserID, func(tx *store.Tx) (client.Teammate, error) {
		if err := change(tx); err != nil {
			return client.Teammate{}, err
		}
		return a.Team.Get(ctx, tx.Queries, who.UserID, agentID)
	}))
}

// teamLabels looks each conversation up once, since none joins the team after it is made.
func (a *API) teamLabels(who caller) func(context.Context, *eventlog.Event) (string, error) {
	const mostKnown = 10_000
	known := map[string]string{}
	return func(ctx context.Context, event *eventlog.Event) (string, error) {
		label, ok := known[event.ConversationID]
		if ok {
			return label, nil
		}
		c, err := conversation.Get(ctx, a.Store.Read(), who, event.ConversationID)
		if err != nil && !fault.Is(err, fault.NotFound) {
			return "", err
		}
		if team.IsThread(c) {
			label = `"conversation_id":"` + c.ID + `","agent_id":"` + *c.AgentID + `"`
		}
		if len(known) >= mostKnown {
			clear(known)
		}
		known[event.ConversationID] = label
		return label, nil
	}
}
