package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/sandbox"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

const (
	buildAttempts = 3
	// callTimeout bounds one call to a provider.
	callTimeout = 2 * time.Minute
)

// owner is the only thing that changes one sandbox's machine.
type owner struct {
	*Manager
	userID, id string
	provider   sandbox.Provider
	failures   int // of the build, or of a fork

	link  *guest.Link
	epoch int64 // in which link was made
	// stopDriving ends Drive and waits for it; nil when it is not running.
	stopDriving func()
}

// errMoved reports that the row changed while the owner was acting on it.
var errMoved = errors.New("the sandbox has changed")

// errElsewhere stands in for a "not found" from a place that never had the machine.
var errElsewhere = errors.New("it was made on another Docker engine or in another Kubernetes namespace than this server now uses: go back to that one, or start a new conversation")

func (o *owner) run(ctx context.Context, pokes <-chan struct{}) error {
	o.working.Add(1)
	defer o.working.Add(-1)
	for {
		recheck, err := o.step(ctx)
		switch {
		case errors.Is(err, errMoved):
			continue
		case err != nil || o.link == nil:
			return err
		}
		select {
		case <-pokes:
		case <-recheck:
		case <-o.link.Done():
			o.disconnect()
			// As a failure, so that a guest that always hangs up cannot make this spin.
			return errors.New("the link to the guest closed")
		case <-ctx.Done():
			return nil
		}
	}
}

// step is reconcile, which Retire may cut short.
func (o *owner) step(ctx context.Context) (<-chan time.Time, error) {
	step, cancel := context.WithCancel(ctx)
	defer cancel()
	o.steps.Store(o.id, cancel)
	defer o.steps.Delete(o.id)
	recheck, err := o.reconcile(step)
	if err != nil && step.Err() != nil && ctx.Err() == nil {
		err = errMoved
	}
	return recheck, err
}

