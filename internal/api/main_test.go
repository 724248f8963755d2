package api_test

import (
	"os"
	"testing"

	"fountain/internal/server/servertest"
	"fountain/internal/testkit/scriptedagent"
)

func TestMain(m *testing.M) {
	scriptedagent.RunIfAsked()
	os.Exit(m.Run())
}

func upkeep(t *testing.T, s *servertest.Server) {
	t.Helper()
	if err := s.Upkeep(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func awaitCount(t *testing.T, s *servertest.Server, want int, query string, args ...any) {
	t.Helper()
	servertest.Eventually(t, "this gives the right count: "+query, func() bool { return s.Count(query, args...) == want })
}
