package store

import "context"

// Hooks let a higher package take part in a lower one's transaction, and refuse
// it by returning an error. They are set before the server starts.
type Hooks []func(ctx context.Context, tx *Tx, userID, id string) error

// Run calls each hook in turn, and stops at the first error.
func (h Hooks) Run(ctx context.Context, tx *Tx, userID, id string) error {
	for _, hook := range h {
		if err := hook(ctx, tx, userID, id); err != nil {
			return err
		}
	}
	return nil
}
