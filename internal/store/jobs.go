package store

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
)

const defaultQueueWorkers = 20

// warningsOnly drops River's running commentary.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

// StartJobs runs background jobs until StopJobs. queues names any queues
// besides the default one, with the number of workers for each.
func (s *Store) StartJobs(ctx context.Context, workers *river.Workers, periodic []*river.PeriodicJob, queues map[string]int) error {
	cfg := &river.Config{
		Logger:       slog.New(warningsOnly{s.log.Handler()}),
		Workers:      workers,
		PeriodicJobs: periodic,
		Queues:       map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: defaultQueueWorkers}},
		// A job that was running when the server died waits this long, unless
		// its own timeout is longer.
		RescueStuckJobsAfter: 2 * time.Minute,
	}
	for name, count := range queues {
		cfg.Queues[name] = river.QueueConfig{MaxWorkers: count}
	}
	client, err := river.NewClient(s.engine.jobDriver(), cfg)
	if err == nil {
		err = client.Start(context.WithoutCancel(ctx))
	}
	if err != nil {
		return fmt.Errorf("start background jobs: %w", err)
	}
	s.workers = client
	return nil
}

// StopJobs cancels the running jobs, which are retried at the next start, and
// waits for them.
func (s *Store) StopJobs(ctx context.Context) error {
	if s.workers == nil {
		return nil
	}
	return s.workers.StopAndCancel(ctx)
}
