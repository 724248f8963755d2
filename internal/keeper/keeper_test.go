package keeper_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"fountain/internal/keeper"
)

func TestAPokeDuringWorkRunsItAgainAndAFailureIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group := keeper.New(t.Context(), slog.New(slog.DiscardHandler))
		defer group.Stop()
		runs, outcomes := 0, make(chan error)
		work := func(context.Context, <-chan struct{}) error {
			runs++
			return <-outcomes
		}
		for range 3 {
			group.Poke("key", work)
		}
		outcomes <- nil
		outcomes <- errors.New("failed")
		outcomes <- nil
		time.Sleep(time.Hour)
		if runs != 3 {
			t.Errorf("ran %d times, want 3", runs)
		}
	})
}
