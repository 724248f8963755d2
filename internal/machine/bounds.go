package machine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"fountain/internal/store"
	"fountain/internal/store/db"
)

// enforceBounds parks or reclaims a ready sandbox that has passed a bound, and
// otherwise returns a channel that receives when it might have.
func (o *owner) enforceBounds(ctx context.Context, sb db.Sandbox) (<-chan time.Time, error) {
	change, wait, err := o.dueChange(ctx, o.store.Read(), sb)
	if err != nil || change == nil {
		return time.After(wait), err
	}
	err = o.write(ctx, func(tx *store.Tx, sb db.Sandbox) error {
		// Again, now that no prompt can arrive.
		change, _, err := o.dueChange(ctx, tx.Queries, sb)
		if err != nil || change == nil || sb.Status != Ready {
			return err
		}
		return o.apply(ctx, tx, sb, *change)
	})
	return nil, cmp.Or(err, errMoved)
}

func (o *owner) dueChange(ctx context.Context, q *db.Queries, sb db.Sandbox) (*Change, time.Duration, error) {
	canPark := o.provider.Capabilities().Suspend
	wait := 24 * time.Hour
	if o.MaxLifetime > 0 {
		if wait = time.Until(max(sb.InsertedAt, sb.LastResumedAt).Add(o.MaxLifetime).Time()); wait <= 0 {
			return bound(canPark && sb.Mode == Persistent, ReasonMaxLifetime, "ran for its limit of", o.MaxLifetime), 0, nil
		}
	}
	if canPark && o.Draining() {
		busy, err := q.SandboxIsBusy(ctx, db.SandboxIsBusyParams{UserID: sb.UserID, SandboxID: sb.ID})
		if err != nil || busy {
			return nil, drainPoll, err
		}
		return &Change{Parked, ReasonDrain, "The sandbox was suspended for work on its server. The next prompt wakes it."}, 0, nil
	}
	if o.IdleTimeout == 0 {
		return nil, wait, nil
	}
	if left := time.Until(max(sb.LastActiveAt, o.lastVisit(sb.ID)).Add(o.IdleTimeout).Time()); left > 0 {
		return nil, min(wait, left), nil
	}
	busy, err := q.SandboxIsBusy(ctx, db.SandboxIsBusyParams{UserID: sb.UserID, SandboxID: sb.ID})
	if err != nil || busy {
		return nil, min(wait, o.IdleTimeout), err
	}
	return bound(canPark, ReasonIdle, "was idle for", o.IdleTimeout), 0, nil
}

func bound(park bool, reason, cause string, limit time.Duration) *Change {
	if park {
		return &Change{Parked, reason, fmt.Sprintf("The sandbox %s %v and was suspended. The next prompt wakes it.", cause, limit)}
	}
	return &Change{Reclaimed, reason, fmt.Sprintf("The sandbox %s %v and was destroyed. The next prompt builds a new one.", cause, limit)}
}
