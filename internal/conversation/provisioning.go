package conversation

import (
	"context"
	"errors"
	"io"
	"time"

	"fountain/client"
	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/provision"
	"fountain/internal/sandbox"
	"fountain/internal/store"
	"fountain/internal/store/db"
)

func (e occupants) Allowance(ctx context.Context, sb db.Sandbox) (time.Duration, error) {
	return e.Provisioner.Allowance(ctx, scopeOf(sb))
}

// Disk builds a new sandbox's environment. What its conversations lack fails it
// first, rather than after a long build or in each of their turns.
func (e occupants) Disk(ctx context.Context, sb db.Sandbox) (sandbox.Disk, error) {
	req, err := e.provisionRequest(ctx, sb)
	if err != nil {
		return sandbox.Disk{}, err
	}
	if err := e.checkPlan(ctx, sb); err != nil {
		return sandbox.Disk{}, err
	}
	limited, hosts, err := e.networkOf(ctx, e.Store.Read(), sb.UserID, req.Scope.NetworkEnvironmentIDs)
	if err != nil {
		return sandbox.Disk{}, err
	}
	if limited {
		req.AfterPackages = []*eventlog.Event{
			eventlog.NewStage("network", started, payload{"type": "limited", "hosts": hosts}), eventlog.NewStage("network", done, nil),
		}
	}
	return e.Provisioner.Disk(ctx, req)
}

// checkPlan works out a waiting conversation's adapter, and reports what is brokered for it.
func (e occupants) checkPlan(ctx context.Context, sb db.Sandbox) error {
	q := e.Store.Read()
	waiting, err := liveOn(ctx, q, sb.UserID, sb.ID)
	if err != nil || len(waiting) == 0 {
		return err
	}
	p, err := e.plan(ctx, q, waiting[0])
	if err != nil || len(p.brokered) == 0 {
		return err
	}
	return e.report(ctx, sb, eventlog.NewStage("broker", started, payload{"keys": p.brokered}),
		eventlog.NewStage("broker", done, payload{"vault": sb.VaultID, "expires_at": nil}))
}

func (e occupants) Mounts(ctx context.Context, sb db.Sandbox) ([]sandbox.Mount, error) {
	mounts, err := e.installRuntime(ctx, sb)
	if err != nil {
		return nil, err
	}
	return e.Provisioner.Mounts(ctx, scopeOf(sb), mounts)
}

// installRuntime does so on the runtime's first use, as a stage with its output.
func (e occupants) installRuntime(ctx context.Context, sb db.Sandbox) ([]sandbox.Mount, error) {
	const stage = "runtime"
	var began db.Time
	output := e.stageOutput(ctx, sb, stage)
	mounts, err := e.Installer.Ensure(ctx, sb.Runtime, writerFunc(func(text []byte) (int, error) {
		if began == 0 {
			began = db.Now()
			if err := e.report(ctx, sb, eventlog.NewStage(stage, started, payload{"runtime": sb.Runtime})); err != nil {
				return 0, err
			}
		}
		return output.Write(text)
	}))
	switch {
	case err != nil && ctx.Err() == nil:
		refusal := fault.New(fault.Dependency, "runtime_install_failed", "The %s runtime could not be installed: %v", sb.Runtime, err)
		return nil, errors.Join(refusal, e.report(ctx, sb, eventlog.NewStage(stage, failed, payload{"reason": refusal.Message})))
	case err == nil && began != 0:
		err = e.report(ctx, sb, eventlog.NewStage(stage, done, nil).Since(began))
	}
	return mounts, err
}

func (e occupants) Prepare(ctx context.Context, sb db.Sandbox, link *guest.Link) error {
	req, err := e.provisionRequest(ctx, sb)
	if err != nil {
		return err
	}
	if err := e.Provisioner.Prepare(ctx, req, link); err != nil {
		return err
	}
	return e.fetchSkills(ctx, sb, req, link)
}

func (e occupants) provisionRequest(ctx context.Context, sb db.Sandbox) (provision.Request, error) {
	provider, _ := e.machines.Provider(sb.Provider) // its owner has checked
	repositories, err := decode[[]client.Repository](sb.Repositories)
	return provision.Request{
		Scope: scopeOf(sb), Provider: provider, Runtime: sb.Runtime, Repositories: repositories,
		Report: func(events ...*eventlog.Event) error { return e.report(ctx, sb, events...) },
	}, err
}

// report adds events to the log of each conversation that is waiting for a sandbox.
func (e *Engine) report(ctx context.Context, sb db.Sandbox, events ...*eventlog.Event) error {
	if len(events) == 0 {
		return nil
	}
	return e.Store.Write(ctx, sb.UserID, func(tx *store.Tx) error {
		return e.changeAll(ctx, tx, sb.UserID, sb.ID, func(r *record) error {
			for i := 0; i < len(events) && r.Status == client.StatusPending; i++ {
				r.emit(new(*events[i]))
			}
			return nil
		})
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// stageOutput reports what is written to it as the output of a stage. It hides no secrets.
func (e *Engine) stageOutput(ctx context.Context, sb db.Sandbox, stage string) io.Writer {
	return writerFunc(func(text []byte) (int, error) {
		return len(text), e.report(ctx, sb, &eventlog.Event{Stream: eventlog.Stdout, Stage: stage, Data: string(text)})
	})
}
