package api

import (
	"context"

	"fountain/internal/idempotency"
	"fountain/internal/store"
)

// Repeatable is the header of a request that may be sent again. It is exported
// only because huma ignores an embedded struct that is not.
type Repeatable struct {
	IdempotencyKey string `header:"Idempotency-Key" maxLength:"255" doc:"For a day, a repeat of the request with this key gets the first answer."`
}

// repeatableByID is an input with an {id}, a body and an Idempotency-Key.
type repeatableByID[T any] struct {
	ID   string `path:"id"`
	Body T
	Repeatable
}

// writeOnce is write for a request that may carry an Idempotency-Key. in is all of its input.
func writeOnce[T any](ctx context.Context, a *API, who caller, key Repeatable, in any, change func(*store.Tx) (T, error)) (result T, err error) {
	request, err := idempotency.NewRequest(who, key.IdempotencyKey, requestOf(ctx).audit.Entry.Action, in)
	if err != nil {
		return result, err
	}
	return write(ctx, a, who.UserID, func(tx *store.Tx) (T, error) { return idempotency.Once(ctx, tx, request, change) })
}
