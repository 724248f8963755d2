package api

import (
	"context"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"fountain/client"
	"fountain/internal/account"
	"fountain/internal/conversation"
	"fountain/internal/fault"
	"fountain/internal/store"
)

type byTurn struct {
	ID     string `path:"id"`
	TurnID string `path:"turn_id"`
}

type byTurnImage struct {
	ID       string `path:"id"`
	TurnID   string `path:"turn_id"`
	Position string `path:"position" doc:"Counting from zero."`
}

type answerInput struct {
	ID        string `path:"id"`
	RequestID string `path:"request_id"`
	Body      *client.PermissionAnswer
}

type answered struct {
	OK bool `json:"ok"`
}

func (a *API) turnRoutes() {
	const one = "/api/conversations/{id}"

	register(a, route{
		pattern: "POST " + one + "/prompts", id: "promptConversation", summary: "Start its next turn",
		access: anyKey, embed: account.GrantPrompt, maxBody: conversation.MaxRequestBytes,
	},
		func(ctx context.Context, who caller, in *repeatableByID[client.Prompt]) (*body[client.Accepted], error) {
			input, err := conversation.ParsePrompt(in.Body)
			if err != nil {
				return nil, err
			}
			return bare(writeOnce(ctx, a, who, in.Repeatable, in, func(tx *store.Tx) (client.Accepted, error) { return a.Engine.Prompt(ctx, tx, who, in.ID, input) }))
		})

	register(a, route{pattern: "GET " + one + "/queue", id: "listQueue", summary: "List the prompts that wait for their turn", access: anyKey, embed: account.GrantRead},
		func(ctx context.Context, who caller, in *byID) (*data[[]client.Turn], error) {
			return enveloped(conversation.Queue(ctx, a.Store.Read(), who, in.ID))
		})

	register(a, route{pattern: "DELETE " + one + "/queue/{turn_id}", id: "withdrawPrompt", summary: "Withdraw a prompt that waits", access: anyKey, embed: account.GrantPrompt},
		func(ctx context.Context, who caller, in *byTurn) (*none, error) {
			return writeOnly(ctx, a, who.UserID, func(tx *store.Tx) error { return a.Engine.Withdraw(ctx, tx, who, in.ID, in.TurnID) })
		})

	register(a, route{pattern: "GET " + one + "/turns", id: "listTurns", summary: "List the turns that have started", access: anyKey, embed: account.GrantRead},
		func(ctx context.Context, who caller, in *byID) (*data[[]client.Turn], error) {
			return enveloped(conversation.Turns(ctx, a.Store.Read(), who, in.ID))
		})

	register(a, route{pattern: "GET " + one + "/turns/{turn_id}", id: "getTurn", summary: "Read a turn, started or not; the id latest names the newest", access: anyKey, embed: account.GrantRead},
		func(ctx context.Context, who caller, in *byTurn) (*data[client.Turn], error) {
			return enveloped(conversation.Turn(ctx, a.Store.Read(), who, in.ID, in.TurnID))
		})

	register(a, route{pattern: "GET " + one + "/turns/{turn_id}/images/{position}", id: "getTurnImage", summary: "Read an image of a turn's prompt", access: anyKey, embed: account.GrantRead, produces: "image/*"},
		func(ctx context.Context, who caller, in *byTurnImage) (*huma.StreamResponse, error) {
			position, err := strconv.ParseInt(in.Position, 10, 64)
			if err != nil {
				return nil, fault.Missing("image")
			}
			mediaType, image, err := conversation.Image(ctx, a.Store.Read(), who, in.ID, in.TurnID, position)
			if err != nil {
				return nil, err
			}
			return servedImage(mediaType, image)
		})

	// Open to a sandbox's token only so that it gets the refusal that clients know.
	register(a, route{pattern: "POST " + one + "/requests/{request_id}", id: "answerPermissionRequest", summary: "Answer a permission request", access: anyKey},
		func(ctx context.Context, who caller, in *answerInput) (*body[answered], error) {
			var answer client.PermissionAnswer
			if in.Body != nil {
				answer = *in.Body
			}
			return bare(write(ctx, a, who.UserID, func(tx *store.Tx) (answered, error) {
				return answered{true}, a.Engine.Answer(ctx, tx, who, in.ID, in.RequestID, answer.OptionID)
			}))
		})
}

// servedImage answers with a user's image, which a browser may show but never run.
func servedImage(mediaType string, image []byte) (*huma.StreamResponse, error) {
	return streamed(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
		w.Header().Set("Content-Length", strconv.Itoa(len(image)))
		_, _ = w.Write(image) // a failure means that the client has gone
	})
}
