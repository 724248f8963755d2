package cli

import (
	"testing"

	"fountain/internal/server/servertest"
)

func TestTeammatesAndSchedules(t *testing.T) {
	u := newUser(t)
	u.Owner.ScriptedAgent(servertest.Object{"name": "reviewer"})
	thread := u.ok("team", "add", "reviewer", "--name", "Wren")
	is(t, u.ok("team", "message", "wren", "-p", "hello"), "echo: hello")
	has(t, u.ok("team", "list"), "Wren  reviewer", "echo: hello")
	u.ok("schedule", "create", "reviewer", "--name", "daily", "--cron", "@daily", "-p", "look")
	is(t, u.ok("schedule", "run", "daily"), thread)
	is(t, u.ok("conv", "wait", thread), "echo: look")
	u.ok("schedule", "edit", "daily", "--enabled=false", "--timezone", "Europe/Berlin")
	has(t, u.ok("schedule", "list", "Wren"), "paused")
	has(t, u.ok("schedule", "show", "daily"), "timezone: Europe/Berlin")
	u.ok("schedule", "delete", "daily")
	u.ok("team", "rename", "Wren", "Finch")
	has(t, u.ok("team", "history", "Finch"), thread)
	if u.ok("team", "fresh", "Finch") == thread {
		t.Error("the thread is the old one")
	}
	u.ok("team", "remove", "Finch", "--yes")
	is(t, u.ok("team", "list", "--json"), "[]")
}
