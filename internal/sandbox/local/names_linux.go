package local

import (
	"context"
	"fmt"
	"strings"
	"sync"
)

// checkName admits what is safe in a path, a mount option and a cgroup's name.
func checkName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	if name == "" || len(name) > 100 || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("%q is no valid name: use up to 100 letters, digits, - and _", name)
	}
	return nil
}

// nameLocks lets one operation at a time work on each name.
type nameLocks struct{ busy sync.Map }

func (l *nameLocks) lock(ctx context.Context, name string) (unlock func(), err error) {
	done := make(chan struct{})
	for {
		other, taken := l.busy.LoadOrStore(name, done)
		if !taken {
			return func() {
				l.busy.Delete(name)
				close(done)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *Provider) withName(ctx context.Context, name string, work func() error) error {
	if err := checkName(name); err != nil {
		return err
	}
	unlock, err := p.names.lock(ctx, name)
	if err == nil {
		defer unlock()
		err = work()
	}
	if err != nil {
		return fmt.Errorf("sandbox %s: %w", name, err)
	}
	return nil
}
