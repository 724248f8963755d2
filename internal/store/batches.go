package store

import "context"

// WriteUntilDone repeats a bounded change, each time in a transaction of its
// own, until it affects no rows. Other writers get their turn in between.
func (s *Store) WriteUntilDone(ctx context.Context, tenant string, step func(*Tx) (affected int64, err error)) error {
	for {
		var affected int64
		err := s.Write(ctx, tenant, func(tx *Tx) (err error) {
			affected, err = step(tx)
			return err
		})
		if err != nil || affected == 0 {
			return err
		}
	}
}
