package team

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"fountain/client"
	"fountain/internal/conversation"
	"fountain/internal/eventlog"
	"fountain/internal/store"
	"fountain/internal/store/db"
	"fountain/internal/toolset"
)

// deadlockSignal wakes those who wait on a conversation.
const deadlockSignal = "deadlock"

type waitInput struct {
	Teammate  string `json:"teammate" jsonschema:"Their name, role or agent_id."`
	SinceTurn *int64 `json:"since_turn,omitempty" jsonschema:"Waits for the first turn with a higher number. By default, their latest."`
	Seconds   int    `json:"timeout_seconds,omitempty" jsonschema:"60 by default, and at most 90."`
}

// wait sleeps on the teammate's events, and looks at the rows only after one that could end it.
func (m member) wait(ctx context.Context, in waitInput) (any, error) {
	mate, err := m.findOther(ctx, in.Teammate)
	if err != nil {
		return nil, err
	}
	began, limit := time.Now(), time.Duration(min(max(1, cmp.Or(in.Seconds, 60)), 90))*time.Second
	cursor, err := m.Events.LastID(ctx, m.who.UserID)
	if err != nil {
		return nil, err
	}
	events := m.Events.Follow(eventlog.Query{UserID: m.who.UserID, ConversationID: mate.Conversation.ID, After: cursor, Streams: []string{eventlog.Stage}})
	defer events.Close()
	turn, err := m.awaited(ctx, mate, in.SinceTurn)
	if err != nil || turn.EndedAt != 0 {
		return object{"teammate": mate.Name, "done": true, "turn": describeTurn(turn)}, err
	}
	if in.SinceTurn == nil && turn.TurnNumber != nil { // a later message must not move the goal
		in.SinceTurn = new(*turn.TurnNumber - 1)
	}
	id, err := m.beginWait(ctx, mate, limit)
	if err != nil {
		return nil, err
	}
	defer m.endWait(context.WithoutCancel(ctx), id)

	waiting, stop := context.WithTimeout(ctx, limit)
	defer stop()
	for look := true; ; look = nextNews(waiting, events) {
		if !look {
			result := object{"teammate": mate.Name, "timed_out": true, "waited_seconds": int(time.Since(began).Seconds()), "hint": "They are not done. Call wait_for_teammate again."}
			if turn.ID != "" {
				result["latest_turn"] = describeTurn(turn)
			}
			return result, nil
		}
		if turn, err = m.awaited(ctx, mate, in.SinceTurn); err != nil || turn.EndedAt != 0 {
			return object{"teammate": mate.Name, "done": true, "turn": describeTurn(turn)}, err
		}
		if err := m.refuseIfDeadlocked(ctx, mate, id); err != nil {
			return nil, err
		}
	}
}

// nextNews waits for a stage event or a signal, and reports false if ctx ends or the log fails first.
func nextNews(ctx context.Context, events *eventlog.Subscription) bool {
	for {
		if stages, _, err := events.Next(ctx); len(stages) > 0 || len(events.Signals()) > 0 || err != nil {
			return err == nil && ctx.Err() == nil
		}
		select {
		case <-events.Wake():
		case <-ctx.Done():
			return false
		}
	}
}

// awaited returns the turn that is waited for, which is zero if it has not started.
func (m member) awaited(ctx context.Context, mate client.Teammate, since *int64) (db.Turn, error) {
	if since == nil {
		turn, err := conversation.LatestTurn(ctx, m.Store.Read(), db.Conversation{UserID: m.who.UserID, ID: mate.Conversation.ID})
		if store.IsNoRows(err) {
			err = toolset.Refuse("%s has had no message to answer. Call send_to_teammate first.", mate.Name)
		}
		return turn, err
	}
	turns, err := m.turnsAfter(ctx, mate, *since, 1)
	if len(turns) == 0 {
		return db.Turn{}, err
	}
	return turns[0], err
}

func waits(ctx context.Context, q *db.Queries, userID string) ([]db.TeamWait, error) {
	return q.ListTeamWaits(ctx, db.ListTeamWaitsParams{UserID: userID, ExpiresAt: db.Now()})
}

// beginWait stores a wait. If that closes a circle of waits, all in it are told.
func (m member) beginWait(ctx context.Context, mate client.Teammate, limit time.Duration) (string, error) {
	own := db.TeamWait{ID: uuid.NewString(), WaiterID: m.thread.ID, AwaitedID: mate.Conversation.ID}
	return own.ID, m.Store.Write(ctx, m.who.UserID, func(tx *store.Tx) error {
		others, err := waits(ctx, tx.Queries, m.who.UserID)
		if err != nil {
			return err
		}
		err = tx.InsertTeamWait(ctx, db.InsertTeamWaitParams{
			ID: own.ID, UserID: m.who.UserID, WaiterID: own.WaiterID, TurnID: db.String(m.thread.RunningTurnID), AwaitedID: own.AwaitedID, ExpiresAt: db.Now().Add(limit),
		})
		for _, wait := range circle(own, others, map[string]bool{own.WaiterID: true}, own.WaiterID) {
			if m.Events.Signal(tx, wait.AwaitedID, deadlockSignal); err == nil {
				err = tx.MarkTeamWaitDeadlocked(ctx, db.MarkTeamWaitDeadlockedParams{UserID: m.who.UserID, ID: wait.ID})
			}
		}
		return err
	})
}

// circle returns the waits that lead from one back to the conversation home, or none.
func circle(from db.TeamWait, all []db.TeamWait, seen map[string]bool, home string) []db.TeamWait {
	if from.AwaitedID == home {
		return []db.TeamWait{from}
	}
	if seen[from.AwaitedID] {
		return nil
	}
	seen[from.AwaitedID] = true
	for _, next := range all {
		if next.WaiterID == from.AwaitedID && !next.Deadlocked {
			if rest := circle(next, all, seen, home); rest != nil {
				return append(rest, from)
			}
		}
	}
	return nil
}

func (m member) refuseIfDeadlocked(ctx context.Context, mate client.Teammate, id string) error {
	all, err := waits(ctx, m.Store.Read(), m.who.UserID)
	if slices.ContainsFunc(all, func(wait db.TeamWait) bool { return wait.ID == id && wait.Deadlocked }) {
		return toolset.Refuse("You and %s are waiting on each other, so neither can finish. If they asked you for something, end your turn with your answer; otherwise wait again.", mate.Name)
	}
	return err
}

func (m member) endWait(ctx context.Context, id string) {
	err := m.Store.Write(ctx, m.who.UserID, func(tx *store.Tx) error {
		return tx.DeleteTeamWaits(ctx, db.DeleteTeamWaitsParams{UserID: m.who.UserID, ID: id, ExpiresAt: db.Now()})
	})
	if err != nil {
		m.Logger.Debug("a wait is left to expire", "error", err)
	}
}
