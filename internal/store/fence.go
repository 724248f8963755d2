package store

import "context"

type fenceKey struct{}

type fence = func(context.Context, *Tx) error

// Fenced returns a context under which every Write first runs check, and fails if that does.
func Fenced(ctx context.Context, check fence) context.Context {
	return context.WithValue(ctx, fenceKey{}, check)
}

func checkFence(ctx context.Context, tx *Tx) error {
	if check, fenced := ctx.Value(fenceKey{}).(fence); fenced {
		return check(ctx, tx)
	}
	return nil
}

// OnDoubt has fn told of each commit that may have happened without its AfterCommit functions.
func (s *Store) OnDoubt(fn func()) {
	if p, ok := s.engine.(*postgres); ok {
		p.onDoubt = fn
	}
}
