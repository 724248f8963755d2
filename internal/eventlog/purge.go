package eventlog

import (
	"context"

	"github.com/riverqueue/river"

	"fountain/internal/store"
	"fountain/internal/store/db"
)

// purgeRows is how many events one transaction deletes, so that other writers wait little.
const purgeRows = 500

type purgeJob struct {
	UserID         string `json:"user_id"`
	ConversationID string `json:"conversation_id"`
}

func (purgeJob) Kind() string { return "purge_events" }

// Purge deletes the events of a conversation that is being deleted. A long log
// is finished by a job.
func (l *Log) Purge(ctx context.Context, tx *store.Tx, userID, conversationID string) error {
	job := purgeJob{UserID: userID, ConversationID: conversationID}
	if done, err := job.deleteSome(ctx, tx); done || err != nil {
		return err
	}
	return tx.Enqueue(ctx, job, nil)
}

func (j purgeJob) deleteSome(ctx context.Context, tx *store.Tx) (done bool, err error) {
	deleted, err := tx.DeleteSomeEvents(ctx, db.DeleteSomeEventsParams{UserID: j.UserID, ConversationID: j.ConversationID, Most: purgeRows})
	return deleted < purgeRows, err
}

// AddWorkers registers the log's background job.
func (l *Log) AddWorkers(workers *river.Workers) {
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[purgeJob]) (err error) {
		for done := false; !done && err == nil; {
			err = l.store.Write(ctx, job.Args.UserID, func(tx *store.Tx) (err error) {
				done, err = job.Args.deleteSome(ctx, tx)
				return err
			})
		}
		return err
	}))
}
