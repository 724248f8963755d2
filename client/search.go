package client

import (
	"context"
	"net/http"
	"time"
)

// SearchQuery is a search of an account's conversations.
type SearchQuery struct {
	Text           string `query:"q" maxLength:"1000" doc:"Words, \"quoted phrases\", -excluded ones, and or."`
	Limit          int    `query:"limit" minimum:"0" doc:"20 by default, and at most 100."`
	Offset         int    `query:"offset" minimum:"0" maximum:"10000"`
	AgentID        string `query:"agent_id"`
	ConversationID string `query:"conversation_id"`
	Since          string `query:"since" doc:"An ISO 8601 time or date, inclusive."`
	Kinds          string `query:"kinds" doc:"A comma list of title, prompt and reply."`
}

// SearchHit is a title, a prompt or a reply that matches.
type SearchHit struct {
	Kind           string    `json:"kind" enum:"title,prompt,reply"`
	ConversationID string    `json:"conversation_id"`
	AgentID        *string   `json:"agent_id"`
	TurnID         *string   `json:"turn_id"`
	TurnNumber     *int64    `json:"turn_number"`
	Snippet        string    `json:"snippet" doc:"Plain text around the match."`
	TS             time.Time `json:"ts" doc:"When the turn, or for a title the conversation, was made."`
}

// SearchPage is some of the hits, the best first.
type SearchPage struct {
	Data []SearchHit    `json:"data"`
	Meta SearchPageMeta `json:"meta"`
}

// SearchPageMeta tells how to read on.
type SearchPageMeta struct {
	Limit   int  `json:"limit"`
	Offset  int  `json:"offset"`
	HasMore bool `json:"has_more"`
}

// Search searches titles, prompts and replies.
func (c *Client) Search(ctx context.Context, q SearchQuery) (SearchPage, error) {
	path := withQuery("/api/search", "q", q.Text, "limit", number(q.Limit), "offset", number(q.Offset),
		"agent_id", q.AgentID, "conversation_id", q.ConversationID, "since", q.Since, "kinds", q.Kinds)
	return bare[SearchPage](ctx, c, http.MethodGet, path, nil)
}
