package client

import (
	"context"
	"net/http"
)

// Budget bounds a conversation together with all that descend from it. Zero is no limit.
type Budget struct {
	Tokens        int64 `json:"tokens,omitempty" doc:"Input and output tokens, apart from cached input."`
	Seconds       int64 `json:"seconds,omitempty" doc:"The time of all turns, added up."`
	Conversations int64 `json:"conversations,omitempty" doc:"Counting the one that has the budget."`
}

// BudgetUse is a budget and how much of it is gone.
type BudgetUse struct {
	ConversationID string  `json:"conversation_id" doc:"The conversation that was given the budget."`
	Limit          Budget  `json:"limit"`
	Used           Budget  `json:"used"`
	Exhausted      *string `json:"exhausted" doc:"The limit that was reached: tokens, seconds or conversations."`
}

// Budgets lists the budgets that bind a conversation: its ancestors' and its own.
func (c *Client) Budgets(ctx context.Context, id string) ([]BudgetUse, error) {
	return data[[]BudgetUse](ctx, c, http.MethodGet, apiPath("conversations", id, "budgets"), nil)
}
