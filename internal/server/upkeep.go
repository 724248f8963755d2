package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/riverqueue/river"
)

// upkeepJob runs every chore that keeps the database tidy.
type upkeepJob struct{}

func (upkeepJob) Kind() string { return "upkeep" }

// InsertOpts allows one try, since the next hour's job is the retry.
func (upkeepJob) InsertOpts() river.InsertOpts { return river.InsertOpts{MaxAttempts: 1} }

// upkeepSchedule runs soon after a start, but not during it, and then hourly.
type upkeepSchedule struct{ first time.Time }

func (s upkeepSchedule) Next(now time.Time) time.Time {
	if now.Before(s.first) {
		return s.first
	}
	return now.Add(time.Hour)
}

// upkeepWorker allows for a first run with a year of rows to delete.
type upkeepWorker struct {
	river.WorkerDefaults[upkeepJob]
	server *Server
}

func (upkeepWorker) Timeout(*river.Job[upkeepJob]) time.Duration { return 50 * time.Minute }

func (w upkeepWorker) Work(ctx context.Context, _ *river.Job[upkeepJob]) error {
	return w.server.Upkeep(ctx)
}

func (s *Server) wireUpkeep() {
	river.AddWorker(s.workers, upkeepWorker{server: s})
	s.periodic = append(s.periodic, river.NewPeriodicJob(upkeepSchedule{time.Now().Add(time.Minute)},
		func() (river.JobArgs, *river.InsertOpts) { return upkeepJob{}, nil }, nil))
}

// Upkeep does the hourly chores now. One that fails does not stop the others.
func (s *Server) Upkeep(ctx context.Context) error {
	return errors.Join(runEach(ctx, s.chores), runEach(ctx, s.resumes))
}

func runEach(ctx context.Context, chores map[string]func(context.Context) error) error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(chores)) {
		if err := chores[name](ctx); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(problems...)
}