// reconcile acts on the row until the machine agrees with it. The channel
// receives when a bound is next due.
func (o *owner) reconcile(ctx context.Context) (<-chan time.Time, error) {
	for {
		sb, err := Get(ctx, o.store.Read(), o.userID, o.id)
		if err != nil {
			return nil, err
		}
		may, err := o.mayOwn(ctx, o.store.SQL(), sb)
		if err != nil {
			return nil, err
		}
		if !may || sb.Epoch != o.epoch {
			o.disconnect()
		}
		if o.epoch = sb.Epoch; !may || (!sb.CleanupDue && (sb.Status == Suspended || Dead(sb.Status))) {
			return nil, nil
		}
		if !o.Node.Is(sb.NodeID) {
			return nil, cmp.Or(o.claim(ctx), errMoved)
		}
		ctx := o.fence(ctx, sb)
		var enabled bool
		if o.provider, enabled = o.Provider(sb.Provider); !enabled {
			return nil, o.withoutProvider(ctx, sb)
		}
		switch {
		case sb.ForkOf != nil: // its source's owner is not done with it
			return nil, nil
		case sb.CleanupDue:
			err = o.cleanUp(ctx, sb)
		case sb.QueuedAt != 0:
			return nil, nil
		case sb.Status != Ready && o.Draining():
			return nil, o.handOver(ctx, sb)
		case sb.Status == Pending:
			err = o.build(ctx, sb)
		case sb.Status == Starting, sb.Status == Ready && o.link == nil:
			err = o.reach(ctx, sb)
		case sb.Status == Ready:
			return o.enforceBounds(ctx, sb)
		default:
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// withoutProvider fails what waits on a provider that is no longer configured.
// The rest is left for a server that has it.
func (o *owner) withoutProvider(ctx context.Context, sb db.Sandbox) error {
	message := fmt.Sprintf("The sandbox provider %q is not enabled on this server.", sb.Provider)
	switch sb.Status {
	case Pending:
		return o.move(ctx, sb, Change{Kind: BuildFailed, Message: message})
	case Starting, Ready:
		return o.move(ctx, sb, Change{Kind: Unreached, Message: message})
	}
	return nil
}

// cleanUp stops or destroys the machine. It is retried until the provider confirms.
func (o *owner) cleanUp(ctx context.Context, sb db.Sandbox) error {
	o.disconnect()
	if err := o.copyForks(ctx, sb); err != nil {
		return err
	}
	clean := o.provider.Stop
	if Dead(sb.Status) {
		clean = o.provider.Destroy
	}
	if err := o.call(ctx, sb, func(ctx context.Context) error { return clean(ctx, sb.Name) }); err != nil {
		if sb.Status == Starting {
			return o.unreachable(ctx, sb, err)
		}
		return fmt.Errorf("clean up: %w", err)
	}
	o.OnCleanUp()
	return o.write(ctx, func(tx *store.Tx, now db.Sandbox) error {
		forks, err := forksOf(ctx, tx.Queries, now)
		if err != nil {
			return err
		}
		now.CleanupDue = Dead(now.Status) != Dead(sb.Status) || len(forks) > 0
		return o.saveState(ctx, tx, now)
	})
}

// build makes a new machine ready.
func (o *owner) build(ctx context.Context, sb db.Sandbox) error {
	allowance, err := o.occupants.Allowance(ctx, sb)
	if err != nil {
		return err
	}
	building, cancel := context.WithTimeoutCause(ctx, allowance,
		fault.New(fault.Timeout, "provision_timeout", "The sandbox was not ready after %v.", allowance))
	defer cancel()
	err = o.create(building, sb)
	if err == nil {
		err = o.connect(building, sb)
	}
	if err == nil {
		return o.drive(sb, o.move(ctx, sb, Change{Kind: Built}))
	}
	if ctx.Err() != nil || errors.Is(err, errNoLease) {
		return err
	}
	if building.Err() != nil {
		err = context.Cause(building)
	}
	if o.failures++; !isFinal(err) && o.failures < buildAttempts {
		return fmt.Errorf("build: %w", err)
	}
	return o.move(ctx, sb, Change{Kind: BuildFailed, Message: err.Error()})
}

func (o *owner) create(ctx context.Context, sb db.Sandbox) error {
	disk, err := o.occupants.Disk(ctx, sb)
	if err != nil {
		return err
	}
	return o.call(ctx, sb, func(ctx context.Context) error {
		// An attempt that was cut short may have left half a disk. No turn has run on it.
		if err := o.provider.Destroy(ctx, sb.Name); err != nil {
			return err
		}
		return o.provider.Create(ctx, sb.Name, disk)
	})
}

// reach wakes a machine, or links to one that should be running.
func (o *owner) reach(ctx context.Context, sb db.Sandbox) error {
	switch err := o.connect(ctx, sb); {
	case err == nil && sb.Status == Starting:
		return o.drive(sb, o.move(ctx, sb, Change{Kind: Woken}))
	case err == nil && sb.UnreachableAt != 0:
		return o.drive(sb, o.update(ctx, func(now *db.Sandbox) { now.UnreachableAt = 0 }))
	case err == nil:
		return o.drive(sb, nil)
	case ctx.Err() != nil, errors.Is(err, errNoLease):
		return err
	case errors.Is(err, sandbox.ErrNotFound) && sb.Site != "" && sb.Site != o.provider.Capabilities().Site:
		return o.unreachable(ctx, sb, errElsewhere)
	case errors.Is(err, sandbox.ErrNotFound):
		return o.move(ctx, sb, Change{Kind: Reclaimed, Reason: ReasonLost, Message: "The provider no longer has this sandbox."})
	default:
		return o.unreachable(ctx, sb, err)
	}
}

// unreachable records that a machine does not answer, and parks it when that has lasted.
func (o *owner) unreachable(ctx context.Context, sb db.Sandbox, cause error) error {
	patience := o.Patience
	if sb.Status == Ready {
		patience *= 20
	}
	if isFinal(cause) || (sb.UnreachableAt != 0 && db.Now() > sb.UnreachableAt.Add(patience)) {
		return o.move(ctx, sb, Change{Kind: Unreached, Message: cause.Error()})
	}
	if sb.UnreachableAt != 0 {
		return cause
	}
	return errors.Join(cause, o.update(ctx, func(now *db.Sandbox) { now.UnreachableAt = db.Now() }))
}

func isFinal(err error) bool {
	_, final := errors.AsType[*fault.Error](err)
	return final
}

func (o *owner) connect(ctx context.Context, sb db.Sandbox) error {
	mounts, err := o.occupants.Mounts(ctx, sb)
	if err != nil {
		return err
	}
	err = o.call(ctx, sb, func(ctx context.Context) error {
		stream, err := o.provider.Start(ctx, sb.Name, mounts)
		if err != nil {
			return err
		}
		o.link, err = guest.ConnectAt(ctx, sb.Epoch, stream, o.occupants.Outbound(sb))
		if errors.Is(err, guest.ErrVersion) {
			// The next attempt boots this server's guest on the same disk.
			return errors.Join(err, o.provider.Stop(ctx, sb.Name))
		}
		return err
	})
	if err == nil {
		err = o.occupants.Prepare(ctx, sb, o.link)
	}
	if err != nil {
		o.disconnect()
	}
	return err
}

// drive starts the linked machine's conversations, unless recording that it is
// ready gave an error.
func (o *owner) drive(sb db.Sandbox, recording error) error {
	if recording != nil {
		o.disconnect()
		return recording
	}
	driving, cancel := context.WithCancel(o.fence(o.ctx, sb))
	link, done := o.link, make(chan struct{})
	linked := &linked{link: link}
	o.linked.Store(sb.ID, linked)
	o.background.Go(func() {
		defer close(done)
		defer o.linked.CompareAndDelete(sb.ID, linked)
		defer link.Close()
		o.occupants.Drive(driving, sb, link)
	})
	o.stopDriving = func() { cancel(); <-done }
	return nil
}

func (o *owner) disconnect() {
	if o.stopDriving != nil {
		o.stopDriving()
	} else if o.link != nil {
		o.link.Close()
	}
	o.link, o.stopDriving = nil, nil
}

// write runs fn in a transaction, on the sandbox's row as it is then.
func (o *owner) write(ctx context.Context, fn func(*store.Tx, db.Sandbox) error) error {
	return o.store.Write(ctx, o.userID, func(tx *store.Tx) error {
		sb, err := Get(ctx, tx.Queries, o.userID, o.id)
		if err != nil {
			return err
		}
		return fn(tx, sb)
	})
}

func (o *owner) update(ctx context.Context, edit func(*db.Sandbox)) error {
	return o.write(ctx, func(tx *store.Tx, sb db.Sandbox) error {
		edit(&sb)
		return o.saveState(ctx, tx, sb)
	})
}

// move commits a change, unless the sandbox's status is no longer the one seen.
func (o *owner) move(ctx context.Context, seen db.Sandbox, change Change) error {
	return o.write(ctx, func(tx *store.Tx, sb db.Sandbox) error {
		if sb.Status != seen.Status || sb.CleanupDue != seen.CleanupDue {
			return errMoved
		}
		return o.apply(ctx, tx, sb, change)
	})
}

func (m *Manager) apply(ctx context.Context, tx *store.Tx, sb db.Sandbox, change Change) error {
	sb.UnreachableAt = 0
	switch change.Kind {
	case Built:
		sb.Status, sb.LastActiveAt = Ready, db.Now()
	case Woken:
		sb.Status, sb.LastActiveAt, sb.LastResumedAt = Ready, db.Now(), db.Now()
	case Parked, Unreached:
		sb.Status, sb.CleanupDue = Suspended, true
	case Reclaimed:
		sb.Status, sb.CleanupDue = Terminated, true
	case BuildFailed:
		sb.Status, sb.CleanupDue = Failed, true
	}
	if err := m.saveState(ctx, tx, sb); err != nil {
		return err
	}
	return m.occupants.Changed(ctx, tx, sb, change)
}
